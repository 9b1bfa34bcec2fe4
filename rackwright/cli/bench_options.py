"""The options of `rackwright bench` that set the load, the objectives and the prices."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qual.errors import InputError
from qual.words import printable
from rackwright.bench.load import RANGES, Load
from rackwright.cli.options import check_range, number_option

if TYPE_CHECKING:  # it is slow to import, and --help does not need it
    from rackwright.bench.report import Terms

GENERATED_USERS = 8
GENERATED_SECONDS = 60.0
_MOST_POINTS = 32


def _load_option(flag: str, metavar: str, field: str, text: str) -> Any:
    return number_option(flag, metavar, *RANGES[field], text)


@dataclass(frozen=True)
class LoadOptions:
    concurrency: Annotated[
        str | None,
        typer.Option(
            "--concurrency",
            metavar="N[,N...]",
            help="Users, each in one session at a time. Several make a sweep. "
            f"Default: a trace's recorded times, or {GENERATED_USERS} for generated sessions.",
        ),
    ] = None
    seconds: Annotated[
        float | None,
        _load_option(
            "--seconds",
            "SECONDS",
            "seconds",
            f"How long to measure. Default: a trace once through, or {GENERATED_SECONDS:g}.",
        ),
    ] = None
    warm_up_seconds: Annotated[
        float,
        _load_option("--warm-up-seconds", "SECONDS", "warm_up_seconds", "Load that comes first, unmeasured."),
    ] = Load.warm_up_seconds
    most_requests: Annotated[
        int | None,
        _load_option("--requests", "N", "most_requests", "Stop after this many measured requests."),
    ] = None
    speed: Annotated[
        float, _load_option("--speed", "FACTOR", "speed", "Divides recorded starts and pauses.")
    ] = Load.speed
    most_in_flight: Annotated[
        int | None,
        _load_option("--max-in-flight", "N", "most_in_flight", "Further requests wait, and the wait counts."),
    ] = None
    timeout_seconds: Annotated[
        float, _load_option("--timeout", "SECONDS", "timeout_seconds", "A request that takes longer fails.")
    ] = Load.timeout_seconds

    def loads(self, *, is_generated: bool) -> list[Load]:
        """One for each point of a sweep. Generated sessions have no times to be played at."""
        fields, concurrencies = dict(vars(self)), _parse_concurrencies(self.concurrency)
        del fields["concurrency"]
        if is_generated:
            concurrencies = concurrencies or [GENERATED_USERS]
            if self.seconds is None and self.most_requests is None:
                fields["seconds"] = GENERATED_SECONDS
        return [Load(users, **fields) for users in concurrencies] or [Load(**fields)]


def _objective(flag: str, what: str) -> Any:
    return number_option(flag, "MS", 0.001, 10**9, f"Objective: the most that a request may take {what}.")


@dataclass(frozen=True)
class TermOptions:
    ttft_ms: Annotated[float | None, _objective("--max-ttft-ms", "to its first token")] = None
    tpot_ms: Annotated[float | None, _objective("--max-tpot-ms", "for each further token")] = None
    e2e_ms: Annotated[float | None, _objective("--max-e2e-ms", "in all")] = None
    attainment_percent: Annotated[
        float | None,
        number_option(
            "--attainment-percent",
            "PERCENT",
            1,
            100,
            "The requests that must meet the objectives. Default: 99.",
        ),
    ] = None
    per_kwh: Annotated[
        float | None,
        number_option("--price-per-kwh", "PRICE", 0, 10**9, "What electricity costs. It needs an inventory."),
    ] = None
    per_gpu_hour: Annotated[
        float | None,
        number_option("--price-per-gpu-hour", "PRICE", 0, 10**9, "Rent, or what a GPU costs to own."),
    ] = None
    gpus: Annotated[
        int | None,
        number_option(
            "--paid-gpus", "N", 1, 10**6, "The GPUs at that price. Default: those that serve the model."
        ),
    ] = None

    def applied(self, before: "Terms | None" = None) -> "Terms":
        """What is not given stays as it was."""
        from rackwright.bench.cost import Prices
        from rackwright.bench.report import Terms
        from rackwright.bench.summary import Objectives

        before = before or Terms()
        values = {**dict(before.objectives), **dict(before.prices), **dict(before)}
        values |= {name: value for name, value in vars(self).items() if value is not None}
        terms = Terms(
            objectives=Objectives.model_validate(values),
            attainment_percent=values["attainment_percent"],
            prices=Prices.model_validate(values),
        )
        if self.attainment_percent is not None and terms.objectives == Objectives():
            raise InputError(
                "--attainment-percent needs an objective. Give --max-ttft-ms, --max-tpot-ms or --max-e2e-ms."
            )
        return terms


def _parse_concurrencies(text: str | None) -> list[int]:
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
    concurrencies = sorted(set(map(int, words)))
    check_range("--concurrency", concurrencies[-1], *RANGES["users"])
    return concurrencies
