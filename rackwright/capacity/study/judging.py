"""The goals, applied to what was measured. Pure, so a stored report can be judged again."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from rackwright.capacity.study.goals import Goals
from rackwright.capacity.study.measuring import GPUS, TIMES, TOKENS
from rackwright.capacity.study.report import (
    LARGER_FLEETS,
    Case,
    Fleet,
    Holding,
    Judgement,
    Largest,
    Size,
    Verdict,
)

TAIL = "ttft_ms.p99"


def judge(cases: Iterable[Case], goals: Goals) -> Iterator[Judgement]:
    """A fleet that fits at its full limit has no gain to show, and control has nothing to add to it."""
    for case in cases:
        oversubscribed = case.fleets["dynamic"].nodes > case.fleets["static"].nodes
        for fleet in LARGER_FLEETS:
            for measure in (GPUS, TOKENS) if oversubscribed else ():
                yield _judged(case, fleet, "static", measure, "at least", goals.min_gain_percent)
            yield from latency_judgements(case, fleet, goals)
        if oversubscribed:
            uneven = case.peaks == "uneven"
            most_percent = -goals.uneven_advantage_percent if uneven else goals.coinciding_handicap_percent
            yield _judged(case, "dynamic", "uniform", TAIL, "at most", most_percent)


def latency_judgements(case: Case, fleet: Fleet, goals: Goals) -> Iterator[Judgement]:
    for measure in (f"{name}.{percentile}" for name in TIMES for percentile in ("p50", "p75")):
        yield _judged(case, fleet, "static", measure, "at most", goals.max_latency_rise_percent)
    yield _judged(case, fleet, "static", TAIL, "at most", goals.max_p99_rise_percent)


def holding(cases: Sequence[Case], fleet: Fleet, goals: Goals) -> Holding:
    judgements = [each for case in cases for each in latency_judgements(case, fleet, goals)]
    unmet = [each for each in judgements if each.verdict != "met"]
    exceeded = any(case.fleets[fleet].exceeded for case in cases)
    noisy = (
        all(each.within_noise for each in unmet) if unmet else any(each.within_noise for each in judgements)
    )
    return Holding(
        held=not unmet and not exceeded,
        within_noise=noisy and not exceeded,
        closest=min(judgements, key=_spare),
    )


def largest_held(sizes: Sequence[Size], fleet: Fleet, static_nodes: int) -> Largest:
    """One that held above one that broke is luck, and does not count."""
    broken = [each for each in sizes if each.nodes > static_nodes and not each.holding[fleet].held]
    broke_at_nodes = min((each.nodes for each in broken), default=None)
    below = [each for each in sizes if static_nodes < each.nodes < (broke_at_nodes or math.inf)]
    last = max(below, key=lambda each: each.nodes, default=None)
    return Largest(
        nodes=last.nodes if last else static_nodes,
        within_noise=bool(last and last.holding[fleet].within_noise),
        broke_at_nodes=broke_at_nodes,
    )


def _spare(judgement: Judgement) -> float:
    return judgement.goal_percent - judgement.change.percent if judgement.change else -math.inf


def _judged(
    case: Case,
    fleet: Fleet,
    against: Fleet,
    measure: str,
    bound: Literal["at least", "at most"],
    percent: float,
) -> Judgement:
    def meets(found_percent: float) -> bool:
        return found_percent >= percent if bound == "at least" else found_percent <= percent

    change = case.fleets[fleet].against[against].get(measure)
    verdict: Verdict = "not measured" if change is None else "met" if meets(change.percent) else "missed"
    low, high = (change.low_percent, change.high_percent) if change else (None, None)
    return Judgement(
        peaks=case.peaks,
        fleet=fleet,
        against=against,
        measure=measure,
        bound=bound,
        goal_percent=percent,
        change=change,
        verdict=verdict,
        within_noise=low is None or high is None or meets(low) != meets(high),
    )
