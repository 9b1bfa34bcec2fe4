"""Plans as one page, with a chart of GPUs over time for each."""

import json
from dataclasses import dataclass
from pathlib import Path

from qual.files import writing_to
from qual.reports.templating import render
from rackwright.files import write_atomically
from rackwright.schedule.measures import Measures
from rackwright.schedule.plan import Plan
from rackwright.schedule.report import charts, timeline, words
from rackwright.schedule.report.document import document
from rackwright.schedule.report.words import Result


@dataclass(frozen=True)
class _Section:
    plan: Plan
    measures: Measures
    gpus: charts.GpuChart | None
    totals: charts.Stack


def save(result: Result, folder: Path) -> Path:
    """Returns the page."""
    with writing_to(folder):
        write_atomically(folder / "schedule.json", json.dumps(document(result)) + "\n")
        write_atomically(folder / "schedule.html", page(result))
    return folder / "schedule.html"


def page(result: Result) -> str:
    problem, sections = result.problem, []
    demand = [sum(each.demand[step] for each in problem.services) for step in range(problem.steps)]
    for plan, measures in zip(result.plans, result.measures, strict=True):
        uses = timeline.timeline(problem, plan)
        blocks = timeline.blocks(uses)
        chart = charts.gpu_chart(list(uses), blocks, problem.steps) if uses else None
        totals = charts.stack(dict(timeline.totals(blocks, problem.steps).items()), demand, len(uses))
        sections.append(_Section(plan, measures, chart, totals))
    warnings = list(words.warnings(problem, result.plans[-1], result.measures[-1]))
    return render(
        "plans",
        "rackwright.schedule.report",
        result=result,
        sections=sections,
        warnings=warnings,
        words=words,
    )
