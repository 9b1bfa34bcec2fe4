"""The node's files about a drain: the gate that keeps units from starting, and what to start again."""

import fcntl
import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..files import write_atomically
from .work import DrainError

GATE = Path("/var/lib/rackwright/drained")
_DROP_IN = "60-rackwright-drain.conf"
_CONDITION = f"# Written by Rackwright, while the node is drained.\n[Unit]\nConditionPathExists=!{GATE}\n"


@dataclass
class Record:
    """It is written before the gate and removed after it, so an interruption loses nothing."""

    was_in_service: bool
    units: list[str] = field(default_factory=list)  # to start again
    ready_slots: list[str] = field(default_factory=list)
    beside: list[str] = field(default_factory=list)  # the keys of others' processes that ran already
    killed: list[str] = field(default_factory=list)


class DrainFiles:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.gate = root / GATE.relative_to("/")
        self._record = self.gate.with_name("drain.json")
        self._units = root / "etc/systemd/system"
        self._agent = root / "var/lib/rackwright-agent"
        self._serving = root / "run/rackwright-serving"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The step of an interrupted run may still be going on."""
        (self._root / "run").mkdir(exist_ok=True)
        with os.fdopen(os.open(self._root / "run/rackwright-drain.lock", os.O_CREAT, 0o600)) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def record(self) -> Record | None:
        try:
            stored = json.loads(self._record.read_bytes())
            if stored.pop("format") != 1:
                raise ValueError
            return Record(**stored)
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise DrainError(
                f"{self._record} is damaged, so it is not known what ran before the drain. Delete it, and "
                "run again. Afterwards site.yml starts the models; start your own workloads by hand."
            ) from None

    def save(self, record: Record) -> bool:
        return _write(self._record, json.dumps({"format": 1} | asdict(record), indent=2) + "\n")

    def close_gate(self, units: Collection[str], reason: str | None = None) -> bool:
        changes = [_write(self._units / f"{unit}.d" / _DROP_IN, _CONDITION) for unit in units]
        return (reason is not None and _write(self.gate, f"{reason}\n")) or any(changes)

    def gated_units(self) -> list[str]:
        return sorted(each.parent.stem for each in self._units.glob(f"*.d/{_DROP_IN}"))

    def forget(self) -> None:
        for drop_in in list(self._units.glob(f"*.d/{_DROP_IN}")):
            drop_in.unlink()
            with suppress(OSError):  # it holds other settings
                drop_in.parent.rmdir()
        self._record.unlink(missing_ok=True)

    @property
    def is_in_service(self) -> bool:
        return self.gate.with_name("in-service").exists()

    @property
    def is_stopped_by_agent(self) -> bool:
        return (self._agent / "workloads-stopped").exists()

    def owed_by_agent(self) -> list[str]:
        """The units that it starts when its emergency or maintenance ends."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            return list(json.loads((self._agent / "stopped-units.json").read_bytes())["units"])
        return []

    def leave_to_agent(self, units: Collection[str]) -> None:
        owed = sorted({*self.owed_by_agent(), *units})
        _write(self._agent / "stopped-units.json", json.dumps({"format": 1, "units": owed}) + "\n")

    def ready_slots(self) -> list[str]:
        ready = self._root / "run/rackwright-models/ready"
        return sorted(each.name for each in ready.glob("*") if each.name.isdecimal())

    def rests(self, slot: str) -> bool:
        return (self._serving / f"{slot}.resting").exists()

    def failure(self, slot: str) -> str:
        with suppress(FileNotFoundError):
            return (self._serving / f"{slot}.failure").read_text(errors="replace")
        return ""

    def forget_failures(self, slots: Collection[str]) -> None:
        for slot in slots:
            (self._serving / f"{slot}.failure").unlink(missing_ok=True)

    def let_replicas_start_beside_others(self, *, allowed: bool) -> None:
        if not allowed:
            (self._serving / "may-disturb").unlink(missing_ok=True)
        elif self._serving.is_dir():
            (self._serving / "may-disturb").touch()


def _write(path: Path, text: str) -> bool:
    """Whole and on disk, since a reboot may follow. Returns whether that changed it."""
    with suppress(FileNotFoundError):
        if path.read_bytes() == text.encode():
            return False
    path.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    write_atomically(path, text)
    return True
