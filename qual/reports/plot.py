"""The node page's charts, with a line for each card."""

from collections.abc import Callable

from qual.measurements import GpuMeasurements, Measurements, Sample, SweepLoad
from qual.reports import axis
from qual.reports.chart import BOTTOM, LEFT, RIGHT, TOP, Chart, Points, Trace, staggered_marks

_READINGS = {
    "temperature_celsius": "Temperature in the burns, °C",
    "sm_clock_mhz": "SM clock in the burns, MHz",
    "power_watts": "Draw in the burns, W",
}
_SWEEP_PLOTS: tuple[tuple[SweepLoad, str, str], ...] = (
    ("compute", "rate", "GEMM rate, TFLOPS"),
    ("compute", "power_watts", "Draw under GEMM, W"),
    ("memory", "rate", "Memory bandwidth, GB/s"),
    ("memory", "power_watts", "Draw under copies, W"),
)


def _trace(gpu: int, points: Points, marks: Points) -> Trace:
    return Trace(gpu, f"GPU {gpu}", [points], marks)


def _placed(points: Points, x: axis.Axis, y: axis.Axis) -> Points:
    return [(x.at(across), y.at(up)) for across, up in points]


def _over_time(title: str, series: dict[int, Points], cpu_from_seconds: float | None) -> Chart:
    last_seconds = max(1.0, *(seconds for points in series.values() for seconds, _ in points))
    unit, per_unit = ("Minutes", 60) if last_seconds > 600 else ("Seconds", 1)
    x = axis.Axis(0, last_seconds / per_unit, LEFT, RIGHT)
    y = axis.from_zero([value for points in series.values() for _, value in points], BOTTOM, TOP)
    lines = []
    for place, (gpu, points) in enumerate(series.items()):
        placed = _placed([(seconds / per_unit, value) for seconds, value in points], x, y)
        lines.append(_trace(gpu, placed, staggered_marks(placed, place, len(series))))
    shaded = (x.at(cpu_from_seconds / per_unit), "CPU loaded") if cpu_from_seconds is not None else None
    return Chart(title, unit, "", x, y, lines, shaded=shaded)


def _series(seen: Measurements, reading: str, when: Callable[[Sample], float | None]) -> dict[int, Points]:
    series = {
        gpu.index: [
            (seconds, value)
            for sample in gpu.samples
            if (seconds := when(sample)) is not None and (value := getattr(sample, reading)) is not None
        ]
        for gpu in seen.gpus
    }
    return {gpu: points for gpu, points in series.items() if points}


def burn_plots(seen: Measurements) -> list[Chart]:
    """Both burns on one time axis. A reading that no card gave gets no plot."""
    samples = [sample for gpu in seen.gpus for sample in gpu.samples]
    starts = {"burn": 0.0, "cpu_burn": max((s.seconds for s in samples if s.step == "burn"), default=0)}
    cpu_from_seconds = starts["cpu_burn"] if any(s.step == "cpu_burn" for s in samples) else None
    return [
        _over_time(title, series, cpu_from_seconds)
        for reading, title in _READINGS.items()
        if (
            series := _series(
                seen, reading, lambda s: starts[s.step] + s.seconds if s.step in starts else None
            )
        )
    ]


def step_plots(seen: Measurements) -> list[Chart]:
    series = _series(seen, "power_watts", lambda sample: sample.seconds if sample.step == "steps" else None)
    return [_over_time("Draw in the load steps, W", series, None)] if series else []


def _curve(gpu: GpuMeasurements, load: SweepLoad, reading: str) -> Points:
    return sorted(
        (point.limit_watts or point.asked_watts, value)
        for point in gpu.sweep
        if point.load == load and (value := getattr(point, reading)) is not None
    )


def sweep_plots(seen: Measurements) -> list[Chart]:
    plots = []
    for load, reading, title in _SWEEP_PLOTS:
        if curves := {gpu.index: curve for gpu in seen.gpus if (curve := _curve(gpu, load, reading))}:
            limits = [watts for curve in curves.values() for watts, _ in curve]
            values = [value for curve in curves.values() for _, value in curve]
            is_draw = reading == "power_watts"
            x = axis.around(limits, LEFT, RIGHT)
            y = axis.from_zero(values + (limits if is_draw else []), BOTTOM, TOP)
            placed = {gpu: _placed(curve, x, y) for gpu, curve in curves.items()}
            lines = [_trace(gpu, points, points) for gpu, points in placed.items()]
            limit_line = _placed([(x.low, x.low), (max(limits), max(limits))], x, y) if is_draw else None
            plots.append(Chart(title, "Power limit, W", "", x, y, lines, guide=limit_line))
    return plots
