"""A run's figures, from its measurements. Every time counts from when the request was due."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Annotated, Any

from pydantic import BaseModel, Field, field_serializer, field_validator

from rackwright.bench import tokens
from rackwright.bench.distribution import Percentiles, percentiles
from rackwright.bench.measurements import Failure, Measurements, Request

TPOT_FORMULA = "(end-to-end time - time to first token) / (output tokens - 1)"
_UNMEASURED = dict.fromkeys(Percentiles.model_fields)
_NOTABLE_LAG_MS = 20
_NOTABLE_TOKEN_GAP = 0.1

_Milliseconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Objectives(BaseModel, frozen=True):
    """The most that each request may take."""

    ttft_ms: _Milliseconds | None = None
    tpot_ms: _Milliseconds | None = None
    e2e_ms: _Milliseconds | None = None


class Goodput(BaseModel, frozen=True):
    objectives: Objectives
    requests: int  # that succeeded and met every objective
    share: float  # of all requests, with those that failed or were cut off
    requests_per_second: float
    output_tokens_per_second: float


class Failures(BaseModel, frozen=True):
    cause: Failure
    count: int
    example: str


class Summary(BaseModel, frozen=True):
    """None means not measured. Token totals are of the requests that succeeded."""

    requests: int
    failed: int
    cut_off: int  # by the end of the run
    output_tokens: int
    output_tokens_estimated: bool
    peak_concurrency: int
    seconds: float
    interrupted: bool
    ttft_ms: Percentiles | None
    tpot_ms: Percentiles | None
    tpot_formula: str = TPOT_FORMULA
    e2e_ms: Percentiles | None
    interactivity_tokens_per_second: Percentiles | None  # 1 / tpot, so that p99 is the slow end
    requests_per_second: float | None
    output_tokens_per_second: float | None
    input_tokens_per_second: float | None
    goodput: Goodput | None
    input_tokens: int
    input_tokens_estimated: bool
    cached_input_tokens: int | None
    uncached_input_tokens: int | None
    cached_share: float | None
    ideal_cached_share: float | None  # by the trace, with one cache that forgets nothing
    failures: tuple[Failures, ...]
    client_lag_ms: Percentiles | None  # from due to sent, less any wait behind the cap
    notes: tuple[str, ...]

    # `ttft_ms.p50` is a fixed field, so it is there, as null, even if no token came.
    @field_serializer("ttft_ms")
    def _keep_fields(self, value: Percentiles | None) -> dict[str, float | None]:
        return value.model_dump() if value else dict(_UNMEASURED)

    @field_validator("ttft_ms", mode="before")
    @classmethod
    def _read_unmeasured(cls, value: Any) -> Any:
        return None if value == _UNMEASURED else value


def summarize(measurements: Measurements, objectives: Objectives | None = None) -> Summary:
    requests = [each for each in measurements.requests if each.measured]
    succeeded = [each for each in requests if each.succeeded]
    # The slowest requests are the likeliest to be stopped, so they stay in the percentiles.
    stopped = [each for each in requests if each.cut_off or each.failure is Failure.TIMEOUT]
    unanswered = [each for each in stopped if each.first_token_seconds is None]
    tpot = percentiles(ms for each in succeeded if (ms := _tpot_ms(each)) is not None)
    rates = tokens.rates(measurements)
    input_tokens = sum(map(tokens.input_tokens, succeeded))
    cached_share = tokens.cached_share(succeeded)
    cached = None if cached_share is None else round(cached_share * input_tokens)
    asked = sum(each.asked_input_tokens for each in succeeded)
    lag = percentiles(ms for each in requests if (ms := _lag_ms(each)) is not None)
    return Summary(
        requests=len(requests),
        failed=sum(each.failure is not None for each in requests),
        cut_off=sum(each.cut_off for each in requests),
        output_tokens=sum(map(tokens.output_tokens, succeeded)),
        output_tokens_estimated=any(each.output_tokens is None for each in succeeded),
        peak_concurrency=_peak_concurrency(measurements),
        seconds=measurements.window_seconds,
        interrupted=measurements.interrupted,
        ttft_ms=percentiles(
            (ms for each in succeeded + stopped if (ms := _ttft_ms(each)) is not None),
            at_least=map(_waited_ms, unanswered),
        ),
        tpot_ms=tpot,
        e2e_ms=percentiles(map(_e2e_ms, succeeded), at_least=map(_waited_ms, stopped)),
        interactivity_tokens_per_second=tpot and Percentiles(**{name: 1000 / ms for name, ms in tpot}),
        requests_per_second=rates and rates.requests,
        output_tokens_per_second=rates and rates.output_tokens,
        input_tokens_per_second=rates and rates.input_tokens,
        goodput=_goodput(requests, objectives, measurements.window_seconds),
        input_tokens=input_tokens,
        input_tokens_estimated=any(each.input_tokens is None for each in succeeded),
        cached_input_tokens=cached,
        uncached_input_tokens=None if cached is None else input_tokens - cached,
        cached_share=cached_share,
        ideal_cached_share=sum(each.reusable_tokens for each in succeeded) / asked if asked else None,
        failures=_failures(requests),
        client_lag_ms=lag,
        notes=(*measurements.notes, *_count_notes(succeeded), *_time_notes(stopped, lag)),
    )


def _ttft_ms(request: Request) -> float | None:
    first = request.first_token_seconds
    return None if first is None else 1000 * (first - request.due_seconds)


def _e2e_ms(request: Request) -> float:
    return 1000 * ((request.last_token_seconds or request.ended_seconds) - request.due_seconds)


def _waited_ms(request: Request) -> float:
    return 1000 * (request.ended_seconds - request.due_seconds)


def _tpot_ms(request: Request) -> float | None:
    """An answer that came all at once shows no pace."""
    first, last, count = (
        request.first_token_seconds,
        request.last_token_seconds,
        tokens.output_tokens(request),
    )
    if first is None or last is None or last <= first or request.chunks < 2 or count < 2:
        return None
    return 1000 * (last - first) / (count - 1)


def _lag_ms(request: Request) -> float | None:
    sent = request.sent_seconds
    return None if sent is None else max(1000 * (sent - request.due_seconds - request.queued_seconds), 0)


def _peak_concurrency(measurements: Measurements) -> int:
    """Of requests sent and not yet ended."""
    start, end = measurements.window_start_seconds, measurements.window_end_seconds
    changes = [
        change
        for each in measurements.requests
        if each.sent_seconds is not None and each.sent_seconds <= end and each.ended_seconds >= start
        for change in ((each.sent_seconds, 1), (each.ended_seconds, -1))
    ]
    return max(accumulate(step for _, step in sorted(changes)), default=0)


def _goodput(requests: Sequence[Request], objectives: Objectives | None, seconds: float) -> Goodput | None:
    if objectives is None or objectives == Objectives() or not requests or seconds <= 0:
        return None
    limits = (objectives.ttft_ms, objectives.tpot_ms, objectives.e2e_ms)
    good = [
        each
        for each in requests
        if each.succeeded
        and all(
            most is None or ms is None or ms <= most
            for ms, most in zip((_ttft_ms(each), _tpot_ms(each), _e2e_ms(each)), limits, strict=True)
        )
    ]
    return Goodput(
        objectives=objectives,
        requests=len(good),
        share=len(good) / len(requests),
        requests_per_second=len(good) / seconds,
        output_tokens_per_second=sum(map(tokens.output_tokens, good)) / seconds,
    )


def _failures(requests: Sequence[Request]) -> tuple[Failures, ...]:
    counts = Counter(each.failure for each in requests if each.failure)
    examples = {each.failure: each.detail for each in reversed(requests)}
    return tuple(Failures(cause=cause, count=n, example=examples[cause]) for cause, n in counts.most_common())


def _count_notes(succeeded: Sequence[Request]) -> Iterator[str]:
    if uncounted := sum(each.output_tokens is None for each in succeeded):
        yield (
            f"The server gave no token counts for {uncounted} of {len(succeeded)} answers, so output tokens "
            "and all that follows from them are estimates: the limit asked for where an answer reached it, "
            f"or else one token for {tokens.CHARACTERS_PER_TOKEN} characters, and at least one a chunk."
        )
    if succeeded and tokens.cached_share(succeeded) is None:
        yield (
            "The server does not say what it had cached. vLLM does with --enable-prompt-tokens-details, "
            "unless nothing was."
        )
    for kind, count, asked in (
        ("Prompts", tokens.input_tokens, sum(each.asked_input_tokens for each in succeeded)),
        ("Answers", tokens.output_tokens, sum(each.asked_output_tokens for each in succeeded)),
    ):
        if asked and abs((share := sum(map(count, succeeded)) / asked) - 1) > _NOTABLE_TOKEN_GAP:
            yield f"{kind} came to {share:.0%} of the workload's tokens, so the load differs from it."


def _time_notes(stopped: Sequence[Request], lag: Percentiles | None) -> Iterator[str]:
    if stopped:
        yield (
            f"Requests that timed out or were cut off by the end of the run ({len(stopped)}) count in the "
            "first-token and end-to-end times as taking longer than they had waited, so the highest figures "
            "may be lower bounds. Time per output token is of whole answers only."
        )
    if lag and lag.p99 > _NOTABLE_LAG_MS:
        yield (
            f"This client sent requests up to {lag.p99:.0f} ms late (P99), which is part of the times shown. "
            "Many were due at once, or its machine is busy."
        )
