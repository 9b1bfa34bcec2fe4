"""Plan the fixed scenarios by all four policies.

Run: python -m benchmarks.schedule_scenarios [--philly philly-arrivals.csv] [--files DIR]
"""

import argparse
import statistics
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from benchmarks.schedule_scenarios.files import schedule_text
from benchmarks.schedule_scenarios.philly import philly_problem
from benchmarks.schedule_scenarios.published import SCENARIOS
from qual.errors import InputError
from rackwright.schedule.measures import Measures, measure
from rackwright.schedule.plan import POLICIES
from rackwright.schedule.policies import checked_plan
from rackwright.schedule.problem import Problem

UTILIZATION_GOAL, GAIN_GOAL = 0.88, 0.52
FIGURES: Mapping[str, Callable[[Measures], int]] = {
    "job value": lambda each: each.job_value,
    "output with services": lambda each: each.output,
}


def most_utilization(problem: Problem) -> float:
    """No plan has more, whatever it is worth, if its jobs end inside the horizon."""
    alike = replace(problem, jobs=tuple(replace(job, priority=1) for job in problem.jobs))
    served_gpu_steps = sum(sum(service.demand) for service in problem.services)
    gpu_steps = problem.steps * sum(len(node.gpus) for node in problem.nodes)
    return (checked_plan(alike, "optimal").job_value_bound + served_gpu_steps) / gpu_steps


def report(name: str, problem: Problem) -> dict[str, Measures]:
    plans = [checked_plan(problem, policy) for policy in POLICIES]
    found = {plan.policy: measure(problem, plan) for plan in plans}
    cells = [f"{each.utilization:.1%}, {each.job_value:,}" for each in found.values()]
    bound = "proven" if plans[-1].is_proven else f"{plans[-1].job_value_bound:,}"
    gpus, short = (
        sum(len(node.gpus) for node in problem.nodes),
        sum(each.shortfall_gpu_steps for each in found.values()),
    )
    print("", name, gpus, len(problem.jobs), *cells, bound, short, "", sep=" | ", flush=True)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--philly", type=Path, metavar="FILE", help="add a day of these real arrivals")
    parser.add_argument("--files", type=Path, metavar="DIR", help="only write each as a schedule file")
    arguments = parser.parse_args()
    problems = {each.name: each.problem() for each in SCENARIOS}
    try:
        problems |= {"philly": philly_problem(arguments.philly)} if arguments.philly else {}
    except InputError as error:
        parser.error(str(error))
    if arguments.files:
        arguments.files.mkdir(parents=True, exist_ok=True)
        for name, problem in problems.items():
            (arguments.files / f"{name}.yml").write_text(schedule_text(problem))
        return 0

    print("Utilization and job value, of plans for made-up work.")
    print("", "Scenario", "GPUs", "Jobs", *POLICIES, "Bound", "Unserved", "", sep=" | ")
    results = {name: report(name, problem) for name, problem in problems.items()}
    contended = {each.name: results[each.name] for each in SCENARIOS if each.is_contended}
    misses = [name for name, each in contended.items() if each["optimal"].utilization < UTILIZATION_GOAL]
    for name in misses:
        print(f"{name} MISSES the goal. No plan has more than {most_utilization(problems[name]):.1%}.")
    groups = {"contended": contended.values(), "all seven": [results[each.name] for each in SCENARIOS]}
    for title, figure in FIGURES.items():
        for group, members in (
            groups | ({"philly": [results["philly"]]} if arguments.philly else {})
        ).items():
            gains = {
                policy: statistics.mean(
                    figure(each["optimal"]) / figure(each[policy]) - 1 for each in members
                )
                for policy in POLICIES[:3]
            }
            print(
                f"Mean gain in {title}, {group}:",
                ", ".join(f"{gain:+.1%} over {key}" for key, gain in gains.items()),
            )
            if (title, group) == ("job value", "contended") and gains["fifo"] < GAIN_GOAL:
                misses.append(title)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
