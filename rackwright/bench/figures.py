"""The figures that the terminal, the page and a comparison all show, each named once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rackwright.bench.report import BenchReport

# A percentile rests on the requests beyond it. With fewer than ten there, another run gives another figure.
LEAST_REQUESTS = {"p50": 20, "p75": 40, "p99": 1000}
_MOST = 1e100  # beyond it lie infinity, and what only a damaged file holds
TIMES = {
    "ttft_ms": "Time to first token, ms",
    "tpot_ms": "Time per output token, ms",
    "e2e_ms": "End to end, ms",
    "interactivity_tokens_per_second": "Interactivity, tokens/s a user",
}


@dataclass(frozen=True)
class Figure:
    path: str  # in the report's JSON
    title: str
    scale: float = 1

    def of(self, report: BenchReport) -> float | None:
        value: object = report
        for name in self.path.split("."):
            value = getattr(value, name, None)
        return value if isinstance(value, int | float) and abs(value) < _MOST else None

    def text(self, value: float | None) -> str:
        return "not measured" if value is None else number(value * self.scale)

    def shown(self, report: BenchReport) -> str:
        return self.text(self.of(report))

    def is_noise(self, report: BenchReport) -> bool:
        return report.succeeded < LEAST_REQUESTS.get(self.path.rpartition(".")[2], 0)


def number(value: float) -> str:
    """At least three significant digits, and never an exponent."""
    if isinstance(value, int) or value == 0:
        return f"{value:,.0f}"
    exponent = int(f"{value:.2e}".partition("e")[2])
    return f"{value:,.{max(0, 2 - exponent)}f}"


def percentiles_of(field: str) -> list[Figure]:
    return [Figure(f"{field}.{name}", f"{TIMES[field]}, {name.upper()}") for name in LEAST_REQUESTS]


LATENCY = "Latency"
_SECTIONS = {
    "Requests": [
        Figure("requests", "Requests"),
        Figure("failed", "Failed"),
        Figure("cut_off", "Cut off by the end of the run"),
        Figure("peak_concurrency", "Most in flight at once"),
        Figure("seconds", "Timed window, s"),
    ],
    LATENCY: [figure for field in TIMES for figure in percentiles_of(field)],
    "Throughput": [
        Figure("output_tokens_per_second", "Output tokens/s"),
        Figure("input_tokens_per_second", "Input tokens/s, cached or not"),
        Figure("requests_per_second", "Requests/s"),
    ],
    "Tokens": [
        Figure("output_tokens", "Output"),
        Figure("uncached_input_tokens", "Input, uncached"),
        Figure("cached_input_tokens", "Input, cached"),
        Figure("input_tokens", "Input, in all"),
        Figure("cached_share", "Cached, % of input", 100),
        Figure("ideal_cached_share", "Cached by a perfect cache, % of input", 100),
    ],
    "Goodput": [
        Figure("goodput.share", "Requests that met the objectives, %", 100),
        Figure("goodput.requests_per_second", "Good requests/s"),
        Figure("goodput.output_tokens_per_second", "Good output tokens/s"),
    ],
    "Energy": [
        Figure("energy.mean_watts", "Mean power at the wall, W"),
        Figure("energy.mean_gpu_watts", "Mean power of the cards alone, W"),
        Figure("energy.provisioned_watts", "Provisioned power, W"),
        Figure("energy.joules", "Energy, Wh", 1 / 3600),
        *(
            Figure(f"energy.{field}.{kind}", f"{kind.capitalize()} {title}")
            for field, title in {
                "tokens_per_joule": "tokens per joule",
                "tokens_per_second_per_measured_megawatt": "tokens/s per measured MW",
                "tokens_per_second_per_provisioned_megawatt": "tokens/s per provisioned MW",
            }.items()
            for kind in ("output", "total")
        ),
    ],
    "Cost": [
        Figure("cost.per_hour", "Per hour"),
        *(
            Figure(f"cost.per_million_tokens.{kind}", f"Per million {kind} tokens")
            for kind in ("output", "input", "total")
        ),
    ],
}


def sections(reports: Sequence[BenchReport]) -> Iterator[tuple[str, list[Figure]]]:
    """Goodput, energy and cost are left out where none of the runs asked for them."""
    for title, figures in _SECTIONS.items():
        if any(getattr(each, title.lower(), title) is not None for each in reports):
            yield title, figures
