"""Setting one card's limit, and reading it back."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from qual.hardware.nvml import NvmlError
from rackwright.power.agent.decisions import Aims, Assignment, limits_within
from rackwright.power.messages import MAX_CARD_WATTS, CardReport

# The enforced limit may follow the requested one a moment later.
_SETTLE_PAUSES_SECONDS = (0.02, 0.05, 0.1)


class Card(Protocol):
    bus_id: str
    name: str

    def power_limit_watts(self) -> float: ...
    def enforced_limit_watts(self) -> float: ...
    def limit_range_watts(self) -> tuple[float, float]: ...
    def set_power_limit(self, watts: float) -> None: ...
    def power_draw_watts(self) -> float: ...
    def persistence_enabled(self) -> bool: ...


class Driver(Protocol):
    def count(self) -> int: ...
    def by_index(self, index: int) -> Card: ...


@dataclass(frozen=True)
class Outcome:
    report: CardReport | None  # None for a card that has fallen off the bus, and so runs nothing
    problem: str | None = None
    before_watts: float | None = None  # the limit that it was found at

    def change(self, left_watts: float | None) -> str | None:
        """What was done to the card, which the last round left at `left_watts`."""
        card = self.report
        if card is None or card.limit_watts == self.before_watts:
            return None
        drift = ", repairing drift" if left_watts and self.before_watts not in (None, left_watts) else ""
        ceiling = ", a client's ceiling" if card.ceiling_watts else ""
        return f"GPU {card.bus_id}: {_text(self.before_watts)} to {_text(card.limit_watts)}{ceiling}{drift}"


def hold(card: Card, assignment: Assignment) -> Outcome:
    try:
        lowest_watts, highest_watts = card.limit_range_watts()
    except NvmlError as error:
        if error.gone:
            return Outcome(None, str(error))
        if assignment.watts is None:
            limit_watts = _read(card.power_limit_watts)
            return Outcome(_report(card, assignment, limit_watts, None), str(error), limit_watts)
        # Without a range, the share is still worth trying: reading back decides. A ceiling is not.
        granted_watts = assignment.granted_watts or assignment.watts
        return _set_and_read(card, assignment, Aims(assignment.watts, granted_watts, granted_watts), None)
    aims = limits_within(assignment, lowest_watts, highest_watts)
    outcome = _set_and_read(card, assignment, aims, highest_watts)
    # For a card with no number the cure is another, and `decisions.assign` gives it.
    if assignment.number is not None and (assignment.watts or 0) < lowest_watts and not outcome.problem:
        problem = (
            f"GPU {card.bus_id} cannot go below {lowest_watts:g} W, and its share is {assignment.watts} W. "
            f"Set power_floor_watts in its profile to {lowest_watts:g} or more."
        )
        return replace(outcome, problem=problem)
    return outcome


def unread(card: Card, assignment: Assignment) -> CardReport:
    """The report of a card that must not be asked anything."""
    return CardReport(
        number=assignment.number, bus_id=card.bus_id, name=card.name, limit_watts=None, max_watts=None
    )


def _set_and_read(card: Card, assignment: Assignment, aims: Aims, highest_watts: float | None) -> Outcome:
    watts = aims.now_watts
    before_watts = limit_watts = _limit_watts(card)
    problem = None
    if before_watts != watts:
        try:
            card.set_power_limit(watts)
        except NvmlError as error:
            problem = str(error)
        limit_watts = _limit_watts(card)
        for pause_seconds in _SETTLE_PAUSES_SECONDS:
            if problem is None and limit_watts != watts:
                time.sleep(pause_seconds)
                limit_watts = _limit_watts(card)
    if limit_watts != watts and problem is None:
        problem = (
            f"GPU {card.bus_id} was set to {watts:g} W and reads back {_text(limit_watts)}. "
            "Stop whatever else sets its limit; if nothing does, reset or replace the card."
        )
    if problem is None and _forgets_its_limit(card):
        problem = (
            f"GPU {card.bus_id} has persistence mode off, so it loses its limit whenever nothing has it "
            "open. Start nvidia-persistenced."
        )
    aimed_at = {
        "share_watts": aims.share_watts,
        "granted_watts": aims.granted_watts,
        "ceiling_watts": watts if watts < aims.granted_watts else None,
    }
    report = _report(card, assignment, limit_watts, highest_watts).model_copy(update=aimed_at)
    return Outcome(report, problem, before_watts)


def _forgets_its_limit(card: Card) -> bool:
    try:
        return not card.persistence_enabled()
    except NvmlError:
        return False


def _limit_watts(card: Card) -> float | None:
    """The higher of the requested and the enforced limit: whatever enforces a lower one may let go."""
    requested_watts = _read(card.power_limit_watts)
    return requested_watts and max(requested_watts, _read(card.enforced_limit_watts) or 0)


def _read(reading: Callable[[], float]) -> float | None:
    try:
        watts = reading()
    except NvmlError:
        return None
    return watts if 0 <= watts <= MAX_CARD_WATTS else None


def _report(
    card: Card, assignment: Assignment, limit_watts: float | None, highest_watts: float | None
) -> CardReport:
    return CardReport(
        number=assignment.number,
        bus_id=card.bus_id,
        name=card.name,
        limit_watts=limit_watts,
        max_watts=highest_watts and min(highest_watts, MAX_CARD_WATTS),
        draw_watts=_read(card.power_draw_watts),
    )


def _text(watts: float | None) -> str:
    return "no readable limit" if watts is None else f"{watts:g} W"
