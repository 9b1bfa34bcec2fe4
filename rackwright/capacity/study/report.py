"""The stored capacity.json. All that it says of serving is simulated."""

from typing import Literal

from pydantic import BaseModel

from rackwright.bench.distribution import Percentiles
from rackwright.capacity.model.replica import Basis
from rackwright.capacity.simulation.load import Peaks
from rackwright.capacity.simulation.outcome import Strain
from rackwright.capacity.study.goals import Goals

Fleet = Literal["static", "uniform", "dynamic"]
Verdict = Literal["met", "missed", "not measured"]

LARGER_FLEETS: tuple[Fleet, ...] = ("uniform", "dynamic")
JUDGED_PEAKS: tuple[Peaks, ...] = ("uneven", "coinciding")


class Change(BaseModel):
    """From one fleet to another, with its 95% interval. A run that is too short has none."""

    percent: float
    low_percent: float | None
    high_percent: float | None


class Served(BaseModel):
    """One fleet on one load."""

    nodes: int
    gpus: int
    requests: int  # behind the percentiles
    output_tokens_per_second: float
    ttft_ms: Percentiles | None
    tpot_ms: Percentiles | None
    e2e_ms: Percentiles | None
    cached_input_percent: float | None
    busy_percent: float
    mean_watts: float  # at the wall
    limit_changes_per_gpu_minute: float
    peaks: list[Strain]  # empty for the static fleet, whose nodes are not simulated together
    exceeded: list[str]
    # By fleet, then by measure: `gpus`, `output_tokens_per_second`, `ttft_ms.p99`, ...
    against: dict[Fleet, dict[str, Change]]


class Case(BaseModel):
    peaks: Peaks
    hours: float
    fleets: dict[Fleet, Served]


class Judgement(BaseModel):
    peaks: Peaks
    fleet: Fleet
    against: Fleet
    measure: str
    bound: Literal["at least", "at most"]
    goal_percent: float
    change: Change | None
    verdict: Verdict
    within_noise: bool  # the interval straddles the goal, or there is none


class Holding(BaseModel):
    """Whether a fleet keeps its users' latency goals and its limits."""

    held: bool
    within_noise: bool
    closest: Judgement  # the goal with the least to spare

    @property
    def surely_held(self) -> bool:
        return self.held and not self.within_noise


class Size(BaseModel):
    nodes: int
    uniform_watts: int
    cases: list[Case]
    holding: dict[Fleet, Holding]


class Largest(BaseModel):
    nodes: int
    within_noise: bool
    broke_at_nodes: int | None  # None if none that was tried broke


class Growth(BaseModel):
    most_at_full_limit: int
    most_at_floors: int
    sizes: list[Size]
    largest: dict[Fleet, Largest]


class AddedNode(BaseModel):
    in_inventory: bool
    feeds: dict[str, str]
    simulated_feeds: dict[str, str]  # the inventory's, for a node that it has
    inventory_line: str


class CircuitLoad(BaseModel):
    """At the wall, with every card at the uniform limit."""

    name: str
    limit_watts: float
    load_watts: float
    simulated_load_watts: float


class Wiring(BaseModel):
    nodes: dict[str, AddedNode]
    uniform_watts: int
    loads: list[CircuitLoad]


class Plan(BaseModel):
    nodes: list[str]
    gpus: int
    limits_watts: tuple[int, int]  # the lowest and the highest that a card may be given


class ServedModel(BaseModel):
    name: str
    node: str  # the first that serves it
    gpus: int
    context_tokens: int
    peak_users: int  # of one replica
    off_peak_users: int
    basis: list[Basis]


class Report(BaseModel):
    format: Literal[1] = 1
    simulated: Literal[True] = True
    complete: bool  # false if the search for the largest fleet was interrupted
    group: str | None
    inventory_nodes: int
    seed: int
    fleets: dict[Fleet, Plan]
    cases: dict[Peaks, Case]
    goals: Goals
    judgements: list[Judgement]
    exceeded: list[str]  # in any run
    growth: Growth
    wiring: Wiring
    workload: str
    workload_notes: list[str]
    models: list[ServedModel]
    notes: list[str]
    assumptions: list[str]
