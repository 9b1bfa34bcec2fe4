"""Plans as text."""

from collections.abc import Iterator

from qual.words import printable
from rackwright.schedule.report import words
from rackwright.schedule.report.words import Result
from rackwright.words import columns

_MOST_STEPS_SHOWN = 48


def draw(result: Result) -> str:
    lines = _one_plan(result) if len(result.plans) == 1 else _side_by_side(result)
    return "\n".join(map(printable, [*lines, *_remarks(result)]))


def _one_plan(result: Result) -> Iterator[str]:
    problem, (plan,), (measures,) = result.problem, result.plans, result.measures
    yield f"Policy {plan.policy}: {words.scope(problem)}."
    if plan.jobs:
        rows = [
            (name, str(at.start), str(at.end), words.cards(at.gpus) + " at full power" * at.is_at_full_power)
            for name, at in sorted(plan.jobs.items(), key=lambda each: each[1].start)
        ]
        yield from ("", *columns([("Job", "Start", "End", "GPUs"), *rows], right={1, 2}))
    if problem.services:
        yield ""
    for service in problem.services:
        held = [len(each) * service.gpus_per_replica for each in plan.services[service.name]]
        by_step = (
            " ".join(map(str, held)) if len(held) <= _MOST_STEPS_SHOWN else f"{min(held)} to {max(held)}"
        )
        yield f"  GPUs of {service.name}, by step: {by_step}"
    if waiting := {name: each.text for name, each in plan.left_out.items() if each.code != "impossible"}:
        yield from ("", "Left out:", *(f"  {name}: {text}" for name, text in waiting.items()))
    yield from ("", f"Utilization {words.percent(measures.utilization)}. {words.bound_text(result, 0)}")


def _side_by_side(result: Result) -> Iterator[str]:
    yield from (f"{words.scope(result.problem)}.", "")
    yield from columns(words.comparison(result), right=set(range(1, len(result.plans) + 1)))
    yield from ("", f"{result.plans[-1].policy}: {words.bound_text(result, -1)}")


def _remarks(result: Result) -> Iterator[str]:
    yield from words.unused(result.problem)
    yield from result.notes
    yield from (
        f"Warning: {each}" for each in words.warnings(result.problem, result.plans[-1], result.measures[-1])
    )
