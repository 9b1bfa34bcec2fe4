"""What the agent's clients ask for, between their threads and the one that sets the cards."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from typing import NamedTuple

from rackwright.power.messages import Report


def lowest(requests: Iterable[Mapping[str, int]]) -> dict[str, int]:
    """For each bus ID, the lowest ceiling that anyone asks for."""
    ceilings_watts: dict[str, int] = {}
    for request in requests:
        for bus_id, watts in request.items():
            ceilings_watts[bus_id] = min(watts, ceilings_watts.get(bus_id, watts))
    return ceilings_watts


class Wishes(NamedTuple):
    ceilings_watts: dict[str, int]
    full_power: bool
    waiting: list[Future[Report]]  # for the report of the round that applies them


class Ceilings:
    """No I/O happens under its lock, so no client can hold up a round."""

    def __init__(self, start_round: Callable[[], None]) -> None:
        self._start_round = start_round
        self._lock = threading.Lock()
        self._by_client: dict[object, tuple[Mapping[str, int], bool]] = {}
        self._waiting: list[Future[Report]] = []

    def replace(
        self, client: object, ceilings_watts: Mapping[str, int], *, full_power: bool = False
    ) -> Future[Report]:
        """Gives the report of the first round that has applied them."""
        applied: Future[Report] = Future()
        with self._lock:
            self._by_client[client] = ceilings_watts, full_power
            self._waiting.append(applied)
        self._start_round()
        return applied

    def drop(self, client: object) -> None:
        with self._lock:
            dropped = self._by_client.pop(client, ())
        if any(dropped):
            self._start_round()

    def take(self) -> Wishes:
        """For the round that begins."""
        with self._lock:
            waiting, self._waiting = self._waiting, []
            asked = self._by_client.values()
            return Wishes(lowest(watts for watts, _ in asked), any(full for _, full in asked), waiting)
