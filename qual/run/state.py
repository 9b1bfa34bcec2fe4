"""What a run leaves on the machine's disk for the next one, in case it does not reach its end."""

import contextlib
import fcntl
import os
import socket
import time
from pathlib import Path
from typing import Literal, Self

from pydantic import TypeAdapter, ValidationError

from qual.errors import InputError
from qual.files import write_atomically
from qual.guard import Changes
from qual.measurements import Interruption, Measurements
from qual.reports.files import read_report

_LOCK_PATIENCE_SECONDS = 5  # a killed run's guard needs a moment


class _Marker(Interruption):
    format: Literal[1] = 1


def default_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")) / "qual"  # noqa: PTH111


def _position(seen: Measurements) -> Interruption | None:
    if not seen.unfinished_step:
        return None
    boot_id = seen.host.boot_id if seen.host else None
    return Interruption(
        started_at=seen.started_at, step=seen.unfinished_step, seconds=seen.seconds, boot_id=boot_id
    )


class State:
    """Held for the length of a run. A folder that takes no writes costs only this memory."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / socket.gethostname()  # a home folder may be shared
        self._marker = self._folder / "running.json"
        self.journal = self._folder / "limits.json"
        self.lock_descriptors: list[int] = []

    def __enter__(self) -> Self:
        deadline = time.monotonic() + _LOCK_PATIENCE_SECONDS
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            self.lock_descriptors.append(os.open(self._folder / "lock", os.O_WRONLY | os.O_CREAT, 0o600))
            while not self._lock():
                if time.monotonic() > deadline:
                    self.__exit__()
                    raise InputError(
                        f"{self._folder}: another `qual run` is in progress. Wait for it, or stop it."
                    )
                time.sleep(0.1)
        return self

    def _lock(self) -> bool:
        try:
            fcntl.flock(self.lock_descriptors[0], fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def __exit__(self, *_: object) -> None:
        while self.lock_descriptors:
            os.close(self.lock_descriptors.pop())

    def interruption(self, report_folder: Path) -> Interruption | None:
        """How far the last run got, if it died. The report tells too, where another user ran it."""
        with contextlib.suppress(OSError, ValidationError):
            return Interruption.model_validate_json(self._marker.read_bytes())
        with contextlib.suppress(InputError):
            earlier = read_report(report_folder / "report.json").measurements
            return None if earlier.stopped_by or earlier.problems else _position(earlier)
        return None

    def mark(self, seen: Measurements) -> None:
        if position := _position(seen):
            self._write(self._marker, _Marker(**position.model_dump()).model_dump_json().encode())

    def unmark(self) -> None:
        self._remove(self._marker)

    def changes_left(self, boot_id: str | None) -> Changes | None:
        """Limits that were never put back, as when the guard was killed too. A reboot resets them."""
        with contextlib.suppress(OSError, ValidationError):
            changes = TypeAdapter(Changes).validate_json(self.journal.read_bytes())
            return changes if changes.boot_id == boot_id else None
        return None

    def note_changes(self, changes: Changes) -> None:
        self._write(self.journal, changes.as_line())

    def forget_changes(self) -> None:
        self._remove(self.journal)

    def _write(self, path: Path, content: bytes) -> None:
        with contextlib.suppress(OSError):
            write_atomically(path, content)

    def _remove(self, path: Path) -> None:
        with contextlib.suppress(OSError):
            path.unlink()
