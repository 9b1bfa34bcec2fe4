"""Each service's demand from now on: its curve or forecast, raised where the present load is above that."""

import math
from collections.abc import Callable
from datetime import UTC, datetime

from qual.errors import InputError, UnavailableError
from rackwright.schedule.file.contents import ScheduleFile
from rackwright.schedule.forecast.demand import Forecaster, History
from rackwright.schedule.live.grid import Grid
from rackwright.site.model import Site

_LEARN_SECONDS = 3600
_LOOK_SECONDS = 10
_SURGE_SECONDS = 600  # for which a raise is kept after the load has fallen


class Demands:
    def __init__(
        self, schedule: ScheduleFile, site: Site, history: History, say: Callable[[str, str], None]
    ) -> None:
        """`say` takes a topic and a line."""
        self._schedule, self._history, self._say = schedule, history, say
        self._forecasters = {each.name: Forecaster(schedule, each, site) for each in schedule.services}
        self._learnt_at_seconds = self._looked_at_seconds = -math.inf
        # By service and GPUs: when its load last needed so many.
        self._needed_at_seconds: dict[str, dict[int, float]] = {name: {} for name in self._forecasters}

    def at(self, grid: Grid) -> dict[str, tuple[int, ...]]:
        now = datetime.fromtimestamp(grid.now, UTC)
        if abs(now.timestamp() - self._looked_at_seconds) >= _LOOK_SECONDS:
            self._look(now)
        curves = {}
        for entry in self._schedule.services:
            if isinstance(entry.demand, tuple):
                curve = grid.from_now(entry.demand)
            else:
                forecast = self._forecasters[entry.name].forecast(
                    datetime.fromtimestamp(round(grid.began_at), UTC)
                )
                curve = forecast.gpus
                self._say(f"forecast {entry.name}", forecast.note)
            curves[entry.name] = self._raised(entry.name, curve, max(entry.warm_up_steps or 0, 1), now)
        return curves

    def _look(self, now: datetime) -> None:
        self._looked_at_seconds = seconds = now.timestamp()
        try:
            for name, forecaster in self._forecasters.items():
                if gpus := forecaster.present_gpus(self._history, now):
                    self._needed_at_seconds[name][gpus] = seconds
            if abs(seconds - self._learnt_at_seconds) >= _LEARN_SECONDS:
                for entry in self._schedule.services:
                    if not isinstance(entry.demand, tuple):
                        self._forecasters[entry.name].learn(self._history, now)
                self._learnt_at_seconds = seconds
        except (UnavailableError, InputError) as error:
            self._say("load", f"Demand above the plan goes unseen, and forecasts are not renewed. {error}")
        else:
            self._say("load", "")

    def _raised(
        self, name: str, curve: tuple[int, ...], warm_up_steps: int, now: datetime
    ) -> tuple[int, ...]:
        needs = self._needed_at_seconds[name].items()
        gpus = max(
            (gpus for gpus, at_seconds in needs if now.timestamp() - at_seconds < _SURGE_SECONDS), default=0
        )
        text = f"The load of {name} needs {gpus} GPUs, more than was planned for."
        self._say(f"surge {name}", text if gpus > curve[0] else "")
        # Past the warm-up, or a replica would come too late to be worth waking.
        steps = warm_up_steps + math.ceil(_SURGE_SECONDS / 60 / self._schedule.step_minutes)
        return tuple(max(each, gpus) if step < steps else each for step, each in enumerate(curve))
