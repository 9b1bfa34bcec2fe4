"""Figures drawn from a card's samples."""

import statistics
from collections.abc import Iterable
from typing import NamedTuple, Self

from qual.measurements import GpuMeasurements, Link, Sample
from qual.plan import LIMIT_TOLERANCE_WATTS


class Span(NamedTuple):
    """The power limits that a card had over some time."""

    lowest_watts: float
    highest_watts: float

    @classmethod
    def of(cls, limits_watts: Iterable[float | None]) -> Self | None:
        known = list(filter(None, limits_watts))
        return cls(min(known), max(known)) if known else None

    @property
    def is_steady(self) -> bool:
        return self.highest_watts - self.lowest_watts <= LIMIT_TOLERANCE_WATTS

    def __str__(self) -> str:
        return f"{self.lowest_watts:g}{'' if self.is_steady else f' to {self.highest_watts:g}'} W"


def limits_in(gpu: GpuMeasurements, *steps: str) -> Span | None:
    """In the later half of each of these loads, from which its rate is taken."""
    limits_watts = []
    for step in steps:
        samples = [sample for sample in gpu.samples if sample.step == step and sample.limit_watts]
        limits_watts += [sample.limit_watts for sample in samples[len(samples) // 2 :]]
    return Span.of(limits_watts)


def burn_samples(gpu: GpuMeasurements) -> list[Sample]:
    return [sample for sample in gpu.samples if sample.step in ("burn", "cpu_burn")]


def link_under_load(gpu: GpuMeasurements) -> Link | None:
    """The link that the burns saw most often: a card takes a moment to leave Gen1."""
    links = [(sample.link.generation, sample.link.width) for sample in burn_samples(gpu) if sample.link]
    if not links:
        return None
    generation, width = max(statistics.multimode(links))
    return Link(generation=generation, width=width)


def burn_power_watts(gpu: GpuMeasurements) -> float | None:
    draws = [sample.power_watts for sample in burn_samples(gpu) if sample.power_watts is not None]
    return statistics.median(draws) if draws else None


def max_temperature_celsius(gpu: GpuMeasurements) -> int | None:
    return max(
        (s.temperature_celsius for s in gpu.samples if s.temperature_celsius is not None), default=None
    )
