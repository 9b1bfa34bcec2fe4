"""One point of the power sweep: a load's rate, and what the card draws once it has settled."""

import functools
import operator
import statistics
from collections.abc import Callable

from qual.checks import telemetry
from qual.hardware.nvml import Gpu
from qual.measurements import Load, Sample, SweepLoad, SweepPoint


def _typical(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None


def measure_point(
    gpu: Gpu, load: SweepLoad, asked_watts: float, seconds: float, work: Callable[[], Load | float | None]
) -> SweepPoint:
    samples: list[Sample] = []
    with telemetry.sampling(gpu, "gemm", seconds, samples.append, draw_watts=gpu.instant_draw_watts):
        result = work()
    # The first half is for the clocks to settle, and the card is idle again after `seconds`.
    settled = [sample for sample in samples if seconds / 2 <= sample.seconds <= seconds] or samples[:1]
    clock_mhz = _typical([sample.sm_clock_mhz for sample in settled])
    masks = [sample.reasons for sample in settled if sample.reasons is not None]
    limit_watts = max((sample.limit_watts for sample in samples if sample.limit_watts), default=None)
    return SweepPoint(
        load=load,
        asked_watts=asked_watts,
        limit_watts=limit_watts,
        limit_moved=any(sample.limit_watts not in (None, limit_watts) for sample in settled),
        rate=result.tflops if isinstance(result, Load) else result,
        power_watts=_typical([sample.power_watts for sample in settled]),
        sm_clock_mhz=None if clock_mhz is None else round(clock_mhz),
        reasons=functools.reduce(operator.or_, masks) if masks else None,
        products=result if isinstance(result, Load) else None,
    )
