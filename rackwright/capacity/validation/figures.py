"""A step's figures, from its requests and its samples. It judges nothing. No I/O."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

from rackwright.bench import tokens
from rackwright.bench.integration import Window
from rackwright.bench.measurements import Failure, Measurements, Request
from rackwright.bench.summary import summarize
from rackwright.bench.telemetry import Sample
from rackwright.capacity.validation.boundary import Boundary, Feed, Member
from rackwright.capacity.validation.evidence import NodeFigures, Peak, PowerFigures, StepFigures, Trace
from rackwright.site.wall import input_watts

_TRACE_POINTS = 200
_HUNG_SECONDS = 600


def step_figures(
    boundary: Boundary, hands: Mapping[str, int], seen: Mapping[str, Measurements], samples: Sequence[Sample]
) -> StepFigures:
    # Each node's window follows its own warm-up, so that every step measures the same turns.
    starts, ends = zip(*(each.window for each in seen.values()), strict=True)
    requests = tuple(request for each in seen.values() for request in each.requests)
    failed, failure = failures(requests)
    return StepFigures(
        summary=summarize(replace(next(iter(seen.values())), requests=requests)),
        nodes={name: _node_figures(name, hands[name], each) for name, each in seen.items()},
        requests=len(requests),
        failed=failed,
        failure=failure,
        power=power_figures(boundary, len(seen), samples, Window(min(starts), max(ends))),
    )


def failures(requests: Iterable[Request]) -> tuple[int, str | None]:
    """How many, and the first one's cause."""
    causes = [cause for each in requests if (cause := _cause_of_failure(each))]
    return len(causes), causes[0] if causes else None


def _cause_of_failure(request: Request) -> str | None:
    if request.failure:
        return f"{request.failure}: {request.detail}"
    silent_seconds = request.ended_seconds - (request.last_token_seconds or request.due_seconds)
    if request.cut_off and silent_seconds > _HUNG_SECONDS:
        return f"{Failure.TIMEOUT}: no token in {silent_seconds:.0f} s"
    return None


def _node_figures(name: str, hand: int, seen: Measurements) -> NodeFigures:
    rates = tokens.rates(seen)
    answered = [each for each in seen.requests if each.measured and each.first_token_seconds is not None]
    return NodeFigures(
        hand=hand,
        tokens_per_second=rates and rates.output_tokens,
        requests=len(answered),
        answered=sum(_node_of(each) == name for each in answered),
    )


def sent_tokens(node: str, seen: Measurements, window: Window) -> bool:
    start, end = (each - seen.started_at for each in window)
    return any(
        each.first_token_seconds <= end and (each.last_token_seconds or 0) >= start
        for each in seen.requests
        if each.first_token_seconds is not None and _node_of(each) == node
    )


def _node_of(request: Request) -> str:
    return (request.replica or "").rpartition("/")[0]


def within(samples: Sequence[Sample], window: Window) -> list[Sample]:
    start, end = window
    return [each for each in samples if start <= each.at_unix_seconds <= end]


def power_figures(boundary: Boundary, nodes: int, samples: Sequence[Sample], window: Window) -> PowerFigures:
    samples, members, group = within(samples, window), boundary.members[:nodes], boundary.group
    group_watts = [each.groups[group].model_watts for each in samples]
    limit_watts = samples[-1].groups[group].limit_watts if samples else None
    complete = [
        each.at_unix_seconds
        for each, watts in zip(samples, group_watts, strict=True)
        if watts is not None and all(_circuit_watts(each, feed) is not None for feed in boundary.circuits)
    ]
    start, end = window
    return PowerFigures(
        peaks=(
            _peak(f"group {group}", False, limit_watts, group_watts),
            *(
                _peak(
                    f"circuit {feed.name}",
                    feed.metered,
                    feed.limit_watts,
                    [_circuit_watts(each, feed) for each in samples],
                )
                for feed in boundary.circuits
            ),
        ),
        longest_gap_seconds=max(after - before for before, after in pairwise([start, *complete, end])),
        draw_percent={each.name: _draw_percent(each, samples) for each in members},
        below_full_limit=tuple(each.name for each in members if _is_held_back(each, samples)),
        trace=trace(samples, group_watts, start),
    )


def trace(samples: Sequence[Sample], watts: Sequence[float | None], start_unix_seconds: float) -> Trace:
    """Thinned so that no peak is lost."""
    size = max(math.ceil(len(samples) / _TRACE_POINTS), 1)
    return tuple(
        (
            round(samples[at].at_unix_seconds - start_unix_seconds, 2),
            max(_known(watts[at : at + size]), default=None),
        )
        for at in range(0, len(samples), size)
    )


def mean_above_floors_watts(members: Sequence[Member], samples: Sequence[Sample]) -> float | None:
    """At the wall. It is the part of the draw that a limit can take away."""
    totals = []
    for sample in samples:
        draws = [(each, watts) for each in members for watts in sample.nodes[each.name].draws_watts]
        if all(watts is not None for _, watts in draws):
            totals.append(
                sum(
                    input_watts(max((watts or 0) - each.floor_watts, 0), each.supply_efficiency)
                    for each, watts in draws
                )
            )
    return _mean(totals)


def _circuit_watts(sample: Sample, feed: Feed) -> float | None:
    shown = sample.circuits.get(feed.name)
    if shown is None:
        return None
    return shown.measured_watts if feed.metered else shown.model_watts


def _peak(place: str, metered: bool, limit_watts: float | None, watts: Sequence[float | None]) -> Peak:
    peak_watts = max(_known(watts), default=None)
    return Peak(
        place=place, metered=metered, limit_watts=limit_watts, peak_watts=peak_watts, mean_watts=_mean(watts)
    )


def _draw_percent(member: Member, samples: Sequence[Sample]) -> float | None:
    return _mean(
        100 * watts / member.full_limits_watts[gpu]
        for each in samples
        for gpu in member.model_gpus
        if (watts := each.nodes[member.name].draws_watts[gpu]) is not None
    )


def _is_held_back(member: Member, samples: Sequence[Sample]) -> bool:
    return any(
        watts is not None and watts < member.full_limits_watts[gpu]
        for each in samples
        for gpu in member.model_gpus
        for watts in [each.nodes[member.name].limits_watts[gpu]]
    )


def _known(values: Iterable[float | None]) -> list[float]:
    return [each for each in values if each is not None]


def _mean(values: Iterable[float | None]) -> float | None:
    known = _known(values)
    return fmean(known) if known else None
