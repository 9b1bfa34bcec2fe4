"""The steps of one supply in `verify-wiring`, and the finding that they lead to. No I/O and no clock."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, NamedTuple

from rackwright.power.controller.steering import Probe
from rackwright.power.meters.correlation import Hold, meters_above, places_left, usable_meters
from rackwright.power.meters.model import Draw, SupplyId
from rackwright.power.meters.readings import Metered
from rackwright.site.model import Site
from rackwright.words import listing

_FEWEST_HOLDS, _MOST_HOLDS = 7, 21
_LEAST_STEP_WATTS = 60
_MOST_SMALL_STEPS = 3
_RESPONSE_SECONDS = 30  # a load on an idle card has to start CUDA first
_FIRST_RESPONSE_SECONDS = 2
_LEAST_READING_SECONDS = 3
# Holds differ in length, so that no periodic load keeps in step with them.
_EXTRA_SECONDS = (0, 1, 0, 2, 1)


@dataclass(frozen=True)
class Finding:
    verdict: Literal["confirmed", "miswired", "undecided"]
    message: str
    found_circuit: str | None = None


class _Moment(NamedTuple):
    at_seconds: float
    draw: Draw
    measured: Mapping[str, Metered]


def duration_seconds(site: Site) -> tuple[int, int]:
    """For one supply: on a quiet rack, and at the most."""
    hold_seconds = _lag_seconds(site) + max(_lag_seconds(site), _LEAST_READING_SECONDS) + 3
    return math.ceil(_FEWEST_HOLDS * hold_seconds), math.ceil(
        _MOST_HOLDS * (hold_seconds + _RESPONSE_SECONDS)
    )


def _lag_seconds(site: Site) -> float:
    return max((each.meter.lag_seconds for each in site.circuits.values() if each.meter), default=0) + 1


class Trial:
    """Keep `probe` in force, and `take` the readings once a second until there is a finding."""

    def __init__(self, site: Site, supply: SupplyId, now_seconds: float) -> None:
        self.site, self.supply = site, supply
        self._node = site.nodes[supply[0]]
        self._circuit = self._node.feeds[supply[1]]
        self._lag_seconds = _lag_seconds(site)
        self._holds: list[Hold] = []
        self._small_steps = 0
        self._settled_at_seconds: float | None = None
        self._begin_hold(now_seconds)

    @property
    def probe(self) -> Probe:
        gpus = tuple(self._node.profile.supplies[self.supply[1]].gpus)
        return Probe(gpus, "high" if len(self._holds) % 2 else "low")

    def take(self, measured: Mapping[str, Metered], draw: Draw, now_seconds: float) -> Finding | None:
        if self._settled_at_seconds is None:
            if not self._has_settled(draw.supplies[self.supply].model_watts, now_seconds):
                return None
            self._settled_at_seconds = now_seconds
        self._moments.append(_Moment(now_seconds, draw, measured))
        extra_seconds = _EXTRA_SECONDS[len(self._holds) % len(_EXTRA_SECONDS)]
        reading_seconds = max(self._lag_seconds, _LEAST_READING_SECONDS) + extra_seconds - 1
        if now_seconds - self._settled_at_seconds < self._lag_seconds + reading_seconds:
            return None
        self._holds.append(_hold(self._moments, self._lag_seconds))
        self._begin_hold(now_seconds)
        return self._judge()

    def _begin_hold(self, now_seconds: float) -> None:
        self._begun_at_seconds = now_seconds
        self._settled_at_seconds = None
        self._moments: list[_Moment] = []
        self._moved_watts = 0.0

    def _has_settled(self, watts: float, now_seconds: float) -> bool:
        waited_seconds = now_seconds - self._begun_at_seconds
        if not self._holds:
            return waited_seconds >= _FIRST_RESPONSE_SECONDS
        before_watts, self._moved_watts = self._moved_watts, self._step_watts(watts, len(self._holds))
        has_stopped = _LEAST_STEP_WATTS <= self._moved_watts <= 1.1 * before_watts
        return has_stopped or waited_seconds >= _RESPONSE_SECONDS

    def _step_watts(self, watts: float, hold: int) -> float:
        """From the hold before, in the direction that was asked for."""
        return (watts - self._holds[hold - 1].supplies_watts[self.supply]) * (1 if hold % 2 else -1)

    def _judge(self) -> Finding | None:
        holds, meters = self._holds, usable_meters(self._holds)
        if not meters:
            return Finding("undecided", "no meter gave fresh readings throughout. See `rackwright status`.")
        if len(holds) > 1:
            step_watts = self._step_watts(holds[-1].supplies_watts[self.supply], len(holds) - 1)
            self._small_steps += step_watts < _LEAST_STEP_WATTS
        if self._small_steps >= _MOST_SMALL_STEPS:
            return Finding(
                "undecided",
                f"its draw moved by less than {_LEAST_STEP_WATTS} W. Cards that hold an idle model get no "
                "load from this: give it work, or stop it. Otherwise their share is too near their floor, or "
                "the load failed: see `journalctl -u rackwright-agent` on the node.",
            )
        if len(holds) < _FEWEST_HOLDS:
            return None
        places = places_left(self.site, self.supply, holds)
        if len(places) == 1:
            return self._finding(places.pop(), meters)
        if len(holds) < _MOST_HOLDS:
            return None
        return Finding(
            "undecided",
            f"the meters fit {'more than one' if places else 'no'} circuit. Try again when the rack's load "
            "is steadier and this node is idle, and check that each meter's lag_seconds is long enough.",
        )

    def _finding(self, place: frozenset[str], meters: Sequence[str]) -> Finding:
        site, circuit = self.site, self._circuit
        declared = meters_above(site, circuit, meters)
        alike = [name for name in site.circuits if meters_above(site, name, meters) == place]
        # Only a meter that moves is evidence. One that stays still may be slow, or stuck.
        if place - declared:
            found = min(alike, key=lambda name: len(site.path_to_source(name)))
            below = [name for name in alike if name != found]
            also = f" (or on {listing(below)} below it, which no meter tells apart)" if below else ""
            return Finding("miswired", f"it is on {found}{also}, not on {circuit}.", found)
        if circuit not in meters:
            return Finding("undecided", f"{circuit} has no meter with fresh readings, and no other shows it.")
        if place == declared:
            return Finding("confirmed", f"it is on {circuit}, as the inventory says.", circuit)
        return Finding(
            "undecided",
            f"the meter of {circuit} did not follow it. It is on a circuit with no meter, or that meter is "
            "stuck, or slower than its lag_seconds. Trace the cable.",
        )


def _hold(moments: Sequence[_Moment], lag_seconds: float) -> Hold:
    """The meters once their lag has passed, against the model half a lag earlier."""
    first_seconds, last_seconds = moments[0].at_seconds, moments[-1].at_seconds
    late = [each.measured for each in moments if each.at_seconds >= first_seconds + lag_seconds]
    draws = [
        each.draw
        for each in moments
        if first_seconds + lag_seconds / 2 <= each.at_seconds <= last_seconds - lag_seconds / 2
    ] or [moments[-1].draw]
    read = {name: [each[name] for each in late if name in each] for name in draws[0].circuits}
    read = {name: values for name, values in read.items() if 2 * len(values) > len(late)}
    return Hold(
        {each: fmean(draw.supplies[each].model_watts for draw in draws) for each in draws[0].supplies},
        {
            name: fmean(each.watts for each in values)
            - fmean(draw.circuits[name].model_watts for draw in draws)
            for name, values in read.items()
        },
        {name: min(each.resolution_watts for each in values) for name, values in read.items()},
    )
