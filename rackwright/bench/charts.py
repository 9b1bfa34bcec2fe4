"""The charts of a run, and of sweeps."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean, median

from qual.reports.chart import Chart, Reference, Series, line_chart
from rackwright.bench.boundary import ServingNode
from rackwright.bench.energy import nodes_in_service
from rackwright.bench.figures import Figure
from rackwright.bench.measurements import Measurements
from rackwright.bench.report import BenchReport, Raw
from rackwright.bench.telemetry import NodeSample, Sample

_STEPS = 120
_LEAST_SECONDS = 1e-6
_MOST_SAMPLES = 600
_SECONDS = "Seconds from the start"


def run_charts(report: BenchReport) -> Iterator[Chart]:
    if report.raw is None or not report.succeeded or report.seconds < _LEAST_SECONDS:
        return
    seen = report.raw.measurements
    warmed = [Reference("Warm-up ends", seen.window_start_seconds)] if seen.window_start_seconds else []
    most_ms = report.terms.objectives.ttft_ms
    yield line_chart("Requests in flight", _SECONDS, [_in_flight(seen)], uprights=warmed, x_from_zero=True)
    yield line_chart(
        "Time to first token, ms",
        "Seconds from the start, when due",
        _first_tokens(seen),
        levels=[Reference("Objective", most_ms)] if most_ms else [],
        uprights=warmed,
        x_from_zero=True,
    )
    if report.energy and (power := list(_power(report.raw))):
        yield line_chart(
            f"Power at the wall{' (simulated)' * bool(report.simulated)}, W",
            _SECONDS,
            power,
            levels=[Reference("Provisioned", report.energy.provisioned_watts)],
            uprights=warmed,
            x_from_zero=True,
        )


def sweep_charts(sweeps: Mapping[str, Sequence[BenchReport]]) -> Iterator[Chart]:
    """One line for each sweep, by name."""
    interactivity = Figure("interactivity_tokens_per_second.p50", "Interactivity at P50, tokens/s a user")
    concurrency = Figure("load.users", "Concurrency")
    for up, across in (
        (Figure("output_tokens_per_second", "Throughput, output tokens/s"), interactivity),
        (Figure("energy.tokens_per_joule.output", "Output tokens per joule"), interactivity),
        (Figure("ttft_ms.p50", "Time to first token at P50, ms"), concurrency),
        (Figure("ttft_ms.p99", "Time to first token at P99, ms"), concurrency),
    ):
        is_labelled = across is interactivity
        series = [_curve(name, points, across, up, is_labelled) for name, points in sweeps.items()]
        if any(y is not None for each in series for _, y in each.points):
            note = "Each point shows its concurrency." if is_labelled else ""
            yield line_chart(up.title, across.title, series, note=note, x_from_zero=True)


def _curve(name: str, points: Sequence[BenchReport], across: Figure, up: Figure, labelled: bool) -> Series:
    placed = [(x, each) for each in points if (x := across.of(each)) is not None]
    labels = [str(each.load.users or "") for _, each in placed if labelled]
    return Series(name, [(x, up.of(each)) for x, each in placed], labels)


def _in_flight(seen: Measurements) -> Series:
    spans = [
        (each.sent_seconds, each.ended_seconds) for each in seen.requests if each.sent_seconds is not None
    ]
    sent, ended = (sorted(span[end] for span in spans) for end in (0, 1))
    moments = ((step + 0.5) * seen.window_end_seconds / _STEPS for step in range(_STEPS))
    return Series("In flight", [(at, bisect_right(sent, at) - bisect_right(ended, at)) for at in moments])


def _first_tokens(seen: Measurements) -> list[Series]:
    waits = [
        (each.due_seconds, 1000 * (each.first_token_seconds - each.due_seconds))
        for each in seen.requests
        if each.first_token_seconds is not None and each.due_seconds <= seen.window_end_seconds
    ]
    steps = _in_steps(waits, seen.window_end_seconds / 30)
    return [
        Series(name, [(at, choose(values)) for at, values in steps])
        for name, choose in (("Median", median), ("Longest", max))
    ]


def _in_steps(points: Sequence[tuple[float, float]], step_seconds: float) -> list[tuple[float, list[float]]]:
    steps: dict[float, list[tuple[float, float]]] = {}
    for at, value in sorted(points):
        steps.setdefault(at // step_seconds, []).append((at, value))
    return [(fmean(at for at, _ in step), [value for _, value in step]) for step in steps.values()]


def _power(raw: Raw) -> Iterator[Series]:
    if raw.telemetry is None or raw.boundary is None:
        return
    samples, nodes = raw.telemetry.samples, nodes_in_service(raw.telemetry, raw.boundary)
    stride = 1 + len(samples) // _MOST_SAMPLES
    lines: dict[str, list[tuple[float, float | None]]] = {}
    for sample in samples[::stride]:
        at = max(sample.at_unix_seconds - raw.measurements.started_at, 0)
        for name, watts in _watts_in(sample, nodes, raw.boundary.meters).items():
            line = lines.setdefault(name, [])
            if line and at - line[-1][0] > stride * raw.telemetry.longest_step_seconds:
                line.append((at, None))
            line.append((at, watts))
    yield from (Series(name, line) for name, line in lines.items() if any(watts for _, watts in line))


def _watts_in(
    sample: Sample, nodes: Mapping[str, ServingNode], meters: Sequence[str]
) -> dict[str, float | None]:
    def at_the_wall(readings: Callable[[NodeSample], Sequence[float | None]]) -> float | None:
        totals = {name: _sum(readings(sample.nodes[name])) for name in nodes.keys() & sample.nodes}
        return _sum(
            [
                None if (watts := totals.get(name)) is None else node.at_the_wall(watts)
                for name, node in nodes.items()
            ]
        )

    circuits = (sample.circuits.get(name) for name in meters)
    return {
        "Cards plus host load": at_the_wall(lambda node: node.draws_watts),
        "What the limits allow": at_the_wall(lambda node: node.limits_watts),
        "Meters": _sum([each.measured_watts if each else None for each in circuits]),
    }


def _sum(readings: Sequence[float | None]) -> float | None:
    return sum(filter(None, readings)) if readings and None not in readings else None
