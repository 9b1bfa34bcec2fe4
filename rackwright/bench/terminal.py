"""Results and comparisons as lines of text."""

from collections.abc import Iterable, Iterator, Sequence

from qual.words import printable
from rackwright.bench import sentences
from rackwright.bench.compare import Change, Comparison
from rackwright.bench.figures import LATENCY, LEAST_REQUESTS, TIMES, Figure, percentiles_of, sections
from rackwright.bench.report import BenchReport
from rackwright.bench.sweep import Result
from rackwright.words import columns


def result_text(result: Result) -> str:
    points, first = result.points, result.points[0]
    heading = [
        f"{first.model} at {first.url}",
        f"Workload: {sentences.workload_text(first)}",
        f"Load: {sentences.load_text([each.load for each in points])}",
        *([sentences.SIMULATED] if any(each.simulated for each in points) else []),
    ]
    measured = any(each.requests for each in points)
    return _joined(
        heading,
        *(_tables(points) if measured else ()),
        sentences.methods(points) if measured else (),
        (f"Note: {each}" for each in sentences.notes(points)),
        [f"{result.verdict.upper()}: {result.reason}"],
    )


def comparison_text(comparison: Comparison, reports: Sequence[BenchReport]) -> str:
    """`reports` are all the points of both sides."""
    sides = {"A": comparison.a, "B": comparison.b}
    figures = [figure for _, section in sections(reports) for figure in section]
    return _joined(
        (
            f"{label}: {side.name}: {side.model}{' on (simulated) GPUs' * side.simulated}, {side.workload}"
            for label, side in sides.items()
        ),
        *(
            _table(
                [
                    [f"Concurrency {pair.concurrency}" if pair.concurrency else "", *sides, "Change"],
                    *([each.title, *change_cells(each, pair.figures[each.path])] for each in figures),
                ]
            )
            for pair in comparison.pairs
        ),
        (f"Note on {label}: {note}" for label, side in sides.items() for note in side.notes),
        (f"Warning: {each}" for each in comparison.warnings),
    )


def change_cells(figure: Figure, change: Change) -> list[str]:
    percent = "" if change.percent is None else f"{'(noise) ' * change.noise}{change.percent:+.1f}%"
    return [figure.text(change.a), figure.text(change.b), percent]


def _tables(points: Sequence[BenchReport]) -> Iterator[Iterable[str]]:
    if len(points) > 1:
        rows = [["Concurrency", *(str(each.load.users) for each in points)]]
        for title, figures in sections(points):
            rows += [[title, *[""] * len(points)]]
            rows += [[f"  {figure.title}", *map(figure.shown, points)] for figure in figures]
        yield _table(rows)
        return
    for title, figures in sections(points):
        if title == LATENCY:
            rows = [
                [f"  {name}", *(each.shown(points[0]) for each in percentiles_of(field))]
                for field, name in TIMES.items()
            ]
            yield _table([[title, *map(str.upper, LEAST_REQUESTS)], *rows])
        else:
            yield _table([[title, ""], *([f"  {each.title}", each.shown(points[0])] for each in figures)])


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    return (line.removeprefix("  ") for line in columns(rows, set(range(1, len(rows[0])))))


def _joined(*paragraphs: Iterable[str]) -> str:
    """Names and errors are other people's text, which must not drive the terminal."""
    return "\n\n".join(filter(None, ("\n".join(map(printable, lines)) for lines in paragraphs)))
