"""The node's files about its replicas.

What has worked is on disk. A replica on trial is only under /run, so a reboot goes back to what worked.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from qual.errors import InputError
from rackwright.files import read_if_present, write_atomically
from rackwright.power.agent.gate import Gate
from rackwright.power.agent.store import Store
from rackwright.serving import paths
from rackwright.serving.replicas.records import Ledger, Record, Shown, Spec, Status
from rackwright.serving.replicas.rest import Rests

R = TypeVar("R", bound=Record)


def write_privately(path: Path, text: str) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(path, text, mode=0o600)


def read_record(path: Path, kind: type[R]) -> R | None:
    with suppress(ValidationError):
        return kind.model_validate_json(read_if_present(path))
    return None


class NodeFiles:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.run_dir = root / "run/rackwright-serving"
        self.agent = Store(root / "var/lib/rackwright-agent")
        self.rests = Rests(root)
        # While it exists, replicas may start beside someone else's work.
        self.disturb_marker = self.run_dir / "may-disturb"
        self._ledger_path = root / "var/lib/rackwright/replicas.json"
        self._ready_dir = root / paths.READY_DIR.relative_to("/")

    @property
    def is_in_service(self) -> bool:
        return (self.root / "var/lib/rackwright/in-service").exists()

    @property
    def drained_for(self) -> str:
        """Empty unless the node is drained."""
        return read_if_present(self.root / "var/lib/rackwright/drained").decode(errors="replace").strip()

    @property
    def is_stopped_by_agent(self) -> bool:
        return Gate(self.agent.folder).is_closed

    def socket(self, slot: int) -> Path:
        return self.root / paths.socket_path(slot).relative_to("/")

    def of_slot(self, slot: int, what: str) -> Path:
        return self.run_dir / f"{slot}.{what}"

    def ledger(self) -> Ledger:
        if not self._ledger_path.exists():
            return Ledger()
        if ledger := read_record(self._ledger_path, Ledger):
            return ledger
        raise InputError(f"{self._ledger_path} is damaged. Delete it, reboot the node, and run site.yml.")

    def save_ledger(self, ledger: Ledger) -> None:
        write_privately(self._ledger_path, ledger.model_dump_json(indent=2) + "\n")

    def spec(self, slot: int) -> Spec | None:
        """What the slot's unit is to run. What worked on a card that is disabled now is not run."""
        if trial := read_record(self.of_slot(slot, "trial"), Spec):
            return trial
        proven = (ledger := self.ledger()).proven.get(slot)
        return proven.spec if proven and ledger.policy.allows(proven.spec) else None

    def rests_now(self, spec: Spec) -> bool:
        """A model on trial must show that it works, whatever the scheduler asks."""
        is_asked = self.rests.is_asked(spec.slot) and not self.of_slot(spec.slot, "trial").exists()
        return is_asked or self.rests.job_on(spec.launch.gpus) is not None

    def container_id(self, slot: int) -> str | None:
        return read_if_present(self.of_slot(slot, "container")).decode().strip() or None

    def trial_slots(self) -> list[int]:
        return sorted(int(path.stem) for path in self.run_dir.glob("[0-9]*.trial"))

    def begin_trial(self, spec: Spec) -> None:
        write_privately(self.of_slot(spec.slot, "trial"), spec.model_dump_json())

    def end_trial(self, slot: int) -> None:
        self.of_slot(slot, "trial").unlink(missing_ok=True)

    def status(self, slot: int) -> Status | None:
        return read_record(self.of_slot(slot, "status"), Status)

    def save_status(self, slot: int, status: Status) -> None:
        write_privately(self.of_slot(slot, "status"), status.model_dump_json())

    def failure(self, slot: int) -> str | None:
        """Apart from the status, which the unit's next try overwrites."""
        return read_if_present(self.of_slot(slot, "failure")).decode() or None

    def save_failure(self, slot: int, text: str) -> None:
        write_privately(self.of_slot(slot, "failure"), text)

    def forget_failure(self, slot: int) -> None:
        self.of_slot(slot, "failure").unlink(missing_ok=True)

    def ready_slots(self) -> set[int]:
        return {int(path.name) for path in self._ready_dir.glob("*") if path.name.isdecimal()}

    def mark_ready(self, spec: Spec) -> None:
        write_atomically(self._ready_dir / str(spec.slot), f"{spec.launch.name}\n")

    def unmark_ready(self, slot: int) -> None:
        (self._ready_dir / str(slot)).unlink(missing_ok=True)

    def shown(self) -> Iterator[Shown]:
        proven, trials, ready = self.ledger().proven, self.trial_slots(), self.ready_slots()
        for slot in sorted({*proven, *trials}):
            if spec := self.spec(slot) if slot in trials else proven[slot].spec:
                yield Shown(
                    model=spec.launch.name,
                    ready=slot in ready,
                    resting=slot not in ready and self.rests_now(spec),
                    figures=None if slot in trials else proven[slot].figures,
                    failure=self.failure(slot),
                    **spec.launch.model_dump(include=set(Shown.model_fields)),
                )
