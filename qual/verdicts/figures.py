"""A card's rates, each with what another must share to be compared with it."""

from collections.abc import Mapping
from typing import NamedTuple

from qual import plan
from qual.measurements import GpuMeasurements, Measurements
from qual.verdicts import bounds
from qual.verdicts.metrics import GEMM_METRICS, HOST_METRICS, METRICS

_BEYOND_ANY_CARD = 1e6  # in TFLOPS or GB/s


class Figure(NamedTuple):
    kind: str
    value: float
    power_share: float


def values_of(gpu: GpuMeasurements) -> dict[str, float]:
    values: dict[str, float | None] = {step: load.tflops for step, load in gpu.loads.items()}
    values.update((path, copy.gb_per_second) for path, copy in gpu.copies.items())
    return {metric: value for metric in METRICS if (value := values.get(metric))}


def _miscounted(gpu: GpuMeasurements) -> set[str]:
    loads: set[str] = {step for step, load in gpu.loads.items() if not load.counts_add_up}
    return loads | {path for path, copy in gpu.copies.items() if not copy.counts_add_up}


def _conditions(metric: str, seen: Measurements, link: str | None) -> list[str]:
    settings = seen.settings
    if metric in GEMM_METRICS:
        # A card slows as it warms, so a burn is only like another of its level.
        return [f"size {settings.gemm_size}", *([] if metric == "gemm" else [f"level {settings.level}"])]
    host = [link or "link unknown", _processor(seen)] if metric in HOST_METRICS else []
    return [f"{settings.buffer_mib} MiB", *host]


def _processor(seen: Measurements) -> str:
    """Host copies depend on the host, so one that cannot be described is like no other."""
    cpu = seen.host and seen.host.cpu
    return f"{cpu.cores} cores of {cpu.model}" if cpu and cpu.model else f"in {seen.node}"


def kind_prefix(gpu: GpuMeasurements) -> str:
    return f"{gpu.pci_id or gpu.name}{' (simulated)' if gpu.simulated else ''}: "


def conditions_of(kind: str) -> str:
    return kind.partition(", ")[2]


def figures_of(
    gpu: GpuMeasurements, seen: Measurements, link: str | None, limits_watts: Mapping[str, float | None]
) -> dict[str, Figure]:
    """By metric, without those of a busy card and those that cannot be true. Needs no samples."""
    if plan.other_users(gpu):
        return {}
    miscounted = _miscounted(gpu)
    return {
        metric: Figure(
            kind_prefix(gpu) + ", ".join([metric, *_conditions(metric, seen, link)]),
            value,
            bounds.power_share(gpu, metric, limits_watts.get(metric)),
        )
        for metric, value in values_of(gpu).items()
        if metric not in miscounted and 0 < value <= (bounds.ceiling(gpu, metric) or _BEYOND_ANY_CARD)
    }
