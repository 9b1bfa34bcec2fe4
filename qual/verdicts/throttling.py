"""Whether a card had to slow down to protect itself."""

from collections.abc import Iterator

from qual import plan
from qual.measurements import GpuMeasurements, SweepPoint
from qual.report import Finding, Verdict, finding
from qual.verdicts import readings

# For a slowdown that only the card's counters saw, summed over the run.
FAIL_FROM_SECONDS = 1.0

_COOL_IT = "Check its fans, the airflow and the room's temperature, and leave space between the cards."
_POWER_IT = "Check its power cables and the supply that feeds it."
_HARDWARE_SLOWDOWN = 0x08
# The power cap (0x4) is how a healthy card runs under this load, so it is not here.
_CAUSES = {
    0x20: ("software thermal slowdown", _COOL_IT),
    0x40: ("hardware thermal slowdown", _COOL_IT),
    0x80: ("the power brake", _POWER_IT),
    _HARDWARE_SLOWDOWN: ("hardware slowdown", f"{_POWER_IT} {_COOL_IT}"),
}


def _describe(bit: int, seconds: float) -> str:
    return _CAUSES[bit][0] + (f" for {seconds:,.{1 if seconds >= 1 else 6}f} s" if seconds else "")


def slowed_down(point: SweepPoint) -> int:
    """The bits that spoil a point of the sweep. Hardware slowdown alone can come of the change of limit."""
    return (point.reasons or 0) & sum(_CAUSES) & ~_HARDWARE_SLOWDOWN


def _is_above_the_runs_limit(point: SweepPoint, gpu: GpuMeasurements) -> bool:
    return point.asked_watts > (plan.run_limit_watts(gpu) or point.asked_watts) + plan.LIMIT_TOLERANCE_WATTS


def _masks(gpu: GpuMeasurements) -> list[int]:
    """The load steps change the clocks on purpose, so there a hardware slowdown counts only if it lasts."""
    masks = [(sample.step == "steps", sample.reasons) for sample in gpu.samples if sample.reasons is not None]
    in_steps = [bool(mask & _HARDWARE_SLOWDOWN) for stepping, mask in masks if stepping]
    excused = 0 if 2 * sum(in_steps) > len(in_steps) else _HARDWARE_SLOWDOWN
    return [mask & ~excused if stepping else mask for stepping, mask in masks]


def _judge_higher_limit(gpu: GpuMeasurements) -> Iterator[Finding]:
    for point in gpu.sweep:
        if _is_above_the_runs_limit(point, gpu) and (
            bits := [bit for bit in _CAUSES if slowed_down(point) & bit]
        ):
            message = (
                f"throttled by {_CAUSES[bits[0]][0]} at {point.asked_watts:g} W, the limit that it had before"
            )
            action = f"Keep it at {gpu.limit_watts:g} W. {_CAUSES[bits[0]][1]}"
            yield finding(Verdict.WARN, "throttling", gpu, message, action)


def judge_throttling(gpu: GpuMeasurements) -> Iterator[Finding]:
    yield from _judge_higher_limit(gpu)
    masks = _masks(gpu)
    swept = [slowed_down(point) for point in gpu.sweep if not _is_above_the_runs_limit(point, gpu)]
    samples = {bit: sum(bool(mask & bit) for mask in masks + swept) for bit in _CAUSES}
    seconds = {bit: sum(load.slowdown_seconds.get(bit, 0) for load in gpu.all_loads) for bit in _CAUSES}
    if causes := [bit for bit in _CAUSES if samples[bit] or seconds[bit]]:
        message = f"throttled by {' and '.join(_describe(bit, seconds[bit]) for bit in causes)}"
        if (hottest := readings.max_temperature_celsius(gpu)) is not None:
            message += f", and reached {hottest} C"
        action = _CAUSES[causes[0]][1]
        # A mere change of clocks can show as hardware slowdown, once.
        polled = any(samples[bit] > (1 if bit == _HARDWARE_SLOWDOWN else 0) for bit in causes)
        if polled or max(seconds.values()) >= FAIL_FROM_SECONDS:
            yield finding(Verdict.FAIL, "throttling", gpu, message, action)
        else:
            action = f"Run again. If it repeats: {action}"
            yield finding(Verdict.WARN, "throttling", gpu, f"briefly {message}", action)
    # The counters cover only some causes, so their zeros do not stand in for the reasons.
    if "burn" in gpu.loads and gpu.samples and not masks:
        message = "its clock event reasons could not be read, so throttling would go unseen"
        yield finding(Verdict.WARN, "throttling", gpu, message, "Watch its temperature under load.")
