"""What the power sweep shows: whether limits work, and what the card's limit costs."""

from collections.abc import Iterator

from qual import plan
from qual.measurements import GpuMeasurements, Measurements, SweepPoint
from qual.report import Finding, LimitCost, Verdict, finding, names
from qual.settings import RunSettings
from qual.verdicts.conditions import IGNORED_LIMIT_CURE, MAX_DRAW_SHARE_OF_LIMIT
from qual.verdicts.throttling import slowed_down

# A healthy card may not get all the way down to its lowest limit, as its memory's clock stays up.
MIN_SHARE_OF_ASKED_DROP = 0.5


def _curve(gpu: GpuMeasurements) -> dict[float, float]:
    """TFLOPS by limit."""
    points = [point for point in gpu.sweep if point.load == "compute" and not slowed_down(point)]
    return {point.limit_watts: point.rate for point in points if point.limit_watts and point.rate}


def limit_cost(gpu: GpuMeasurements, settings: RunSettings) -> LimitCost | None:
    """Against the limit that the card shipped with, or a higher one that it had."""
    curve, limit = _curve(gpu), plan.service_limit_watts(settings, gpu)
    if limit not in curve:
        return None
    against = max(limit, gpu.default_limit_watts or 0, gpu.limit_before_watts or 0)
    if against in curve:
        rate_against = curve[against]
    elif len(curve) > 1:
        # Each further watt buys less than the one before, so the last slope gives a bound.
        lower, top = sorted(curve)[-2:]
        rate_against = curve[top] + (against - top) * max(0, curve[top] - curve[lower]) / (top - lower)
    else:
        return None
    share = max(0, 1 - curve[limit] / rate_against)
    return LimitCost(limit_watts=limit, against_watts=against, share=share, measured=against in curve)


def _draw_ignores_limit(point: SweepPoint, full_watts: float) -> bool:
    draw, limit = point.power_watts, point.limit_watts
    if draw is None or limit is None or draw <= limit * MAX_DRAW_SHARE_OF_LIMIT:
        return False
    return full_watts - draw < MIN_SHARE_OF_ASKED_DROP * (full_watts - limit)


def _judge_card(gpu: GpuMeasurements) -> Iterator[Finding]:
    """One finding, from the lowest limit that shows the fault."""
    compute = sorted((p for p in gpu.sweep if p.load == "compute"), key=lambda point: point.asked_watts)
    full_watts = max((point.power_watts or 0 for point in compute), default=0)
    for point in compute:
        asked = f"a limit of {point.asked_watts:g} W"
        if (
            point.limit_watts is not None
            and point.limit_watts > point.asked_watts + plan.LIMIT_TOLERANCE_WATTS
        ):
            message = f"{asked} was accepted in the sweep but reads back {point.limit_watts:g} W"
        elif _draw_ignores_limit(point, full_watts):
            message = (
                f"it drew {point.power_watts:.0f} W in the sweep under {asked}, which therefore has no effect"
            )
        else:
            continue
        yield finding(Verdict.FAIL, "limit", gpu, message, IGNORED_LIMIT_CURE)
        return
    if unmeasured := [p for p in gpu.sweep if None in (p.limit_watts, p.rate) and not p.limit_moved]:
        message = (
            f"the sweep has no result at {unmeasured[0].asked_watts:g} W, as the limit or rate cannot be read"
        )
        yield finding(Verdict.WARN, "sweep", gpu, message, "Check the driver's version, and run again.")


def judge(seen: Measurements) -> Iterator[Finding]:
    if obstacle := seen.sweep_obstacle:
        message = f"the power sweep did not finish, so limits are not proven to work: {obstacle.cause}"
        action = (
            obstacle.cure if "--observe" in obstacle.cure else f"{obstacle.cure} --observe skips the sweep."
        )
        yield finding(Verdict.WARN, "sweep", None, message, action)
    for gpu in seen.gpus:
        yield from _judge_card(gpu)


def not_judged(seen: Measurements) -> Iterator[str]:
    tested = [gpu for gpu in seen.gpus if gpu.memory]
    gap = "the power curve, and whether a lower limit takes effect"
    if tested and seen.settings.observe:
        yield f"{gap.capitalize()}, as --observe changes no limit."
    elif not seen.sweep_obstacle and (
        cards := [gpu for gpu in tested if len({point.asked_watts for point in gpu.sweep}) < 2]
    ):
        yield f"{names(cards)}: {gap}, as the card is shared, is at its lowest limit, or has no limit to set."
