"""One run of a whole machine."""

from datetime import datetime
from typing import Self

from pydantic import model_validator

from qual.measurements.all_reduce import AllReduce
from qual.measurements.base import Problem
from qual.measurements.baseline import Baseline
from qual.measurements.card import GpuMeasurements, PeerCopy
from qual.measurements.health import KernelLog
from qual.measurements.host import DiskTest, Host, NetworkTest, Smart
from qual.record import Record
from qual.settings import RunSettings


class CpuLoad(Record):
    tool: str
    threads: int
    exit_code: int | None  # None: it did not end in time
    output: str = ""


class Interruption(Record):
    """Where a run stood when it was last heard of."""

    started_at: datetime
    step: str
    seconds: float
    boot_id: str | None = None


class PowerRequest(Record):
    """What came of asking the node's agent for full power."""

    granted: bool = False
    waited_seconds: float = 0
    obstacle: str | None = None  # why the agent could not be asked


class Measurements(Record):
    node: str
    started_at: datetime
    seconds: float = 0
    settings: RunSettings
    versions: dict[str, str] = {}
    driver_version: str | None = None  # None until the survey has answered
    gpus: list[GpuMeasurements] = []
    peer_copies: list[PeerCopy] = []
    cpu_load: CpuLoad | None = None
    all_reduce: AllReduce | None = None
    host: Host | None = None
    smart: list[Smart] = []
    disk: DiskTest | None = None
    network: NetworkTest | None = None
    kernel_log: KernelLog | None = None
    baseline: Baseline = Baseline()
    limits_held_by_agent: bool = False
    agent_installed: bool = False  # so leases and loans may move the limits at any time
    power_request: PowerRequest | None = None
    sweep_obstacle: Problem | None = None  # why limits could not be changed
    interruption: Interruption | None = None  # of the run before this one
    problems: list[Problem] = []
    unfinished_step: str | None = "survey"
    stopped_by: str | None = None

    @property
    def enabled_gpus(self) -> list[GpuMeasurements]:
        return [gpu for gpu in self.gpus if not gpu.disabled]

    @model_validator(mode="after")
    def _copies_are_between_known_cards(self) -> Self:
        ends = {end for copy in self.peer_copies for end in (copy.source, copy.destination)}
        if unknown := ends - set(range(len(self.gpus))):
            raise ValueError(f"peer_copies names GPU {min(unknown)}, which is not in gpus")
        return self
