"""A model's demand in GPUs, from the requests that Prometheus has seen on its replicas."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from qual.errors import InputError
from qual.words import counted
from rackwright.schedule.file.contents import ScheduleFile, ServiceEntry
from rackwright.schedule.fleet.controller import Samples
from rackwright.schedule.fleet.models import declared_slots, replica_sizes
from rackwright.schedule.forecast.curve import highest_loads
from rackwright.schedule.forecast.settings import ForecastSettings
from rackwright.site.model import Site
from rackwright.words import listing

DEFAULT_REQUESTS_PER_REPLICA = 16
_MOST_SAMPLES = 10_000  # Prometheus gives 11,000 at most
_SAMPLE_SECONDS = 300
_PRESENT_SECONDS = 60
_GAUGES = (
    ("vllm:num_requests_running", "llamacpp:requests_processing"),
    ("vllm:num_requests_waiting", "llamacpp:requests_deferred"),
)

History = Callable[[str, float, float, float], Samples]


def load_query(model: str, seconds: int) -> str:
    """Its running and waiting requests, as a mean over so long."""
    window = f"{{model={json.dumps(model)}}}[{seconds}s]"
    return " + ".join(
        f"sum({' or '.join(f'avg_over_time({each}{window})' for each in pair)})" for pair in _GAUGES
    )


@dataclass(frozen=True)
class Forecast:
    gpus: tuple[int, ...]
    note: str


class Forecaster:
    """For one service. One with a curve of its own uses only `present_gpus`."""

    def __init__(self, schedule: ScheduleFile, entry: ServiceEntry, site: Site) -> None:
        replicas = [each for own in declared_slots(site, [entry.name]).values() for each in own]
        if not replicas:
            raise InputError(
                f"{schedule.place_of(entry.name)}: service {entry.name}: the inventory has no such model. "
                f"Name it after one in serving_models: {listing(replica_sizes(site)) or 'none'}."
            )
        self._schedule, self._name = schedule, entry.name
        given = entry.demand
        self._settings = given if isinstance(given, ForecastSettings) else ForecastSettings(margin_percent=0)
        concurrency = min(each.model.concurrency or DEFAULT_REQUESTS_PER_REPLICA for each in replicas)
        self._requests_per_replica = self._settings.requests_per_replica or concurrency
        self._size, self._all_gpus = len(replicas[0].gpus), sum(len(each.gpus) for each in replicas)
        self._sample_seconds = max(
            _SAMPLE_SECONDS, math.ceil(self._settings.history_days * 86_400 / _MOST_SAMPLES)
        )
        self._samples: Samples = []
        self._made: tuple[datetime, Forecast] | None = None

    def learn(self, history: History, now: datetime) -> None:
        seconds = self._sample_seconds
        end = now.timestamp() // seconds * seconds  # the same samples each time
        start = end - self._settings.history_days * 86_400 // seconds * seconds
        self._samples = history(load_query(self._name, seconds), start, end, seconds)
        self._made = None

    def forecast(self, now: datetime) -> Forecast:
        """A step with no history gets every replica."""
        if self._made is None or self._made[0] != now:  # `schedule run` asks in every round of a step
            self._made = now, self._from(now)
        return self._made[1]

    def _from(self, now: datetime) -> Forecast:
        settings, schedule = self._settings, self._schedule
        local, step = now.astimezone(ZoneInfo(settings.timezone)), timedelta(minutes=schedule.step_minutes)
        loads = highest_loads(self._samples, self._sample_seconds, local, step, schedule.steps)
        least_gpus = settings.min_replicas * self._size
        days = (self._samples[-1][0] - self._samples[0][0]) / 86_400 if self._samples else 0
        note = (
            f"{self._name} is forecast from {days:.0f} days of history, with a margin of "
            f"{settings.margin_percent:g}%, at {self._requests_per_replica:g} requests for each replica."
        )
        if unknown := loads.count(None):
            note += f" With no history for {counted(unknown, 'step')}, it keeps all its replicas then."
        return Forecast(
            tuple(self._all_gpus if each is None else max(self._gpus(each), least_gpus) for each in loads),
            note,
        )

    def present_gpus(self, history: History, now: datetime) -> int | None:
        """For the last minute's load. None if that is not known."""
        samples = history(load_query(self._name, _PRESENT_SECONDS), now.timestamp(), now.timestamp(), 1)
        return min(self._gpus(samples[-1][1]), self._all_gpus) if samples else None

    def _gpus(self, requests: float) -> int:
        with_margin = requests * (1 + self._settings.margin_percent / 100)
        return self._size * math.ceil(round(with_margin / self._requests_per_replica, 6))
