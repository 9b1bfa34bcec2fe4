"""Who holds apt's and dpkg's locks. They are only ever asked about: never taken, deleted or broken."""

import contextlib
import fcntl
import pwd
import re
import struct
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from .errors import PackageError

PAUSE_SECONDS = 0.25
_FLOCK = struct.Struct("hhqqi4x")  # type, whence, start, length, pid
_REFUSAL = re.compile(r"Could not get lock|(is|was) locked by another process")


class Holder(NamedTuple):
    lock: Path
    pid: int  # not positive where the kernel does not tell, as for a process outside this container

    def __str__(self) -> str:
        """Without its command line, which may hold secrets."""
        with contextlib.suppress(OSError):
            folder = Path("/proc", str(self.pid))
            name = (folder / "comm").read_text(errors="replace").strip()
            owner = str(folder.stat().st_uid)
            with contextlib.suppress(KeyError):
                owner = pwd.getpwuid(int(owner)).pw_name
            unit = re.search(r"/([^/\n]+\.service)$", (folder / "cgroup").read_text(), re.MULTILINE)
            return f"{name} (pid {self.pid}) of user {owner}" + (f", in {unit[1]}," if unit else "")
        return "a process that cannot be seen from here"


def find_holder(locks: Iterable[Path]) -> Holder | None:
    for lock in locks:
        with contextlib.suppress(FileNotFoundError), lock.open("rb") as file:
            answer = fcntl.fcntl(file, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
            kind, *_, pid = _FLOCK.unpack(answer)
            if kind != fcntl.F_UNLCK:
                return Holder(lock, pid)
    return None


def met_a_lock(output: str) -> bool:
    return bool(_REFUSAL.search(output))


class Patience:
    """One allowance of time for all the waits of a task."""

    def __init__(self, locks: Iterable[Path], seconds: float) -> None:
        self.locks, self.seconds = list(locks), seconds
        self.waited_seconds = 0.0
        self.waited_for: list[str] = []

    @property
    def spent(self) -> bool:
        return self.waited_seconds >= self.seconds

    def pause(self) -> None:
        time.sleep(PAUSE_SECONDS)
        self.waited_seconds += PAUSE_SECONDS

    def wait(self) -> None:
        while holder := find_holder(self.locks):
            if self.spent:
                raise PackageError(
                    f"After a wait of {self.seconds:g} s, {holder} still holds {holder.lock}. Let it finish, "
                    "or answer it if it waits at a prompt, and run again. packages_lock_wait_seconds sets "
                    "the wait. Do not delete the lock."
                )
            if (who := str(holder).rstrip(",")) not in self.waited_for:
                self.waited_for.append(who)
            self.pause()
