"""From a UPS's status over time to what its group should do. No I/O and no clock."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from rackwright.power.messages import Emergency
from rackwright.site.devices import Ups

# As upsmon's DEADTIME: a UPS that is silent this long, and was on battery, is taken to be nearly empty.
DEAD_SECONDS = 15
# A longer gap between two looks is the controller's own stall, and says nothing of the UPS.
_LONGEST_GAP_SECONDS = 5

Source = Literal["mains", "battery", "low_battery", "unknown"]
_KNOWN = {"OL", "OB", "BYPASS", "OFF", "CAL", "FSD"}
_REMARKS = {
    "OVER": "it is overloaded, and may cut its output. Lower the group's budget",
    "BYPASS": "it is on bypass, so its battery protects nothing",
    "OFF": "its output is off. If the group's nodes are running, they are not on this UPS",
    "CAL": "it is calibrating, which drains its battery",
    "RB": "its battery needs replacing",
}


@dataclass(frozen=True)
class UpsState:
    flags: frozenset[str] | None = None  # the last that were read
    looked_at_seconds: float = -math.inf
    is_fresh: bool = False
    source: Source = "unknown"  # as last known
    mains_since_seconds: float | None = None  # with no break in the mains or in the readings
    forced_at_seconds: float = -math.inf  # when FSD was seen to appear
    silent_seconds: float | None = None  # since the first of the readings that have failed in a row

    def mains_is_stable(self, ups: Ups, now_seconds: float) -> bool:
        since_seconds = self.mains_since_seconds
        return since_seconds is not None and now_seconds - since_seconds >= ups.stable_seconds


def follow(state: UpsState, status: str | None, ups: Ups, now_seconds: float) -> UpsState:
    """`status` is NUT's ups.status, or None when it cannot be read."""
    flags = frozenset((status or "").upper().split())
    if not flags & _KNOWN:  # such as WAIT, while upsd starts
        return _unread(state, now_seconds)

    # FSD stays set until upsd restarts. On mains, one that is old or was there from the first is left over.
    appears = "FSD" in flags and state.flags is not None and "FSD" not in state.flags
    forced_at_seconds = now_seconds if appears else state.forced_at_seconds
    is_forced = "FSD" in flags and now_seconds - forced_at_seconds <= ups.shutdown_seconds + DEAD_SECONDS
    source: Source = "low_battery" if is_forced else _source(flags, state.source)
    since_seconds = None
    if source == "mains" and not flags & {"OVER", "CAL"}:
        since_seconds = now_seconds if state.mains_since_seconds is None else state.mains_since_seconds
    return UpsState(flags, now_seconds, True, source, since_seconds, forced_at_seconds)


def _unread(state: UpsState, now_seconds: float) -> UpsState:
    gap_seconds = min(now_seconds - state.looked_at_seconds, _LONGEST_GAP_SECONDS)
    silent_seconds = 0 if state.silent_seconds is None else state.silent_seconds + gap_seconds
    return replace(
        state,
        looked_at_seconds=now_seconds,
        is_fresh=False,
        source="low_battery"
        if state.source == "battery" and silent_seconds >= DEAD_SECONDS
        else state.source,
        mains_since_seconds=None,
        silent_seconds=silent_seconds,
    )


def _source(flags: frozenset[str], before: Source) -> Source:
    if "OB" not in flags:
        return "mains" if flags & {"OL", "BYPASS", "CAL"} and "OFF" not in flags else "unknown"
    # With less load the UPS may take LB back, but half a shutdown helps nobody.
    if "FSD" in flags or before == "low_battery":
        return "low_battery"
    if "CAL" in flags:  # a calibration ends at LB by design, so that only sheds load
        return "battery" if "LB" in flags or before == "battery" else "mains"
    return "low_battery" if "LB" in flags else "battery"


def remarks(state: UpsState) -> list[str]:
    """What an operator should know of a fresh status, and that changes nothing by itself."""
    flags = state.flags or frozenset()
    found = [text for flag, text in _REMARKS.items() if flag in flags]
    if state.source == "mains" and "LB" in flags:
        found.append("its battery is low, so another outage would shut the group down at once")
    if state.source != "low_battery" and "FSD" in flags:
        found.append("FSD is left over from an earlier shutdown. Restart upsd to clear it")
    return found


def at_least(held: Emergency | None, needed: Emergency, floors_budget_watts: float) -> Emergency:
    """The stricter of the two in each respect. An operator's emergency stays an operator's."""
    if held is None:
        return needed
    budget_watts = min(held.budget_watts, needed.budget_watts, key=lambda watts: watts or floors_budget_watts)
    stops_everything = held.stops_everything or needed.stops_everything
    return Emergency(budget_watts=budget_watts, cause=held.cause, stops_everything=stops_everything)
