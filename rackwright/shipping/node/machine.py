"""The node's files, accounts and programs."""

import os
import shutil
import stat
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from qual.errors import RackwrightError
from rackwright.files import write_atomically

_PEOPLES_UIDS = range(1000, 60000)
_PROGRAM_SECONDS = 300


class Account(NamedTuple):
    name: str
    uid: int
    gid: int
    home: str


@dataclass(frozen=True)
class Machine:
    root: Path
    login: str  # the account that Ansible uses
    keep: Sequence[str] = ()  # paths that are neither removed nor searched

    def path(self, place: str) -> Path:
        return self.root / place.lstrip("/")

    def place(self, path: Path) -> str:
        return str("/" / path.relative_to(self.root))

    def is_kept(self, path: Path) -> bool:
        return any(PurePosixPath(self.place(path)).is_relative_to(kept) for kept in self.keep)

    def matching(self, *patterns: str) -> Iterator[Path]:
        """Without what is kept."""
        for pattern in patterns:
            yield from (
                path for path in sorted(self.root.glob(pattern.lstrip("/"))) if not self.is_kept(path)
            )

    def read(self, place: str) -> str:
        return read(self.path(place))

    def accounts(self) -> list[Account]:
        """Those of root and of people."""
        rows = (line.split(":") for line in self.read("/etc/passwd").splitlines() if line.count(":") == 6)
        every = (Account(row[0], int(row[2]), int(row[3]), row[5]) for row in rows if row[2].isdigit())
        return [
            each for each in every if each.uid == 0 or each.uid in _PEOPLES_UIDS or each.name == self.login
        ]

    def own_accounts(self) -> list[Account]:
        return [each for each in self.accounts() if each.name in ("root", self.login)]

    def remove(self, *patterns: str) -> None:
        for path in self.matching(*patterns):
            self._remove(path)

    def _remove(self, path: Path) -> None:
        if path.is_symlink() or not path.is_dir():
            path.unlink(missing_ok=True)
        elif os.path.ismount(path) or any(self.path(kept).is_relative_to(path) for kept in self.keep):
            for child in path.iterdir():
                if not self.is_kept(child):
                    self._remove(child)
        else:
            shutil.rmtree(path)

    def ask(self, *command: str) -> tuple[bool, str]:
        """Whether the program worked, and what it said."""
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_PROGRAM_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return False, str(error)
        return done.returncode == 0, (done.stdout or done.stderr).strip()

    def run(self, *command: str) -> str:
        worked, said = self.ask(*command)
        if not worked:
            raise RackwrightError(
                f"`{' '.join(command)}` failed on the node: {said} Mend that, and run again."
            )
        return said


def read(path: Path) -> str:
    """Empty if there is no such file. Bytes that are no UTF-8 survive `rewrite`."""
    return path.read_text(errors="surrogateescape") if path.is_file() else ""


def rewrite(path: Path, text: str, mode: int = 0o644) -> None:
    """Whole or not at all, and on disk when this returns. A file that is there keeps its mode."""
    if path.exists() and read(path) == text:
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else mode
    write_atomically(path, text.encode(errors="surrogateescape"), mode=mode)
