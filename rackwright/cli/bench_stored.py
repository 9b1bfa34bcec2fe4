"""Showing a result, and what `rackwright bench` does with stored ones."""

import sys
from pathlib import Path
from typing import NamedTuple

from qual.errors import InputError
from rackwright.bench.compare import compare
from rackwright.bench.cost import Prices
from rackwright.bench.page import comparison_page
from rackwright.bench.report import EXIT_CODES, Terms, judge
from rackwright.bench.storage import ResultFolder, brief_json, read_result, writing_to
from rackwright.bench.summary import Objectives
from rackwright.bench.sweep import Result, Sweep, result_of
from rackwright.bench.terminal import comparison_text, result_text
from rackwright.power.files import write_atomically


class TermOptions(NamedTuple):
    ttft_ms: float | None
    tpot_ms: float | None
    e2e_ms: float | None
    attainment_percent: float | None
    per_kwh: float | None
    per_gpu_hour: float | None
    gpus: int | None

    def applied(self, before: Terms | None = None) -> Terms:
        before = before or Terms()
        values = {**dict(before.objectives), **dict(before.prices), **dict(before)}
        values |= {name: value for name, value in self._asdict().items() if value is not None}
        terms = Terms(
            objectives=Objectives.model_validate(values),
            attainment_percent=values["attainment_percent"],
            prices=Prices.model_validate(values),
        )
        if self.attainment_percent is not None and terms.objectives == Objectives():
            raise InputError("--attainment needs an objective. Give --ttft-ms, --tpot-ms or --e2e-ms.")
        return terms


def show(result: Result, *, as_json: bool) -> int:
    """Returns the exit code."""
    print(brief_json(result) if as_json else result_text(result))
    if as_json and result.verdict != "pass":
        print(result.reason, file=sys.stderr)
    return EXIT_CODES[result.verdict]


def judge_again(path: Path, given: TermOptions, out: Path | None, *, as_json: bool) -> int:
    stored = read_result(path)
    points = [judge(each, each.raw, given.applied(each.terms)) for each in stored.points if each.raw]
    if len(points) < len(stored.points):
        raise InputError(f"{path}: it lacks the raw records, as --json does. Give the bench.json from --out.")
    result = result_of(points, stored.concurrencies if isinstance(stored, Sweep) else ())
    if out:
        ResultFolder(out).write(result)
    return show(result, as_json=as_json)


def show_comparison(a_path: Path, b_path: Path, out: Path | None, *, as_json: bool) -> None:
    a, b = read_result(a_path), read_result(b_path)
    comparison = compare(a, b, (str(a_path), str(b_path)))
    if out:
        with writing_to(out):
            write_atomically(out / "compare.html", comparison_page(comparison, a, b))
    print(
        comparison.model_dump_json(indent=2)
        if as_json
        else comparison_text(comparison, [*a.points, *b.points])
    )
