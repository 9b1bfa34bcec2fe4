"""The power sweep: both loads at each limit, on all cards together."""

import contextlib
import itertools

from qual import plan
from qual.measurements import Measurements, SweepLoad, SweepPoint
from qual.run.crew import Crew
from qual.run.limits import LimitError, Limits

_BOTH: tuple[SweepLoad, ...] = ("compute", "memory")
_SET_UP_SECONDS = 10


class Sweep:
    def __init__(self, seen: Measurements, crew: Crew, limits: Limits) -> None:
        self._seen, self._settings, self._crew, self._limits = seen, seen.settings, crew, limits

    def run(self) -> None:
        cards = self._crew.cards
        planned = {gpu.index: plan.sweep_limits_watts(self._settings, gpu) for gpu in cards}
        held_watts = {
            gpu.index: watts
            for gpu in cards
            if planned[gpu.index] and (watts := gpu.limit_wanted_watts or gpu.limit_before_watts)
        }
        try:
            self._try_earlier_limits(held_watts)
            for row in itertools.zip_longest(*planned.values()):
                self._measure(
                    {index: watts for index, watts in zip(planned, row, strict=True) if watts}, _BOTH
                )
        except LimitError as error:
            self._seen.sweep_obstacle = error.problem.at("sweep")
        with contextlib.suppress(LimitError):  # as above; the run's end restores them in any case
            self._limits.change(held_watts)

    def _try_earlier_limits(self, held_watts: dict[int, float]) -> None:
        """One card at a time, so that the node draws less than in the burn."""
        if self._seen.limits_held_by_agent:
            return
        for gpu in self._crew.cards:
            if gpu.index in held_watts and (watts := plan.earlier_limit_to_try_watts(self._settings, gpu)):
                self._measure({gpu.index: watts}, ("compute",))
                self._limits.change({gpu.index: held_watts[gpu.index]})

    def _measure(self, asked_watts: dict[int, float], loads: tuple[SweepLoad, ...]) -> None:
        crew, seconds = self._crew, self._settings.sweep_seconds
        read_back_watts = self._limits.change(asked_watts)
        obeying, points = set(), []
        for index, watts in read_back_watts.items():
            if watts is not None and watts <= asked_watts[index] + plan.LIMIT_TOLERANCE_WATTS:
                obeying.add(index)
            else:
                points.append(
                    (index, SweepPoint(load="compute", asked_watts=asked_watts[index], limit_watts=watts))
                )
        for load in loads:
            cards = [gpu for gpu in crew.cards if gpu.index in obeying]
            for gpu in cards:
                crew.ask(gpu, "sweep_point", load, asked_watts[gpu.index], self._settings)
            points += [(gpu.index, point) for gpu, point in crew.answers(cards, seconds + _SET_UP_SECONDS)]
        self._limits.confirm()  # points are kept only if their limits held throughout
        for index, point in points:
            gpu = self._seen.gpus[index]
            point.limit_moved &= self._seen.agent_installed
            if point.limit_moved:  # its rate and draw belong to no one limit
                point.rate = point.power_watts = None
            gpu.sweep.append(point)
            if point.products:
                gpu.unfinished_load = None
