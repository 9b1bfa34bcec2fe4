"""The file that keeps workloads from starting, and the list of those to start when it goes."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from rackwright.files import write_atomically
from rackwright.power.agent.store import UnitName
from rackwright.power.messages import Message, Share

_NOTE = "The power agent keeps this node's workloads stopped. `rackwright status` says why.\n"


class _Stopped(Message):
    format: Literal[1] = 1
    units: tuple[UnitName, ...]


class Gate:
    """Methods that write raise OSError."""

    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / "workloads-stopped"
        # It outlives the gate until they have started, whichever process opens the gate.
        self._stopped_path = state_dir / "stopped-units.json"

    @property
    def is_closed(self) -> bool:
        return os.access(self.path, os.F_OK)

    @property
    def owes_a_start(self) -> bool:
        return os.access(self._stopped_path, os.F_OK)

    def must_close(self, share: Share | None) -> bool:
        """A share that cannot be read may have had a stop, so it leaves the gate as it is."""
        return self.is_closed if share is None else share.stop is not None

    def set(self, *, closed: bool) -> bool:
        """Returns whether that changed it."""
        if closed == self.is_closed:
            return False
        if closed:
            self.remember(())
            write_atomically(self.path, _NOTE)
        else:
            self.path.unlink(missing_ok=True)
        return True

    def stopped_units(self) -> frozenset[str]:
        try:
            return frozenset(_Stopped.model_validate_json(self._stopped_path.read_bytes()).units)
        except (OSError, ValidationError):
            return frozenset()

    def remember(self, units: Collection[str]) -> None:
        known = self.stopped_units()
        if not (self.owes_a_start and known.issuperset(units)):
            stopped = _Stopped(units=tuple(sorted(known.union(units))))
            write_atomically(self._stopped_path, stopped.model_dump_json() + "\n")

    def forget(self) -> None:
        self._stopped_path.unlink(missing_ok=True)

    def cannot_set(self, error: OSError) -> str:
        return f"{self.path}: cannot create or remove it ({error.strerror}). Check the disk."
