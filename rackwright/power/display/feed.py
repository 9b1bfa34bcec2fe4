"""Asking the controller again and again, through the times when it is away."""

import time
from typing import Any, NamedTuple

from qual.errors import RackwrightError
from rackwright.power.client import Connection

TIMEOUT_SECONDS = 3
_IDLE_SECONDS = 10  # the controller closes a connection that has long been idle


class Snapshot(NamedTuple):
    fleet: dict[str, Any] | None  # the last status that came
    age_seconds: float
    error: str | None  # why there is no newer one

    @property
    def staleness(self) -> str | None:
        if self.error is None:
            return None
        if self.fleet is None:
            return f"No data yet. {self.error}"
        return f"STALE: these figures are {self.age_seconds:.0f} s old. {self.error}"


class Feed:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._fleet: dict[str, Any] | None = None
        self._fetched_at_seconds = time.monotonic()

    def fetch(self) -> Snapshot:
        if time.monotonic() - self._fetched_at_seconds > _IDLE_SECONDS:
            self.connection.close()
        try:
            self._fleet = self.connection.ask_json("GET", "/v1/status")
        except RackwrightError as error:
            return Snapshot(self._fleet, time.monotonic() - self._fetched_at_seconds, str(error))
        self._fetched_at_seconds = time.monotonic()
        return Snapshot(self._fleet, 0, None)
