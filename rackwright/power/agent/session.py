"""The agent's session with the driver, in which no card can hold up another."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from qual.hardware.nvml import ErrorKind, NvmlError, in_bus_order
from rackwright.power.agent.calls import Call, Calls
from rackwright.power.agent.cards import Card, Driver, Outcome, hold, unread
from rackwright.power.agent.decisions import Assignment

# A round waits for this once for each kind of call that newly hangs, all inside the unit's watchdog.
CARD_PATIENCE_SECONDS = 1.5
# Starting NVML initializes every card, which is slow on a large node that has just booted.
DRIVER_PATIENCE_SECONDS = 60.0

DRIVERS_FAULTS = (ErrorKind.mismatch, ErrorKind.no_driver, ErrorKind.no_permission)

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Found:
    cards: dict[str, Card]  # by bus ID, in bus order
    unanswered: int  # cards that cannot be opened, and may still draw power
    problems: list[str]  # one for each card that is not in `cards`
    driver_works: bool = True  # False if it refused a card for a reason of its own

    @property
    def count(self) -> int:
        return len(self.cards) + len(self.problems)


class Session:
    """It stays open: starting NVML is slow, and without persistence closing it drops the limits."""

    def __init__(self, open_driver: Callable[[], AbstractContextManager[Driver]], calls: Calls) -> None:
        self.open_patience_seconds = CARD_PATIENCE_SECONDS
        self.driver_patience_seconds = DRIVER_PATIENCE_SECONDS
        self._open_driver = open_driver
        self._calls = calls
        self._opened = ExitStack()
        self._driver: Driver | None = None

    def close(self) -> None:
        # Shutting NVML down under a call that hangs could hang too.
        if not self._calls.any_hangs:
            self._calls.forget_ended()
            self._driver = None
            opened, self._opened = self._opened, ExitStack()
            self._calls.together({"close": opened.close}, CARD_PATIENCE_SECONDS, late_is_good=False)

    def find(self) -> Found:
        """Raises NvmlError if the driver itself does not answer."""
        driver, count = self._ask_driver()
        jobs = {f"open GPU {index}": partial(driver.by_index, index) for index in range(count)}
        ended = self._calls.together(jobs, self.open_patience_seconds, late_is_good=True)
        cards, problems, gone, driver_works = [], [], 0, True
        for name in jobs:
            if name not in ended:
                problems.append(_hangs(name))
                continue
            try:
                cards.append(ended[name].result())
            except NvmlError as error:
                problems.append(str(error))
                gone += error.gone
                driver_works &= error.kind not in DRIVERS_FAULTS
        cards = in_bus_order(cards, lambda card: card.bus_id)
        return Found({card.bus_id: card for card in cards}, len(problems) - gone, problems, driver_works)

    def hold(self, cards: Mapping[str, Card], assignments: Mapping[str, Assignment]) -> list[Outcome]:
        jobs = {bus_id: partial(hold, card, assignments[bus_id]) for bus_id, card in cards.items()}
        # A late reading says nothing about the share of this round.
        ended = self._calls.together(jobs, CARD_PATIENCE_SECONDS, late_is_good=False)
        return [
            ended[bus_id].result()
            if bus_id in ended
            else Outcome(unread(card, assignments[bus_id]), _hangs(f"limit GPU {bus_id}"))
            for bus_id, card in cards.items()
        ]

    def ask(self, topic: str, jobs: Mapping[str, Callable[[], _Result]]) -> dict[str, Call[_Result]]:
        return _ask(self._calls, topic, jobs)

    def compute_pids(self, cards: Mapping[str, Card]) -> dict[str, set[int]]:
        return compute_pids(self._calls, cards)

    def _ask_driver(self) -> tuple[Driver, int]:
        def count() -> tuple[Driver, int]:
            self._driver = self._driver or self._opened.enter_context(self._open_driver())
            return self._driver, self._driver.count()

        patience_seconds = self.driver_patience_seconds
        ended = self._calls.together({"count": count}, patience_seconds, late_is_good=False)
        if not ended:
            raise NvmlError(ErrorKind.other, "count the GPUs", f"no answer in {patience_seconds:g} s")
        try:
            return ended["count"].result()
        except NvmlError:
            self.close()
            raise


def compute_pids(calls: Calls, cards: Mapping[str, Card]) -> dict[str, set[int]]:
    """By bus ID, for the cards that tell."""
    pids = {}
    jobs = {bus_id: card.compute_pids for bus_id, card in cards.items()}
    for bus_id, call in _ask(calls, "processes", jobs).items():
        with suppress(NvmlError):
            pids[bus_id] = call.result()
    return pids


def _ask(calls: Calls, topic: str, jobs: Mapping[str, Callable[[], _Result]]) -> dict[str, Call[_Result]]:
    """A job for each bus ID. Those that hang are left out."""
    named = {f"{topic} {bus_id}": job for bus_id, job in jobs.items()}
    ended = calls.together(named, CARD_PATIENCE_SECONDS, late_is_good=False)
    return {bus_id: ended[name] for bus_id, name in zip(jobs, named, strict=True) if name in ended}


def _hangs(doing: str) -> str:
    return (
        f"cannot {doing}: the card hangs (no answer in {CARD_PATIENCE_SECONDS:g} s). "
        "Power-cycle the node; if it hangs again, replace the card."
    )
