"""The options of `rackwright bench` that set the load, the objectives and the prices."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from qual.errors import InputError
from qual.words import printable
from rackwright.cli.options import number_option

GENERATED_USERS = 8
GENERATED_SECONDS = 60.0
_MOST_POINTS = 32


def _objective(flag: str, what: str) -> Any:
    return number_option(flag, "MS", 0.001, 10**9, f"Objective: the most that a request may take {what}.")


ConcurrencyOption = Annotated[
    str | None,
    typer.Option(
        "--concurrency",
        metavar="N[,N...]",
        help="Users, each in one session at a time. Several make a sweep. "
        f"Default: a trace's recorded times, or {GENERATED_USERS} for generated sessions.",
    ),
]
SecondsOption = Annotated[
    float | None,
    typer.Option(
        "--seconds",
        metavar="S",
        help=f"How long to measure. Default: a trace once through, or {GENERATED_SECONDS:g}.",
    ),
]
WarmUpOption = Annotated[
    float, typer.Option("--warm-up", metavar="S", help="Load that is not measured, first.")
]
RequestsOption = Annotated[int | None, typer.Option("--requests", metavar="N", help="Stop after this many.")]
SpeedOption = Annotated[
    float, typer.Option("--speed", metavar="FACTOR", help="Divides recorded starts and pauses.")
]
InFlightOption = Annotated[
    int | None,
    typer.Option("--max-in-flight", metavar="N", help="Further requests wait, and the wait counts."),
]
TimeoutOption = Annotated[float, typer.Option("--timeout", metavar="S", help="For one whole request.")]

TtftOption = Annotated[float | None, _objective("--ttft-ms", "to its first token")]
TpotOption = Annotated[float | None, _objective("--tpot-ms", "for each further token")]
E2eOption = Annotated[float | None, _objective("--e2e-ms", "in all")]
AttainmentOption = Annotated[
    float | None,
    number_option(
        "--attainment", "PERCENT", 1, 100, "The requests that must meet the objectives. Default: 99."
    ),
]
KwhPriceOption = Annotated[
    float | None,
    number_option("--price-per-kwh", "PRICE", 0, 10**9, "Of electricity. It needs an inventory."),
]
GpuPriceOption = Annotated[
    float | None,
    number_option("--price-per-gpu-hour", "PRICE", 0, 10**9, "Rent, or what a GPU costs to own."),
]
GpusOption = Annotated[
    int | None,
    number_option(
        "--gpus", "N", 1, 10**6, "The GPUs that are paid for. Default: those that serve the model."
    ),
]
OutOption = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Write bench.json and bench.html here.")
]


def parse_concurrencies(text: str | None) -> list[int]:
    """In rising order, so that a server which falls over does so last."""
    if text is None:
        return []
    words = re.findall(r"[^\s,;]+", text)
    if not 0 < len(words) <= _MOST_POINTS or not all(
        re.fullmatch(r"[1-9][0-9]{0,8}", word) for word in words
    ):
        raise InputError(
            f'--concurrency is "{printable(text[:80])}". Give a whole number above zero, '
            f"or for a sweep up to {_MOST_POINTS} of them, as in 1,4,16."
        )
    return sorted(set(map(int, words)))
