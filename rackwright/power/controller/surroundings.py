"""What the controller is given in place of a disk and a clock, so that a simulation can run it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol

from rackwright.power.controller.fleet import Fleet
from rackwright.power.timing import uptime_seconds


class Memory(Protocol):
    fleet: Fleet

    def commit(self, fleet: Fleet) -> None: ...


@dataclass(frozen=True)
class Clocks:
    seconds: Callable[[], float] = uptime_seconds
    calendar: Callable[[], datetime] = lambda: datetime.now(UTC)
