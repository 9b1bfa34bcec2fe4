"""What the terminal and the page both say."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from qual.words import counted
from rackwright.schedule.measures import Measures, measure
from rackwright.schedule.plan import Plan
from rackwright.schedule.problem import Problem
from rackwright.site.constraints import GpuId
from rackwright.words import listing


@dataclass(frozen=True)
class Result:
    problem: Problem
    plans: Sequence[Plan]
    job_value_bound: int
    notes: Sequence[str] = ()

    @cached_property
    def measures(self) -> list[Measures]:
        return [measure(self.problem, each) for each in self.plans]


def runs(numbers: Iterable[int]) -> list[str]:
    groups = (
        [number for _, number in run]
        for _, run in groupby(enumerate(numbers), lambda each: each[1] - each[0])
    )
    return [str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in groups]


def cards(gpus: Iterable[GpuId]) -> str:
    by_node = groupby(gpus, lambda gpu: gpu.node)
    return " ".join(f"{node}:{','.join(runs(gpu.number for gpu in own))}" for node, own in by_node)


def scope(problem: Problem) -> str:
    gpus = counted(sum(len(node.gpus) for node in problem.nodes), "GPU")
    return (
        f"{gpus} on {counted(len(problem.nodes), 'node')}, {counted(len(problem.jobs), 'job')} and "
        f"{counted(len(problem.services), 'service')}, "
        f"for {counted(problem.steps, 'step')} of {problem.step_minutes:g} min"
    )


def shortfalls(problem: Problem, measures: Measures) -> dict[str, str]:
    lines = {}
    for service in problem.services:
        if any(lacking := measures.shortfall[service.name]):
            steps = listing(runs(step for step, gpus in enumerate(lacking) if gpus), 6)
            lines[service.name] = (
                f"{service.name} lacks up to {counted(max(lacking), 'GPU')} of its demand, in step {steps}."
            )
    return lines


def unused(problem: Problem) -> list[str]:
    by_reason = defaultdict(list)
    for name, why in problem.left_out.items():
        by_reason[why].append(name)
    return [f"Not used: {listing(names, 4)}, because {why}." for why, names in by_reason.items()]


def warnings(problem: Problem, plan: Plan, measures: Measures) -> Iterator[str]:
    for name, reason in plan.left_out.items():
        if reason.code == "impossible":
            yield f"Job {name} can never run: {reason.text}"
    yield from shortfalls(problem, measures).values()


def bound_text(result: Result, at: int) -> str:
    value, bound = result.measures[at].job_value, result.job_value_bound
    if value >= bound:
        return f"Job value {value:,}: no plan that meets demand first is worth more."
    return f"Job value {value:,}, within {1 - value / bound:.1%} of the bound of {bound:,}."


def percent(part: float | None) -> str:
    return "none" if part is None else f"{part:.1%}"


def comparison(result: Result) -> list[list[str]]:
    """A table with a column for each policy. Gains are over the first."""
    plans, measures = result.plans, result.measures

    def with_gain(values: Sequence[int]) -> list[str]:
        return [
            f"{each:,}" + (f" ({each / values[0] - 1:+.0%})" if at and values[0] else "")
            for at, each in enumerate(values)
        ]

    return [
        ["", *(each.policy for each in plans)],
        ["Utilization", *(percent(each.utilization) for each in measures)],
        ["Job value", *with_gain([each.job_value for each in measures])],
        ["Output, with services", *with_gain([each.output for each in measures])],
        ["Jobs placed", *(f"{len(each.jobs):,} of {len(result.problem.jobs):,}" for each in plans)],
        ["Unserved GPU-steps", *(f"{each.shortfall_gpu_steps:,}" for each in measures)],
    ]
