"""What a validation stores. None is a figure that was not measured."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from rackwright.bench.report import WorkloadRecord
from rackwright.bench.summary import Summary
from rackwright.capacity.validation.boundary import Boundary
from rackwright.capacity.validation.ladder import Kind
from rackwright.capacity.validation.settings import Method, Record, Thresholds

Verdict = Literal["pass", "fail", "incomplete"]
Area = Literal["throughput", "latency", "reserve", "drill"]
Outcome = Literal["planned", "running", "approved", "refused", "incomplete", "interrupted"]
Trace = tuple[tuple[float, float | None], ...]  # seconds from the start, and watts


class Check(Record):
    area: Area
    name: str
    verdict: Verdict
    seen: str
    needed: str


def verdict_of(checks: Iterable[Check]) -> Verdict:
    """What was seen to fail has failed, whatever else went unseen."""
    verdicts = {each.verdict for each in checks}
    return "fail" if "fail" in verdicts else "pass" if verdicts == {"pass"} else "incomplete"


class Policy(Record):
    mode: Literal["static", "dynamic"]
    parked: tuple[str, ...]
    budget_watts: float | None
    extra_reserve_percent: float = 0


class Peak(Record):
    """Of a circuit or of the group."""

    place: str
    metered: bool
    limit_watts: float | None
    peak_watts: float | None
    mean_watts: float | None


class PowerFigures(Record):
    peaks: tuple[Peak, ...]  # the group's first
    longest_gap_seconds: float  # with no complete reading
    # By node: what the model's cards drew on average, of their full limits.
    draw_percent: dict[str, float | None]
    below_full_limit: tuple[str, ...]  # nodes with a card that was seen so
    trace: Trace


class NodeFigures(Record):
    hand: int  # of the sessions. It is also the place in the baseline of the node that had the same
    tokens_per_second: float | None
    requests: int  # meant for it, and answered
    answered: int  # by it, as the gateway says


class StepFigures(Record):
    summary: Summary
    nodes: dict[str, NodeFigures]
    requests: int  # these two count the warm-up as well
    failed: int
    failure: str | None
    power: PowerFigures


class CutFigures(Record):
    """The cards' watts are those above their floors, at the wall."""

    budget_watts: float
    before_watts: float
    allowed_watts: float
    after_watts: float | None
    confirmed_seconds: float | None
    recovered_seconds: float | None
    power: PowerFigures | None  # from its confirmation on
    served: bool = False

    @property
    def is_stuck(self) -> bool:
        """The controller then has a cut to see through, and refuses to fall silent."""
        return self.confirmed_seconds is None or self.recovered_seconds is None


class SilenceFigures(Record):
    leases: int
    outlasting: tuple[str, ...]  # cards that were read above their shares when the time was up
    unseen: tuple[str, ...]  # or that could not be read
    expired_seconds: float | None  # until the last was seen to end
    provoked_by: str | None
    cleared_again: bool
    lending_again_seconds: float | None
    power: PowerFigures
    served: bool = False


class DrillFigures(Record):
    cut: CutFigures | None  # None: there was nothing to cut
    silence: SilenceFigures | None  # None: no card held a lease
    requests: int
    failed: int
    failure: str | None
    trace: Trace
    limit_trace: Trace
    marks: tuple[tuple[float, str], ...]


class Attempt(Record):
    nodes: int  # at work: the first so many of the boundary's
    policy: Policy
    verdict: Verdict
    checks: tuple[Check, ...] = ()
    void: str | None = None  # why it does not count


class Step(Attempt):
    kind: Kind
    figures: StepFigures | None = None


class Drill(Attempt):
    figures: DrillFigures | None = None


class Aftermath(Record):
    """How the group was left."""

    confirmed: bool
    parked: tuple[str, ...]
    problem: str | None  # why it is not confirmed


class Evidence(BaseModel):
    format: Literal[1] = 1
    outcome: Outcome = "running"
    approved_nodes: int | None = None
    problem: str | None = None  # why it is incomplete, or was interrupted
    aftermath: Aftermath | None = None
    simulated: bool
    started_at: datetime
    updated_at: datetime
    boundary: Boundary
    site_digest: str
    workload: WorkloadRecord
    method: Method
    thresholds: Thresholds
    # Every attempt, in order. A resumed run repeats only the incomplete ones.
    steps: list[Step] = []
    drills: list[Drill] = []

    def step(self, kind: Kind, nodes: int) -> Step | None:
        alike = (each for each in self.steps if (each.kind, each.nodes) == (kind, nodes))
        return next((each for each in alike if each.verdict != "incomplete"), None)

    def drill(self, nodes: int) -> Drill | None:
        alike = (each for each in self.drills if each.nodes == nodes)
        return next((each for each in alike if each.verdict != "incomplete"), None)

    @property
    def baseline(self) -> StepFigures | None:
        step = self.step("baseline", self.boundary.baseline_count)
        return step.figures if step else None
