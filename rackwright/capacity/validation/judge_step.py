"""Whether a step holds. No I/O."""

from collections.abc import Iterator

from rackwright.bench.distribution import Percentiles
from rackwright.capacity.validation.evidence import Area, Check, PowerFigures, StepFigures
from rackwright.capacity.validation.settings import Thresholds
from rackwright.words import listing

_TTFT, _TPOT = "time to first token", "time per output token"
# One node's output is noisier than the mean, so it may lose this many times as much.
_ONE_NODES_LOSS = 3


def check(area: Area, name: str, holds: bool | None, seen: str, needed: str) -> Check:
    """`holds` is None for what could not be told."""
    if holds is None:
        return Check(area=area, name=name, verdict="incomplete", seen=seen, needed=needed)
    return Check(area=area, name=name, verdict="pass" if holds else "fail", seen=seen, needed=needed)


def judge_step(step: StepFigures, baseline: StepFigures | None, limits: Thresholds) -> tuple[Check, ...]:
    """With no baseline, the step is the baseline."""
    return (
        _spread(step, limits),
        *([_throughput(step, baseline, limits)] if baseline else []),
        _failed(step, limits),
        *_latency(step, baseline, limits),
        *judge_draw("reserve", "", step.power, limits),
        _load(step.power, limits),
        *([] if baseline else [_full_limits(step.power)]),
    )


def throughput_percent(step: StepFigures, baseline: StepFigures) -> float | None:
    """Each node is set against the baseline's node that had the same sessions."""
    pairs = _outputs(step, baseline).values()
    return 100 * sum(own for own, _ in pairs) / sum(before for _, before in pairs) if pairs else None


def _outputs(step: StepFigures, baseline: StepFigures) -> dict[str, tuple[float, float]]:
    """Each node's, and its twin's in the baseline. Empty unless all are known."""
    by_hand = {each.hand: each.tokens_per_second for each in baseline.nodes.values()}
    pairs = {
        node: (each.tokens_per_second, before)
        for node, each in step.nodes.items()
        if each.tokens_per_second is not None and (before := by_hand[each.hand])
    }
    return pairs if len(pairs) == len(step.nodes) else {}


def judge_draw(area: Area, when: str, power: PowerFigures, limits: Thresholds) -> Iterator[Check]:
    needed = f"at most {100 - limits.min_headroom_percent:g}% of each limit"
    shares = [
        (100 * each.peak_watts / each.limit_watts, each)
        for each in power.peaks
        if each.peak_watts is not None and each.limit_watts
    ]
    if shares:
        percent, fullest = max(shares, key=lambda pair: pair[0])
        seen = (
            f"{fullest.place} came to {fullest.peak_watts:,.0f} W{' by its meter' * fullest.metered}, "
            f"{percent:.1f}% of {fullest.limit_watts:,.0f} W"
        )
        yield check(area, f"peak draw{when}", percent <= 100 - limits.min_headroom_percent, seen, needed)
    else:
        yield check(area, f"peak draw{when}", None, "no reading", needed)
    unread = [each.place for each in power.peaks if each.peak_watts is None]
    yield check(
        area,
        f"telemetry{when}",
        (not unread and power.longest_gap_seconds <= limits.max_gap_seconds) or None,
        f"no reading of {listing(unread)}"
        if unread
        else f"up to {power.longest_gap_seconds:.1f} s between complete readings",
        f"at most {limits.max_gap_seconds:g} s",
    )


def _spread(step: StepFigures, limits: Thresholds) -> Check:
    name, needed = "spread", f"every node serves, and at most {limits.max_stray_percent:g}% go elsewhere"
    # Each was ready when the step began, so one whose requests all went elsewhere broke under the load.
    if passed_over := [node for node, each in step.nodes.items() if each.requests and not each.answered]:
        return check("throughput", name, False, f"{listing(passed_over)} served nothing", needed)
    if unused := [node for node, each in step.nodes.items() if not each.requests]:
        return check("throughput", name, None, f"no request for {listing(unused)} was answered", needed)
    percent, node = max(
        (100 - 100 * each.answered / each.requests, node) for node, each in step.nodes.items()
    )
    seen = f"{percent:.1f}% of {node}'s requests went elsewhere" if percent else "each node served its own"
    return check("throughput", name, percent <= limits.max_stray_percent or None, seen, needed)


def _throughput(step: StepFigures, baseline: StepFigures, limits: Thresholds) -> Check:
    name, least = "output for each node", limits.min_throughput_percent
    least_of_one = max(100 - _ONE_NODES_LOSS * (100 - least), 0)
    needed = f"at least {least:g}% on average, and {least_of_one:g}% on every node"
    if (percent := throughput_percent(step, baseline)) is None:
        return check("throughput", name, None, "a node finished no request", needed)
    lowest, node = min((100 * own / before, node) for node, (own, before) in _outputs(step, baseline).items())
    seen = f"{percent:.1f}% of the baseline's, and {lowest:.1f}% on {node}"
    return check("throughput", name, percent >= least and lowest >= least_of_one, seen, needed)


def _failed(step: StepFigures, limits: Thresholds) -> Check:
    holds = 100 * step.failed <= limits.max_failed_percent * step.requests
    seen = f"{step.failed:,} of {step.requests:,}" + (f" ({step.failure})" if step.failure else "")
    return check("latency", "failed requests", holds, seen, f"at most {limits.max_failed_percent:g}%")


def _latency(step: StepFigures, baseline: StepFigures | None, limits: Thresholds) -> Iterator[Check]:
    summary = step.summary
    count = sum(each.requests for each in step.nodes.values())
    enough = count >= limits.min_requests
    seen = f"{count:,}" + ("" if enough else ": raise --step-seconds or --users-per-node")
    yield check("latency", "requests measured", enough or None, seen, f"at least {limits.min_requests:,}")
    if not enough:
        return
    for name, own, most_ms in (
        (_TTFT, summary.ttft_ms, limits.max_ttft_ms),
        (_TPOT, summary.tpot_ms, limits.max_tpot_ms),
    ):
        if own is None:
            yield check("latency", name, None, "not measured", "answers that come token by token")
        elif most_ms is not None:
            seen, needed = f"{own.p99:,.1f} ms", f"at most {most_ms:,g} ms"
            yield check("latency", f"P99 {name}, objective", own.p99 <= most_ms, seen, needed)
    if baseline is None:
        return
    if (own := summary.ttft_ms) and (before := baseline.summary.ttft_ms):
        for rank in Percentiles.model_fields:
            percent = limits.max_p99_rise_percent if rank == "p99" else limits.max_latency_rise_percent
            lag_ms = getattr(summary.client_lag_ms, rank, 0) - getattr(
                baseline.summary.client_lag_ms, rank, 0
            )
            yield _rise(_TTFT, rank, own, before, percent, limits.ttft_slack_ms, lag_ms)
    if (own := summary.tpot_ms) and (before := baseline.summary.tpot_ms):
        for rank in ("p50", "p75"):
            yield _rise(_TPOT, rank, own, before, limits.max_latency_rise_percent)


def _rise(
    name: str,
    rank: str,
    own: Percentiles,
    before: Percentiles,
    percent: float,
    slack_ms: float = 0,
    lag_ms: float = 0,
) -> Check:
    own_ms, before_ms = getattr(own, rank), getattr(before, rank)
    most_ms = before_ms + max(before_ms * percent / 100, slack_ms)
    holds: bool | None = own_ms <= most_ms
    seen = f"{own_ms:,.1f} ms, from {before_ms:,.1f} ms"
    if most_ms < own_ms <= most_ms + lag_ms:
        holds, seen = None, f"{seen}, but this machine sent them {lag_ms:,.1f} ms later: use a less busy one"
    return check("latency", f"{rank.upper()} {name}", holds, seen, f"at most {most_ms:,.1f} ms")


def _load(power: PowerFigures, limits: Thresholds) -> Check:
    name, needed = "draw of the load", f"at least {limits.min_draw_percent:g}% on every node"
    known = {node: percent for node, percent in power.draw_percent.items() if percent is not None}
    if unread := [node for node in power.draw_percent if node not in known]:
        return check("reserve", name, None, f"no reading of {listing(unread)}", needed)
    node = min(known, key=known.__getitem__)
    enough = known[node] >= limits.min_draw_percent
    seen = f"the model's cards on {node} drew {known[node]:.0f}% of their full limits"
    return check(
        "reserve", name, enough or None, seen + ("" if enough else ": raise --users-per-node"), needed
    )


def _full_limits(power: PowerFigures) -> Check:
    held_back = power.below_full_limit
    seen = f"{listing(held_back)} held less: see `rackwright power why`" if held_back else "none held less"
    return check("reserve", "full limits", not held_back or None, seen, "every card at its full limit")
