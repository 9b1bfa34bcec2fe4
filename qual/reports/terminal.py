"""The summary of a node or a fleet, on the terminal."""

import os
from collections import Counter

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from qual.report import Report, Verdict
from qual.verdicts.fleet import Fleet
from qual.words import printable

_STYLES = {Verdict.PASS: "green", Verdict.WARN: "yellow", Verdict.INCOMPLETE: "cyan", Verdict.FAIL: "red"}
_MOST_PASSES_LISTED = 20


def cell(value: float | None, digits: int = 0) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def _verdict(verdict: Verdict, *, degraded: bool = False) -> Text:
    return Text(f"{verdict}, degraded" if degraded else verdict, style=f"bold {_STYLES[verdict]}")


def _table(report: Report) -> Table:
    table = Table(
        "GPU",
        Column("Bus ID", no_wrap=True),
        "Verdict",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    for heading in (
        "Burn\nTFLOPS",
        "Memory\nGB/s",
        "Memory\ntested %",
        "To card\nGB/s",
        "Limit\nW",
        "Hottest\nC",
    ):
        table.add_column(heading, justify="right")
    for gpu in report.gpus:
        burn, memory, to_card = (
            cell(gpu.rates[metric].value if metric in gpu.rates else None, 1)
            for metric in ("burn", "on_card", "host_to_card")
        )
        share = gpu.memory_coverage
        coverage = "<0.1" if share and share < 0.001 else cell(share and share * 100, 1)
        table.add_row(
            *(str(gpu.index), Text(printable(gpu.bus_id or "-"))),
            "disabled" if gpu.disabled else _verdict(gpu.verdict),
            *(burn, memory, coverage, to_card, cell(gpu.limit_watts), cell(gpu.max_temperature_celsius)),
        )
    return table


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which here means that a card has failed."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def _console() -> Console:
    return _Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def show(report: Report) -> None:
    console = _console()
    if report.gpus:
        console.print(printable(", ".join(dict.fromkeys(gpu.name for gpu in report.gpus if gpu.name))))
        console.print(_table(report), soft_wrap=False)
    for finding in report.findings:
        console.print(_verdict(finding.verdict), printable(finding.message))
        console.print(f"  {printable(finding.action)}")
    for line in (*report.notes, *(f"Not judged: {gap}" for gap in report.not_judged)):
        console.print(printable(line), style="dim")
    simulated = " (simulated)" if report.simulated else ""
    console.print(f"{printable(report.node)}{simulated}:", _verdict(report.verdict, degraded=report.degraded))


def show_fleet(fleet: Fleet) -> None:
    """The worst last, where they stay on the screen. A large fleet's passes are only counted."""
    console = _console()
    counts = Counter(node.verdict for node in fleet.nodes.values())
    for name, node in sorted(fleet.nodes.items(), key=lambda item: (item[1].verdict.severity, item[0])):
        if node.verdict is not Verdict.PASS or counts[Verdict.PASS] <= _MOST_PASSES_LISTED:
            simulated = " (simulated)" if node.report.simulated else ""
            console.print(
                f"{printable(name)}{simulated}:", _verdict(node.verdict, degraded=node.report.degraded)
            )
            for finding in node.findings:
                console.print(f"  {printable(finding.message)}")
    for name, problem in fleet.unreadable.items():
        console.print(printable(f"{name}: {problem}"))
    tally = [f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict]]
    tally += [f"{len(fleet.unreadable):,} unreadable"] if fleet.unreadable else []
    console.print(
        f"Fleet{' (simulated)' if fleet.simulated else ''}:",
        _verdict(fleet.verdict),
        f"(nodes: {', '.join(tally)})",
    )
