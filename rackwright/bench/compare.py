"""Two stored runs, or sweeps, side by side. No I/O."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel

from qual.errors import InputError
from rackwright.bench import sentences
from rackwright.bench.figures import LEAST_REQUESTS, Figure, sections
from rackwright.bench.report import BenchReport
from rackwright.bench.sweep import Result
from rackwright.words import listing


class Change(BaseModel, frozen=True):
    a: int | float | None
    b: int | float | None
    percent: float | None  # from A to B. None where either is unknown, or A is zero
    noise: bool  # one of the runs has too few requests for this percentile


class Pair(BaseModel, frozen=True):
    concurrency: int | None  # None unless both ran at the same
    figures: dict[str, Change]  # by their place in a report's JSON


class Side(BaseModel, frozen=True):
    name: str
    model: str
    url: str
    workload: str
    simulated: bool
    notes: list[str]


class Comparison(BaseModel, frozen=True):
    format: Literal[1] = 1
    a: Side
    b: Side
    pairs: list[Pair]
    warnings: list[str]


def compare(a: Result, b: Result, names: tuple[str, str]) -> Comparison:
    pairs = _paired(a, b)
    if not pairs:
        ran = (listing(each.load.users or "as recorded" for each in side.points) for side in (a, b))
        raise InputError(
            f"{' and '.join(names)} have no concurrency in common ({' against '.join(ran)}). "
            "Run both with the same --concurrency."
        )
    figures = [figure for _, section in sections([*a.points, *b.points]) for figure in section]
    warnings = [warning for pair in pairs for warning in _differences(*pair)]
    return Comparison(
        a=_side(names[0], a),
        b=_side(names[1], b),
        pairs=[
            Pair(
                concurrency=one.load.users if one.load.users == other.load.users else None,
                figures={figure.path: _change(figure, one, other) for figure in figures},
            )
            for one, other in pairs
        ],
        warnings=[*dict.fromkeys(warnings), *_doubts(a, b, pairs)],
    )


def _paired(a: Result, b: Result) -> list[tuple[BenchReport, BenchReport]]:
    if len(a.points) == len(b.points) == 1:
        return [(a.points[0], b.points[0])]
    return [(one, other) for one in a.points for other in b.points if one.load.users == other.load.users]


def _side(name: str, result: Result) -> Side:
    first = result.points[0]
    return Side(
        name=name,
        model=first.model,
        url=first.url,
        workload=sentences.workload_text(first),
        simulated=any(each.simulated for each in result.points),
        notes=sentences.notes(result.points),
    )


def _change(figure: Figure, one: BenchReport, other: BenchReport) -> Change:
    a, b = figure.of(one), figure.of(other)
    percent = 100 * (b - a) / a if a and b is not None else None
    return Change(a=a, b=b, percent=percent, noise=figure.is_noise(one) or figure.is_noise(other))


def _differences(a: BenchReport, b: BenchReport) -> Iterator[str]:
    """Those that change the figures, whatever the server does."""
    if a.workload.fingerprint != b.workload.fingerprint:
        yield (
            "The workloads differ, so a change need not come from the server. "
            "Run both with the same --trace or --seed, and the same --context."
        )
    for say in (sentences.users_text, sentences.pace_text):
        if say(a.load) != say(b.load):
            yield f"The loads differ. A: {say(a.load)}. B: {say(b.load)}."
    if a.model != b.model:
        yield f"The models differ, and may count tokens differently: {a.model} and {b.model}."
    if a.terms.objectives != b.terms.objectives:
        yield "The objectives differ, so goodput is not comparable. `bench report` judges a run by others."
    if a.terms.prices != b.terms.prices:
        yield "The prices differ. `bench report` prices a run again."
    if a.energy and b.energy and len({a.energy.source, b.energy.source} - {None}) > 1:
        yield "One run's power is from meters and the other's from the cards, so they are not comparable."
    if bool(a.simulated) != bool(b.simulated):
        yield f"Only {'A' if a.simulated else 'B'} is known to have run on simulated GPUs."


def _doubts(a: Result, b: Result, pairs: list[tuple[BenchReport, BenchReport]]) -> Iterator[str]:
    for at, (label, side) in enumerate((("A", a), ("B", b))):
        if side.verdict != "pass":
            yield f"{label}'s verdict is {side.verdict}. {side.reason}"
        if alone := [each.load.users for each in side.points if not any(each is pair[at] for pair in pairs)]:
            yield f"Only {label} ran at a concurrency of {listing(alone)}."
    fewest = min(each.succeeded for pair in pairs for each in pair)
    if noisy := [
        f"{name.upper()} takes {least:,}" for name, least in LEAST_REQUESTS.items() if fewest < least
    ]:
        yield (
            f"As few as {fewest:,} requests succeeded in a run, so changes marked as noise may be chance: "
            f"{listing(noisy)}."
        )
