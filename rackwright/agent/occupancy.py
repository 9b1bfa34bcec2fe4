"""Who holds each card, for the scheduler. It has a thread: no limit depends on it."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from qual.errors import RackwrightError
from rackwright.power.agent.calls import Calls
from rackwright.power.agent.keeper import Round
from rackwright.power.agent.session import compute_pids
from rackwright.power.agent.trouble import Trouble
from rackwright.power.job_marks import Marks
from rackwright.power.messages import Holder, Occupancy, Order, ReplicaReport, ReplicaState
from rackwright.serving.replicas.files import NodeFiles

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1.0
_FRESH_SECONDS = 5.0
_SLURMS_CGROUPS = ("slurmstepd.scope/", "/rackwright-slurmd.service")
_BY_WEIGHT: tuple[Holder, ...] = ("unknown", "job", "replica")


class OccupancyWatch:
    def __init__(self, files: NodeFiles, proc: Path = Path("/proc")) -> None:
        self._files, self._proc, self._calls = files, proc, Calls()
        self._seen: tuple[Occupancy, float] | None = None
        self._trouble, self._rest_trouble = Trouble(log), Trouble(log)

    def latest(self) -> Occupancy | None:
        seen = self._seen
        return seen[0] if seen and time.monotonic() - seen[1] < _FRESH_SECONDS else None

    def pass_on(self, order: Order) -> None:
        try:
            if order.rest:
                self._files.rests.ask(order.rest.slots, order.rest.seconds)
        except OSError as error:
            self._rest_trouble.warn(f"the replicas cannot be told to rest: {error}")

    def watch_for_ever(self, last_round: Callable[[], Round]) -> None:
        while True:
            try:
                self._seen = self.look(self._pids(last_round())), time.monotonic()
            except (RackwrightError, OSError, ValueError) as error:
                self._trouble.warn(
                    f"it is not known what holds the cards, so the scheduler leaves them out: {error}"
                )
            time.sleep(_LOOK_SECONDS)

    def look(self, pids: Mapping[int, Collection[int]]) -> Occupancy:
        """`pids` has the cards that tell, by GPU number."""
        files, replicas = self._files, tuple(self._replicas())
        taken: dict[int, Holder] = {
            number: "replica"
            for each in replicas
            if each.state in ("ready", "loading", "draining")
            for number in each.gpus
        }
        taken |= dict.fromkeys(Marks(files.root).gpus(), "job")
        containers = [own for each in replicas if (own := files.container_id(each.slot))]
        holders: dict[int, Holder] = {}
        for number, on_card in pids.items():
            found = {taken.get(number), *(self._holder_of(pid, containers) for pid in on_card)}
            holders[number] = next((each for each in _BY_WEIGHT if each in found), "none")
        return Occupancy(holders=holders, replicas=replicas, drained=bool(files.drained_for))

    def _pids(self, done: Round) -> dict[int, set[int]]:
        pids = compute_pids(self._calls, done.cards)
        return {
            card.number: pids[card.bus_id]
            for card in done.report.cards or ()
            if card.number is not None and card.bus_id in pids
        }

    def _holder_of(self, pid: int, containers: Collection[str]) -> Holder:
        try:
            cgroup = (self._proc / str(pid) / "cgroup").read_text(errors="replace")
        except OSError:
            return "unknown"
        if any(each in cgroup for each in containers):
            return "replica"
        return "job" if any(each in cgroup for each in _SLURMS_CGROUPS) else "unknown"

    def _replicas(self) -> Iterator[ReplicaReport]:
        files, ready = self._files, self._files.ready_slots()
        ledger, trials = files.ledger(), files.trial_slots()
        allowed = {slot: each.spec for slot, each in ledger.proven.items() if ledger.policy.allows(each.spec)}
        for slot in sorted({*allowed, *trials}):
            if spec := files.spec(slot) if slot in trials else allowed[slot]:
                is_up = files.container_id(slot) is not None
                state: ReplicaState = "ready" if slot in ready else "loading"
                if slot not in ready and files.rests_now(spec):
                    state = "draining" if is_up else "resting"
                elif slot not in ready and files.failure(slot):
                    state = "failed"
                yield ReplicaReport(slot=slot, model=spec.launch.name, gpus=spec.launch.gpus, state=state)
