"""What was seen of each card."""

from typing import Literal

from qual.measurements.base import Problem
from qual.measurements.health import AerCounters, CardCounters
from qual.record import Record

LoadStep = Literal["gemm", "burn", "cpu_burn", "steps"]
CopyPath = Literal["on_card", "host_to_card", "card_to_host"]
SweepLoad = Literal["compute", "memory"]


class Link(Record):
    generation: int
    width: int

    def __str__(self) -> str:
        return f"Gen{self.generation} x{self.width}"


class Process(Record):
    description: str
    used_mib: int | None
    compute: bool


class Sample(Record):
    """Telemetry under load. `reasons` holds every clock event bit seen since the sample before."""

    step: LoadStep
    seconds: float
    temperature_celsius: int | None = None
    power_watts: float | None = None
    limit_watts: float | None = None
    sm_clock_mhz: int | None = None
    fan_percent: int | None = None
    reasons: int | None = None
    link: Link | None = None


class Reference(Record):
    """The first product, against NumPy's. Every later product is compared with this one."""

    values_checked: int
    values_wrong: int
    sha256: str


class Load(Record):
    seconds: float
    tflops: float | None
    products_queued: int | None = None  # by the host's count; the next three are the card's
    products_compared: int
    values_different: int
    values_not_finite: int
    bursts: int | None = None  # of the load steps: how often the card went from idle to full
    bursts_on_time: int | None = None  # and how often it did so together with the others
    slowdown_seconds: dict[int, float] = {}  # by clock event bit, from the card's own counters

    @property
    def counts_add_up(self) -> bool:
        return self.products_queued in (None, self.products_compared)


class Copy(Record):
    gb_per_second: float | None
    words_queued: int | None = None  # for checking, by the host's count
    words_checked: int
    words_wrong: int

    @property
    def counts_add_up(self) -> bool:
        return self.words_queued in (None, self.words_checked) and self.words_wrong <= self.words_checked


class PeerCopy(Record):
    source: int
    destination: int
    direct: bool | None = None  # False: staged through the host, as on GeForce cards
    result: Copy | None = None
    problem: Problem | None = None


class MemoryTest(Record):
    """Each pass writes one pattern over all that was allocated, and only then reads it back."""

    tested_mib: int
    passes: int
    words_queued: int  # by the host's count; the rest are the card's
    words_checked: int
    words_wrong: int
    wrong_bits: int = 0  # a mask of the places in a word that were ever wrong
    first_wrong_byte: int | None = None  # counted through the memory tested
    failed_patterns: list[str] = []

    @property
    def counts_add_up(self) -> bool:
        return self.words_queued == self.words_checked and self.words_wrong <= self.words_checked


class SweepPoint(Record):
    """One load at one limit. `rate` is TFLOPS for `compute`, and GB/s for `memory`."""

    load: SweepLoad
    asked_watts: float
    limit_watts: float | None  # read back; a card that is above what was asked is not loaded
    limit_moved: bool = False  # by the node's agent, while the point was measured
    rate: float | None = None
    power_watts: float | None = None
    sm_clock_mhz: int | None = None
    reasons: int | None = None
    products: Load | None = None  # the compute load's results are verified, as in a burn


class GpuMeasurements(Record):
    """A card that never answered has only `problems`."""

    index: int = 0
    disabled: bool = False  # so it is neither loaded nor judged
    uuid: str | None = None
    bus_id: str | None = None
    slot: str | None = None  # as the board's firmware names it
    name: str | None = None
    pci_id: str | None = None
    vbios_version: str | None = None
    memory_mib: int | None = None
    memory_used_mib: int | None = None
    processes: list[Process] | None = None
    max_link: Link | None = None
    default_limit_watts: float | None = None
    limit_range_watts: tuple[float, float] | None = None
    limit_before_watts: float | None = None
    limit_owed_watts: float | None = None  # what it had before a killed run, which left it at that one
    share_watts: float | None = None  # as the node's agent gave it, which then holds the wanted limit
    limit_wanted_watts: float | None = None  # set by this run, or held by the node's agent
    limit_watts: float | None = None  # enforced when the load began
    limit_after_watts: float | None = None  # read back after restoring
    reference: Reference | None = None
    loads: dict[LoadStep, Load] = {}
    unfinished_load: Load | None = None  # the last counts of a load that was cut short
    copies: dict[CopyPath, Copy] = {}
    memory: MemoryTest | None = None
    sweep: list[SweepPoint] = []
    counters_before: CardCounters | None = None
    counters_after: CardCounters | None = None
    aer_before: list[AerCounters] = []  # the card, then its upstream port
    aer_after: list[AerCounters] = []
    samples: list[Sample] = []
    problems: list[Problem] = []

    @property
    def simulated(self) -> bool:
        return "(simulated)" in (self.name or "")

    @property
    def all_loads(self) -> list[Load]:
        others = [*(point.products for point in self.sweep), self.unfinished_load]
        return [*self.loads.values(), *(load for load in others if load)]

    @property
    def needs_a_restart(self) -> bool:
        return any(
            problem.kind in ("lost", "hang") and problem.step != "restore" for problem in self.problems
        )

    @property
    def label(self) -> str:
        place = ", ".join(filter(None, [self.slot and f"slot {self.slot}", self.bus_id]))
        return f"GPU {self.index}" + (f" ({place})" if place else "")


class Survey(Record):
    driver_version: str
    cuda_version: str
    gpus: list[GpuMeasurements]
