"""One upgrade at a time for the whole site, since two would each count on the other's replicas."""

import getpass
import os
import socket
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from qual.errors import RackwrightError

# Puts the second text in the lock if it holds the first, and returns what it then holds. Empty is free.
Swap = Callable[[str, str], str]


class Holder(BaseModel):
    format: Literal[1] = 1
    machine: str
    user: str
    pid: int
    folder: Path  # Ansible's own for the run, which no other run has
    since: datetime

    def is_same_run(self, other: "Holder") -> bool:
        return (self.machine, self.folder) == (other.machine, other.folder)

    def is_known_to_be_over(self, asker: "Holder") -> bool:
        """Only its own machine can tell."""
        if self.machine != asker.machine:
            return False
        try:
            os.kill(self.pid, 0)
        except ProcessLookupError:
            return True
        except PermissionError:
            return False
        return self.pid == asker.pid


def this_run(pid: int, folder: Path) -> Holder:
    now = datetime.now(UTC).replace(microsecond=0)
    return Holder(machine=socket.gethostname(), user=getpass.getuser(), pid=pid, folder=folder, since=now)


def claim(swap: Swap, run: Holder, *, take_over: bool) -> None:
    held = swap("", run.model_dump_json())
    holder = _holder(held)
    if holder and holder.is_same_run(run):
        return
    if take_over or holder is None or holder.is_known_to_be_over(run):
        holder = _holder(swap(held, run.model_dump_json()))
    if holder is None:
        raise RackwrightError("Another run of upgrade.yml ended just now. Run again.")
    if not holder.is_same_run(run):
        raise RackwrightError(
            f"{holder.user} has run upgrade.yml on {holder.machine} since {holder.since:%Y-%m-%d %H:%M} UTC, "
            f"as pid {holder.pid}. Wait for it. If it is gone, add -e upgrade_take_over=true."
        )


def release(swap: Swap, run: Holder) -> None:
    held = swap("", "")
    if (holder := _holder(held)) and holder.is_same_run(run):
        swap(held, "")


def _holder(text: str) -> Holder | None:
    try:
        return Holder.model_validate_json(text)
    except ValidationError:
        return None
