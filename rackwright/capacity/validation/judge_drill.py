"""Whether a drill was passed. No I/O."""

from collections.abc import Iterator

from rackwright.capacity.validation.evidence import Check, CutFigures, DrillFigures, SilenceFigures
from rackwright.capacity.validation.judge_step import check, judge_draw
from rackwright.capacity.validation.settings import Thresholds
from rackwright.words import listing


def judge_drill(drill: DrillFigures, limits: Thresholds) -> tuple[Check, ...]:
    silence = () if drill.cut and drill.cut.is_stuck else _silence(drill.silence, limits)
    return (*_cut(drill.cut, limits), *silence, _requests(drill))


def _cut(cut: CutFigures | None, limits: Thresholds) -> Iterator[Check]:
    if cut is None:
        seen = (
            "the cards were not seen to draw much above their floors: raise --users-per-node or --cut-percent"
        )
        yield check("drill", "cut", None, seen, "watts to take away")
        return
    yield _in_time(
        f"cut to {cut.budget_watts:,.0f} W confirmed", cut.confirmed_seconds, limits.max_cut_seconds
    )
    if cut.power:
        needed = f"at least {limits.min_cut_seen_percent:g}% of it"
        if cut.after_watts is None:
            yield check("drill", "cut seen in the draw", None, "no reading", needed)
        else:
            fall_watts, cut_watts = cut.before_watts - cut.after_watts, cut.before_watts - cut.allowed_watts
            holds = 100 * fall_watts >= limits.min_cut_seen_percent * cut_watts
            seen = f"it fell by {fall_watts:,.0f} W, and the cut took {cut_watts:,.0f} W"
            yield check("drill", "cut seen in the draw", holds, seen, needed)
        yield from judge_draw("drill", " under the cut", cut.power, limits)
    yield _in_time("recovery from the cut", cut.recovered_seconds, limits.max_recovery_seconds)


def _silence(silence: SilenceFigures | None, limits: Thresholds) -> Iterator[Check]:
    if silence is None:
        seen = "no card held a lease, even with one node resting: raise --users-per-node"
        yield check("drill", "silence", None, seen, "a lease to see out")
        return
    name, needed = "leases end in silence", f"all, within {limits.max_expiry_seconds:g} s"
    if silence.outlasting:
        yield check("drill", name, False, f"{listing(silence.outlasting)} stayed above its share", needed)
    elif silence.expired_seconds is None:
        yield check("drill", name, None, f"{listing(silence.unseen)} could not be read", needed)
    elif silence.expired_seconds > limits.max_expiry_seconds:
        yield check("drill", name, None, f"seen only after {silence.expired_seconds:.1f} s", needed)
    else:
        seen = f"{silence.leases} of {silence.leases} in {silence.expired_seconds:.1f} s"
        yield check(
            "drill", name, True, seen + f", got by {silence.provoked_by}" * bool(silence.provoked_by), needed
        )
    yield from judge_draw("drill", " in silence", silence.power, limits)
    name = "recovery from silence"
    needed = f"every node cleared, and a new lease, within {limits.max_recovery_seconds:g} s"
    if silence.lending_again_seconds is not None:
        yield check("drill", name, True, f"in {silence.lending_again_seconds:.1f} s", needed)
    elif silence.cleared_again:
        yield check("drill", name, None, "no card took a new lease", needed)
    else:
        yield check("drill", name, False, "a node is not cleared: see `rackwright status`", needed)


def _in_time(name: str, seconds: float | None, most_seconds: float) -> Check:
    holds = seconds is not None and seconds <= most_seconds
    seen = "not by every node" if seconds is None else f"in {seconds:.1f} s"
    return check("drill", name, holds, seen, f"within {most_seconds:g} s")


def _requests(drill: DrillFigures) -> Check:
    name, needed = "failed requests", "none, and tokens from each node through each fault"
    seen = f"{drill.failed:,} of {drill.requests:,}"
    if drill.failed:
        return check("drill", name, False, f"{seen} ({drill.failure})", needed)
    if any(each and not each.served for each in (drill.cut, drill.silence)):
        return check("drill", name, None, f"{seen}, but a node sent no token during a fault", needed)
    return check("drill", name, True, seen, needed)
