"""A report as plain text, with the answer first."""

import textwrap
from collections.abc import Iterable, Iterator

from qual.words import printable
from rackwright.capacity.study import tables, wording
from rackwright.capacity.study.report import Report
from rackwright.words import columns

_WIDTH = 120


def draw(report: Report) -> str:
    pasted = [f"    {each.inventory_line}" for each in report.wiring.nodes.values()]
    sections = [
        [*_wrapped(f"SIMULATED. {wording.headline(report)}", ""), *_items(wording.answer(report))],
        [*_table(tables.fleet_table(report)), *_items(report.notes)],
        _wrapped(wording.LEGEND, ""),
        *(_table(tables.case_table(report, case)) for case in report.cases.values()),
        _table(tables.growth_table(report)),
        *map(_table, tables.wiring_tables(report)),
        _wrapped(wording.wiring_text(report), ""),
        ["Lines for the inventory, under the hosts of gpu_nodes:", *pasted] if pasted else [],
        *_models(report),
        [f"Workload: {report.workload}", *_items(report.workload_notes)],
        ["The simulation:", *_items(report.assumptions)],
    ]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in sections if lines)


def _models(report: Report) -> Iterator[list[str]]:
    for model in report.models:
        statements = (
            f"{each.subject} ({wording.basis_text(each)}): {each.statement}" for each in model.basis
        )
        yield [*_wrapped(f"Model: {wording.model_text(model)}", ""), *_items(statements)]


def _table(table: tables.Table) -> list[str]:
    rows = [[f"{cell.text} {cell.remark}".strip() for cell in row] for row in table.rows]
    return [f"{table.title}:", *columns([table.head, *rows], right=set())]


def _items(texts: Iterable[str]) -> list[str]:
    return [line for text in texts for line in _wrapped(text, "  - ")]


def _wrapped(text: str, bullet: str) -> list[str]:
    indent = " " * len(bullet)
    return textwrap.wrap(
        text, _WIDTH, initial_indent=bullet, subsequent_indent=indent, break_on_hyphens=False
    )
