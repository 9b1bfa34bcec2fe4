"""A report as one page."""

from collections.abc import Iterator

from qual.reports.chart import Chart, Reference, Series, line_chart
from qual.reports.templating import render
from rackwright.capacity.simulation.load import Peaks
from rackwright.capacity.study import tables, wording
from rackwright.capacity.study.judging import TAIL
from rackwright.capacity.study.measuring import TOKENS
from rackwright.capacity.study.report import JUDGED_PEAKS, LARGER_FLEETS, Fleet, Report


def page(report: Report) -> str:
    held = any(each.surely_held for each in wording.main_size(report).holding.values())
    tone = "fail" if report.exceeded else "pass" if held else "warn"
    return render(
        "capacity",
        "rackwright.capacity.study",
        report=report,
        tone=tone,
        wording=wording,
        tables=tables,
        growth_charts=list(_growth_charts(report)),
    )


def _growth_charts(report: Report) -> Iterator[Chart]:
    if len(report.growth.sizes) < 2:
        return
    goals = report.goals
    for measure, goal_percent in ((TOKENS, goals.min_gain_percent), (TAIL, goals.max_p99_rise_percent)):
        yield line_chart(
            f"Change in {wording.measure_text(measure)} from the static fleet, %",
            "Nodes",
            [_series(report, fleet, peaks, measure) for peaks in JUDGED_PEAKS for fleet in LARGER_FLEETS],
            levels=[Reference("Goal", goal_percent)],
            note="Simulated. The table gives the intervals.",
            y_from_zero=False,
        )


def _series(report: Report, fleet: Fleet, peaks: Peaks, measure: str) -> Series:
    changes = {
        size.nodes: case.fleets[fleet].against["static"].get(measure)
        for size in report.growth.sizes
        for case in size.cases
        if case.peaks == peaks
    }
    return Series(
        f"{fleet}, {peaks}", [(nodes, each.percent if each else None) for nodes, each in changes.items()]
    )
