"""Setting one card's limit, and reading it back."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from qual.hardware.nvml import NvmlError
from rackwright.power.agent.decisions import Aims, Assignment, limits_within
from rackwright.power.agent.pressing import is_pressing, may_press
from rackwright.power.messages import MAX_CARD_WATTS, CardReport

# The enforced limit may follow the requested one a moment later.
_SETTLE_PAUSES_SECONDS = (0.02, 0.05, 0.1)
_MAX_REASONS = 2**63 - 1

_Number = TypeVar("_Number", int, float)


class Card(Protocol):
    bus_id: str
    name: str
    uuid: str

    def power_limit_watts(self) -> float: ...
    def enforced_limit_watts(self) -> float: ...
    def limit_range_watts(self) -> tuple[float, float]: ...
    def set_power_limit(self, watts: float) -> None: ...
    def instant_draw_watts(self) -> float: ...
    def utilization_percent(self) -> int: ...
    def clock_event_reasons(self) -> int: ...
    def compute_pids(self) -> set[int]: ...
    def sm_clock_mhz(self) -> int: ...
    def lock_sm_clock(self, highest_mhz: int) -> None: ...
    def release_sm_clock(self) -> None: ...
    def persistence_enabled(self) -> bool: ...


class Driver(Protocol):
    def count(self) -> int: ...
    def by_index(self, index: int) -> Card: ...


@dataclass(frozen=True)
class Outcome:
    report: CardReport | None  # None for a card that has fallen off the bus, and so runs nothing
    problem: str | None = None
    before_watts: float | None = None  # the limit that it was found at

    def repaired(self, left_watts: float | None) -> bool:
        """Whether something else had moved it from where the last round left it."""
        has_drifted = bool(left_watts) and self.before_watts not in (None, left_watts)
        return has_drifted and self.report is not None and self.report.limit_watts != self.before_watts

    def change(self, left_watts: float | None) -> str | None:
        """What was done to the card, which the last round left at `left_watts`."""
        card = self.report
        if card is None or card.limit_watts == self.before_watts:
            return None
        drift = ", repairing drift" if self.repaired(left_watts) else ""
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
            return Outcome(_report(card, assignment, limit_watts), str(error), limit_watts)
        # Without a range, the share is still worth trying: reading back decides. A ceiling is not.
        granted_watts = assignment.granted_watts or assignment.watts
        return _set_and_read(card, assignment, Aims(assignment.watts, granted_watts, granted_watts), None)
    aims = limits_within(assignment, lowest_watts, highest_watts)
    outcome = _set_and_read(card, assignment, aims, (lowest_watts, highest_watts))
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


def _set_and_read(
    card: Card, assignment: Assignment, aims: Aims, range_watts: tuple[float, float] | None
) -> Outcome:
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
    return Outcome(_report(card, assignment, limit_watts, range_watts, aims), problem, before_watts)


def _forgets_its_limit(card: Card) -> bool:
    try:
        return not card.persistence_enabled()
    except NvmlError:
        return False


def _limit_watts(card: Card) -> float | None:
    """The higher of the requested and the enforced limit: whatever enforces a lower one may let go."""
    requested_watts = _read(card.power_limit_watts)
    return requested_watts and max(requested_watts, _read(card.enforced_limit_watts) or 0)


def presses(card: Card, limit_watts: float | None) -> bool:
    """One call to the driver, for a card that does not show the flag."""
    reasons = _read(card.clock_event_reasons, _MAX_REASONS)
    return may_press(reasons) and is_pressing(
        reasons, _read(card.utilization_percent, 100), _read(card.instant_draw_watts), limit_watts
    )


def _read(reading: Callable[[], _Number], highest: int = MAX_CARD_WATTS) -> _Number | None:
    try:
        value = reading()
    except NvmlError:
        return None
    return value if 0 <= value <= highest else None


def _report(
    card: Card,
    assignment: Assignment,
    limit_watts: float | None,
    range_watts: tuple[float, float] | None = None,
    aims: Aims | None = None,
) -> CardReport:
    reasons = _read(card.clock_event_reasons, _MAX_REASONS)
    utilization_percent = _read(card.utilization_percent, 100)
    draw_watts = _read(card.instant_draw_watts)
    return CardReport(
        number=assignment.number,
        bus_id=card.bus_id,
        name=card.name,
        limit_watts=limit_watts,
        min_watts=_reportable(range_watts[0]) if range_watts else None,
        max_watts=_reportable(range_watts[1]) if range_watts else None,
        draw_watts=draw_watts,
        utilization_percent=utilization_percent,
        reasons=reasons,
        pressing=is_pressing(reasons, utilization_percent, draw_watts, limit_watts),
        share_watts=_reportable(aims.share_watts) if aims else None,
        granted_watts=_reportable(aims.granted_watts) if aims else None,
        ceiling_watts=_reportable(aims.now_watts) if aims and aims.now_watts < aims.granted_watts else None,
    )


def _reportable(watts: float) -> float:
    """A card may give an absurd range, and must not spoil the report of the others."""
    return min(watts, MAX_CARD_WATTS)


def _text(watts: float | None) -> str:
    return "no readable limit" if watts is None else f"{watts:g} W"
