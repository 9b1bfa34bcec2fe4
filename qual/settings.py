"""What the user asks of a run."""

from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from pydantic import ConfigDict, Field, PositiveFloat

from qual.profile import NodeProfile
from qual.record import Record

# Catalog floors were measured at these sizes. The buffer is eight times the largest L2 cache.
FULL_GEMM_SIZE = 8192
FULL_BUFFER_MIB = 1024
FULL_DISK_MIB = 4096
# Longer than it takes a power controller to recall what it has lent, even from a silent node.
POWER_WAIT_SECONDS = 60
DEADLINE_SECONDS = 60


class Level(StrEnum):
    quick = "quick"
    standard = "standard"
    soak = "soak"


@dataclass(frozen=True)
class Effort:
    """How much of each test a level does. Sweep, disk and network seconds are for each measurement."""

    burn_seconds: float
    cpu_burn_seconds: float
    step_seconds: float
    sweep_seconds: float
    sweep_limits: int
    memory_rounds: int
    io_seconds: float

    @property
    def load_seconds(self) -> float:
        return self.burn_seconds + self.cpu_burn_seconds + self.step_seconds

    def lasting(self, seconds: float) -> "Effort":
        """The three loads stretched or shrunk alike."""
        burn, cpu_burn, step = (
            round(part * seconds / self.load_seconds, 1)
            for part in (self.burn_seconds, self.cpu_burn_seconds, self.step_seconds)
        )
        return replace(self, burn_seconds=burn, cpu_burn_seconds=cpu_burn, step_seconds=step)


EFFORTS = {
    Level.quick: Effort(8, 4, 3, 2, sweep_limits=2, memory_rounds=1, io_seconds=1),
    Level.standard: Effort(60, 60, 15, 3, sweep_limits=4, memory_rounds=3, io_seconds=4),
    Level.soak: Effort(1620, 1620, 360, 10, sweep_limits=6, memory_rounds=50, io_seconds=20),
}
_STANDARD = EFFORTS[Level.standard]


class RunSettings(Record):
    model_config = ConfigDict(frozen=True)

    level: Level = Level.standard
    duration_seconds: PositiveFloat | None = None  # of a soak's loads, where one was asked for
    observe: bool = False
    allow_busy: bool = False
    profile: NodeProfile | None = None
    disabled_gpus: list[int] = Field(default=[])
    bus_ids: list[str] = Field(default=[])  # by GPU number
    power_limit_watts: float | None = None
    expected_limits_watts: list[float] | None = None
    power_wait_seconds: float = POWER_WAIT_SECONDS
    gemm_size: int = FULL_GEMM_SIZE
    buffer_mib: int = FULL_BUFFER_MIB
    memory_mib: int | None = None  # the most that the memory test takes; None for all that is free
    disk_mib: int = FULL_DISK_MIB
    burn_seconds: PositiveFloat = _STANDARD.burn_seconds
    cpu_burn_seconds: PositiveFloat = _STANDARD.cpu_burn_seconds
    step_seconds: PositiveFloat = _STANDARD.step_seconds
    sweep_seconds: PositiveFloat = _STANDARD.sweep_seconds
    io_seconds: PositiveFloat = _STANDARD.io_seconds
    deadline_seconds: PositiveFloat = DEADLINE_SECONDS
    nccl: bool = False
    scratch: Path | None = None
    iperf_server: str | None = None  # HOST or HOST:PORT
    host_root: Path = Path("/")  # above sys/, proc/ and dev/

    @property
    def gpu_count(self) -> int | None:
        """How many the node should have, disabled ones included."""
        return self.profile.gpu_count if self.profile else len(self.bus_ids) or None

    @property
    def effort(self) -> Effort:
        effort = EFFORTS[self.level]
        return effort.lasting(self.duration_seconds) if self.duration_seconds else effort

    @property
    def gemm_seconds(self) -> float:
        """The short run on a cool card that gives its GEMM rate."""
        return min(3.0, self.burn_seconds / 4)

    @property
    def shorter_than_level(self) -> bool:
        effort = self.effort
        return self.burn_seconds < effort.burn_seconds or self.cpu_burn_seconds < effort.cpu_burn_seconds

    @property
    def buffer_bytes(self) -> int:
        return self.buffer_mib << 20
