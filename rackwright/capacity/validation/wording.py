"""What the terminal and the page both say."""

import math
from collections.abc import Iterator

from qual.words import counted
from rackwright.capacity.validation.boundary import Boundary, Feed
from rackwright.capacity.validation.evidence import Check, Drill, Evidence, Policy, Step
from rackwright.capacity.validation.judge_step import throughput_percent
from rackwright.capacity.validation.ladder import rungs
from rackwright.capacity.validation.settings import READING_AGE_SECONDS
from rackwright.words import listing

SIMULATED = "These GPUs are simulated. The figures show the procedure, and say nothing about real hardware."
VERDICTS = {"pass": "holds", "fail": "fails", "incomplete": "not measured"}
_KINDS = {"baseline": "Static baseline", "cautious": "Cautious policy", "added": "Step"}
_SOURCES = {"operator": "set by an operator", "lowest of the schedule": "the lowest of its schedule"}


def title(attempt: Step | Drill) -> str:
    return (
        f"{_KINDS[attempt.kind] if isinstance(attempt, Step) else 'Drill'}, {counted(attempt.nodes, 'node')}"
    )


def policy_text(policy: Policy) -> str:
    parts = [f"mode {policy.mode}"]
    if policy.extra_reserve_percent:
        parts.append(f"{policy.extra_reserve_percent:g}% more in reserve")
    return f"{', '.join(parts)}; parked: {listing(policy.parked) or 'none'}"


def budget_text(boundary: Boundary) -> str:
    if boundary.budget_watts is None:
        return "no budget, so only the circuits bound it"
    source = _SOURCES.get(boundary.budget_source or "", "from the inventory")
    reserve = f"less {boundary.reserve_percent:g}% in reserve" if boundary.reserve_percent else "no reserve"
    return f"a budget of {boundary.budget_watts:,.0f} W ({source}), {reserve}"


def sharers_text(feed: Feed) -> str:
    sharers = [listing(feed.other_nodes)] if feed.other_nodes else []
    if feed.other_load_watts:
        sharers.append(f"{feed.other_load_watts:,.0f} W of other load")
    if feed.tightened_watts:
        sharers.append(f"{feed.tightened_watts:,.0f} W that only its meter shows")
    return ", ".join(sharers) or "nothing else"


def check_text(check: Check) -> str:
    return f"{check.name}: {check.seen} (needed: {check.needed})"


def why_not(attempt: Step | Drill) -> str:
    if attempt.void:
        return f"{title(attempt)}: void. {attempt.void}"
    first, *rest = (each for each in attempt.checks if each.verdict == attempt.verdict)
    also = f" Also: {listing(each.name for each in rest)}." if rest else ""
    reason = check_text(first)
    return f"{title(attempt)}: {VERDICTS[attempt.verdict]}. {reason[0].upper()}{reason[1:]}.{also}"


def attempt_lines(attempt: Step | Drill, evidence: Evidence) -> Iterator[str]:
    if isinstance(attempt, Step) and attempt.figures:
        summary, draw = attempt.figures.summary, attempt.figures.power.peaks[0]
        baseline = evidence.baseline if attempt.kind != "baseline" else None
        percent = baseline and throughput_percent(attempt.figures, baseline)
        if summary.output_tokens_per_second is not None and summary.ttft_ms and draw.peak_watts is not None:
            yield (
                f"{summary.output_tokens_per_second:,.0f} tokens/s"
                + (f" ({percent:.1f}% of the baseline's for each node)" if percent else "")
                + f", first token in {summary.ttft_ms.p50:,.0f} ms (P99 {summary.ttft_ms.p99:,.0f}),"
                + f" peak {draw.peak_watts:,.0f} W{' (simulated)' * evidence.simulated}."
            )
    for each in attempt.checks:
        if each.verdict != "pass" or isinstance(attempt, Drill):
            yield f"{VERDICTS[each.verdict]}: {check_text(each)}"
    yield f"Void. {attempt.void}" if attempt.void else f"{title(attempt)}: {VERDICTS[attempt.verdict]}."


def plan_lines(evidence: Evidence) -> Iterator[str]:
    boundary, method = evidence.boundary, evidence.method
    names = boundary.names
    yield f"Group {boundary.group} has {len(names)} nodes, mode {boundary.mode} and {budget_text(boundary)}."
    for feed in boundary.circuits:
        meter = "metered" if feed.metered else "no meter"
        yield f"  Circuit {feed.name}: {feed.limit_watts:,.0f} W, {meter}, shared with {sharers_text(feed)}."
    if evidence.simulated:
        yield SIMULATED
    users = counted(method.users_per_node, "user")
    yield f"Load: {users} for each node on {boundary.model}, from {evidence.workload.name}."
    yield from (f"  {note}" for note in evidence.workload.notes)
    yield "Steps:"
    before, seconds, is_open = 0, 0.0, True
    for kind, nodes in rungs(boundary.baseline_count, len(names), method.step_nodes):
        done = evidence.step(kind, nodes)
        what = "the same nodes under dynamic control" if kind == "cautious" else listing(names[before:nodes])
        state = f" ({VERDICTS[done.verdict]} already)" if done else "" if is_open else " (not reached)"
        yield f"  {_KINDS[kind]}, {counted(nodes, 'node')}: {'with ' * (kind == 'added')}{what}{state}"
        seconds += (method.warm_up_seconds + method.step_seconds) * (is_open and not done)
        before, is_open = nodes, is_open and not (done and done.verdict == "fail")
    yield "  Drill, on the last step that holds: a budget cut, and a silent controller"
    seconds += method.warm_up_seconds + 3 * method.drill_seconds + READING_AGE_SECONDS
    yield f"That takes about {math.ceil(seconds / 60)} min, and the time that models take to stop and load."
    parked, working = boundary.members[boundary.baseline_count :], boundary.members[: boundary.baseline_count]
    yield f"It STOPS THE MODELS on {listing(each.name for each in parked)}, each until its step."
    kept = {model for each in working for model in each.models}
    if lost := sorted({model for each in parked for model in each.models} - kept):
        yield f"Meanwhile no node of the group serves {listing(lost)}."
    yield "Nodes that are refused stay parked. Ctrl-C restores the earlier policy."


def outcome_text(evidence: Evidence) -> str:
    if evidence.outcome == "refused" and evidence.approved_nodes:
        return f"refused beyond {counted(evidence.approved_nodes, 'node')}"
    return evidence.outcome


def headline(evidence: Evidence) -> str:
    boundary, nodes = evidence.boundary, evidence.approved_nodes
    if evidence.outcome == "running":
        return "The run has not ended. If it was killed, `--resume` goes on from here."
    if evidence.problem:
        return f"Nothing is approved. {evidence.problem}"
    if nodes is None:
        return "Nothing is approved: the static baseline itself fails, so try a lighter load."
    gpus, static_gpus = boundary.gpu_count(nodes), boundary.gpu_count(boundary.baseline_count)
    carries = f"{boundary.group} carries {nodes} of its {len(boundary.members)} nodes"
    if nodes == boundary.baseline_count:
        return f"{carries}: only those of the static baseline."
    return f"{carries}: {gpus} GPUs, against {static_gpus} in the static baseline."


def reasons(evidence: Evidence) -> list[str]:
    attempts: list[Step | Drill] = [*evidence.steps, *evidence.drills]
    return [why_not(each) for each in attempts if each.verdict == "fail"]


def aftermath_lines(evidence: Evidence) -> Iterator[str]:
    boundary, left = evidence.boundary, evidence.aftermath
    if left is None:
        return
    if left.parked:
        yield (
            f"STILL PARKED, and serving nothing: {', '.join(left.parked)}. That outlasts "
            f"restarts and site.yml. `rackwright capacity validate {boundary.group} --release` ends it."
        )
    subject = "Apart from that, the earlier policy" if left.parked else "The earlier policy"
    if left.confirmed:
        yield f"{subject} is back, and every node has confirmed it."
    else:
        yield f"{subject} is NOT CONFIRMED to be back. {left.problem}"
    if boundary.mode == "static" and (evidence.approved_nodes or 0) > boundary.baseline_count:
        yield "The approval is for mode dynamic, and the group is static. Change that, and run site.yml."
    if evidence.problem:
        yield "The same command with --resume goes on from the last step that was measured."


def conclusion(evidence: Evidence) -> list[str]:
    return [
        f"{outcome_text(evidence).upper()}. {headline(evidence)}",
        *reasons(evidence),
        *aftermath_lines(evidence),
        *[SIMULATED] * evidence.simulated,
    ]
