"""Showing a result, and what `rackwright bench` does with stored ones."""

import sys
from pathlib import Path

from qual.errors import InputError
from qual.files import writing_to
from qual.progress import progress
from rackwright.bench.compare import compare
from rackwright.bench.page import comparison_page
from rackwright.bench.report import EXIT_CODES, judge
from rackwright.bench.storage import ResultFolder, brief_json, read_result
from rackwright.bench.sweep import Result, Sweep, result_of
from rackwright.bench.terminal import comparison_text, result_text
from rackwright.cli.bench_options import TermOptions
from rackwright.files import write_atomically


def show(result: Result, *, as_json: bool) -> int:
    """Returns the exit code."""
    print(brief_json(result) if as_json else result_text(result))
    if as_json and result.verdict != "pass":
        print(result.reason, file=sys.stderr)
    return EXIT_CODES[result.verdict]


def judge_again(path: Path, given: TermOptions, out: Path | None, *, as_json: bool) -> int:
    with progress(f"Judging {path}"):
        stored = read_result(path)
        points = [judge(each, each.raw, given.applied(each.terms)) for each in stored.points if each.raw]
    if len(points) < len(stored.points):
        raise InputError(f"{path}: it lacks the raw records, as --json does. Give the bench.json from --out.")
    result = result_of(points, stored.concurrencies if isinstance(stored, Sweep) else ())
    if out:
        ResultFolder(out).write(result)
    return show(result, as_json=as_json)


def show_comparison(a_path: Path, b_path: Path, out: Path | None, *, as_json: bool) -> None:
    with progress("Reading both runs"):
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
