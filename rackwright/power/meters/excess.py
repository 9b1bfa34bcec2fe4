"""One meter against the model over time: by how much to tighten its circuit. No I/O and no clock."""

import math
import statistics
from collections import deque
from typing import NamedTuple

from rackwright.power.meters.model import Load
from rackwright.site.devices import Meter

# Agents and devices are each read once a second, and not in step.
_SKEW_SECONDS = 2
# A longer break in the readings, and the evidence starts again from nothing.
_GAP_SECONDS = 10


class _Sample(NamedTuple):
    """The meter's watts, less four figures of the model."""

    at_seconds: float
    sure_watts: float  # less the highest within the lag, so that a load which just fell explains it
    likely_watts: float
    possible_watts: float  # less only what was reported: a silent node must not hide an excess
    beyond_cards_watts: float  # less the lowest that the cards alone drew within the lag


class Excess:
    """A tightening is no part of the model, so it cannot feed on itself."""

    def __init__(self, meter: Meter, limit_watts: float) -> None:
        self.meter, self._limit_watts = meter, limit_watts
        self.tolerance_watts = limit_watts * meter.tolerance_percent / 100
        self._step_watts = math.ceil(self.tolerance_watts / 20) * 10
        self._models: deque[tuple[float, Load]] = deque()
        self._samples: deque[_Sample] = deque()
        self._peaks: deque[tuple[float, float]] = deque()  # falling, so the first is the calm time's highest
        self._read_since_seconds = self._trusted_since_seconds = math.inf
        self._is_judged = False
        self.reads_too_little = False

    def take(self, measured_watts: float | None, load: Load, now_seconds: float) -> None:
        """Once a second, with None while the meter is stale."""
        self._models.append((now_seconds, load))
        while self._models[0][0] < now_seconds - self.meter.lag_seconds - _SKEW_SECONDS:
            self._models.popleft()
        self._is_judged = self.reads_too_little = False
        if measured_watts is None:
            return
        samples = self._samples
        if not samples or now_seconds - samples[-1].at_seconds > _GAP_SECONDS:
            self._read_since_seconds = self._trusted_since_seconds = now_seconds
            samples.clear()
        samples.append(
            _Sample(
                now_seconds,
                measured_watts - max(each.model_watts for _, each in self._models),
                measured_watts - load.model_watts,
                measured_watts - load.reported_watts,
                measured_watts - min(each.cards_watts for _, each in self._models),
            )
        )
        while samples[0].at_seconds < now_seconds - self.meter.persist_seconds:
            samples.popleft()
        self._is_judged = now_seconds - self._read_since_seconds >= self.meter.persist_seconds
        if self._is_judged:
            self._note_level(now_seconds)

    def wanted_watts(self, held_watts: float, below_watts: float) -> float:
        """`below_watts`: the tightening of the circuits below, which this one carries already."""
        if not self._is_judged:
            return held_watts
        samples = self._samples
        # Two thirds of the readings show at least this much.
        sure_watts = sorted(each.sure_watts for each in samples)[len(samples) // 3] - below_watts
        if sure_watts > max(self.tolerance_watts, held_watts + self._step_watts / 2):
            likely_watts = statistics.median(each.likely_watts for each in samples) - below_watts
            return self._in_steps(max(likely_watts, sure_watts))
        if samples[-1].at_seconds - self._trusted_since_seconds < self.meter.calm_seconds:
            return held_watts
        peak_watts = self._peaks[0][1] - below_watts
        if peak_watts <= self.tolerance_watts:
            return 0
        lower_watts = self._in_steps(peak_watts)
        return lower_watts if lower_watts <= held_watts - 2 * self._step_watts else held_watts

    def _note_level(self, now_seconds: float) -> None:
        beyond_cards_watts = statistics.median(each.beyond_cards_watts for each in self._samples)
        self.reads_too_little = beyond_cards_watts < -self.tolerance_watts
        if self.reads_too_little:  # a meter that is stuck at zero shows no calm
            self._trusted_since_seconds = now_seconds
        level_watts, peaks = statistics.median(each.possible_watts for each in self._samples), self._peaks
        while peaks and peaks[-1][1] <= level_watts:
            peaks.pop()
        peaks.append((now_seconds, level_watts))
        while peaks[0][0] < now_seconds - self.meter.calm_seconds:
            peaks.popleft()

    def _in_steps(self, watts: float) -> float:
        return min(math.ceil(watts / self._step_watts) * self._step_watts, math.ceil(self._limit_watts))
