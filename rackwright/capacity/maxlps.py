"""NVIDIA's MaxLPS evaluation with Nscale: its table worked out again, and its power as our model predicts it.

The source is "How NVIDIA DSX MaxLPS Maximizes AI Factory Throughput and Efficiency", NVIDIA Technical Blog,
27 September 2026.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, computed_field

from qual.profile import builtin_profiles
from rackwright.capacity.model.hardware import Rates
from rackwright.capacity.model.parameters import parameters
from rackwright.capacity.model.timing import times_of
from rackwright.capacity.model.work import Work
from rackwright.site.wall import input_watts, output_watts

BUDGET_WATTS = 264_400
INPUT_TOKENS, OUTPUT_TOKENS = 8192, 1024
GPUS_PER_NODE = 4
# Not in the article. A GB300 NVL72 is rated at 1.1 EFLOPS of dense FP4 on 72 GPUs of 1,400 W and 8 TB/s.
RATED_WATTS = 1400
_GB300 = Rates(tflops=1.1e6 / 72, memory_gb_per_second=8000, link_gb_per_second=900)
# Kimi K2.5's prompts: 32B active parameters, and 61 layers of 64 heads of 128. Its split is not published.
_KIMI = Work(61, 0, 0, 0, token_flops=2 * 32e9, attention_flops=4 * 61 * 64 * 128, exchanged_token_bytes=0)
_HOST_PROFILE = "rtx4090x4"
_SUMMED_TOLERANCE = 0.001  # the article "normalizes" its totals, and does not say how


@dataclass(frozen=True)
class Instance:
    gpus: int
    output_tokens_per_second: float


@dataclass(frozen=True)
class Power:
    gpu_watts: float
    total_watts: float

    @property
    def other_watts(self) -> float:
        return self.total_watts - self.gpu_watts


@dataclass(frozen=True)
class Run:
    instances: tuple[Instance, ...]  # a high-throughput one first
    measured: Power

    @property
    def gpus(self) -> int:
        return sum(each.gpus for each in self.instances)

    @property
    def tokens_per_second(self) -> float:
        """The article gives each instance's output, and a total that counts the input too."""
        output = sum(each.output_tokens_per_second for each in self.instances)
        return output * (INPUT_TOKENS + OUTPUT_TOKENS) / OUTPUT_TOKENS


STATIC = Run((*[Instance(52, 59_153)] * 2, Instance(36, 2265)), Power(97_000, 166_200))
MANAGED = Run((*[Instance(52, 59_220)] * 3, Instance(36, 2265)), Power(131_800, 198_900))


class Figure(BaseModel):
    name: str
    computed: float
    published: float
    decimals: int  # as published
    agrees: bool


class Prediction(BaseModel):
    name: str
    predicted_kilowatts: float
    published_kilowatts: float

    @computed_field  # type: ignore[prop-decorator]
    @property
    def error_percent(self) -> float:
        return 100 * (self.predicted_kilowatts / self.published_kilowatts - 1)


class Comparison(BaseModel):
    format: Literal[1] = 1
    arithmetic: list[Figure]
    predicted: list[Prediction]  # with no published power among its inputs
    calibrated: list[Prediction]  # the managed run, given the static run's power
    assumptions: list[str]

    @property
    def agrees(self) -> bool:
        return all(each.agrees for each in self.arithmetic)


def compare(static: Run = STATIC, managed: Run = MANAGED) -> Comparison:
    return Comparison(
        arithmetic=list(_arithmetic(static, managed)),
        predicted=[*_predicted("Static", static), *_predicted("Managed", managed)],
        calibrated=list(_calibrated(static, managed)),
        assumptions=list(_assumptions(static)),
    )


def _figure(name: str, computed: float, published: float, decimals: int = 0, tolerance: float = 0) -> Figure:
    agrees = abs(computed - published) <= max(0.5 * 10.0**-decimals, tolerance * published)
    return Figure(name=name, computed=computed, published=published, decimals=decimals, agrees=agrees)


def _gain_percent(before: float, after: float) -> float:
    return 100 * (after / before - 1)


def _arithmetic(static: Run, managed: Run) -> Iterator[Figure]:
    published = ((35, 140, 1_084_503, 4.10, 62.9), (48, 192, 1_618_443, 6.12, 75.2))
    runs = {"Static": static, "Managed": managed}
    for (name, run), (nodes, gpus, tokens, per_watt, used) in zip(runs.items(), published, strict=True):
        yield _figure(f"{name}: nodes", run.gpus / GPUS_PER_NODE, nodes)
        yield _figure(f"{name}: GPUs", run.gpus, gpus)
        yield _figure(f"{name}: tokens/s", run.tokens_per_second, tokens, tolerance=_SUMMED_TOLERANCE)
        yield _figure(
            f"{name}: tokens/s per provisioned watt", run.tokens_per_second / BUDGET_WATTS, per_watt, 2
        )
        yield _figure(
            f"{name}: % of the budget drawn", 100 * run.measured.total_watts / BUDGET_WATTS, used, 1
        )
    yield _figure("Instances added", len(managed.instances) - len(static.instances), 1)
    yield _figure("GPUs added", managed.gpus - static.gpus, 52)
    alone, beside = static.instances[0], managed.instances[0]
    gains = (
        ("GPUs", static.gpus, managed.gpus, 37.1),
        ("tokens/s", static.tokens_per_second, managed.tokens_per_second, 49.2),
        ("output of one instance", alone.output_tokens_per_second, beside.output_tokens_per_second, 0.1),
        ("GPU power", static.measured.gpu_watts, managed.measured.gpu_watts, 35.9),
        ("total power", static.measured.total_watts, managed.measured.total_watts, 19.7),
    )
    for name, before, after, percent in gains:
        yield _figure(f"% more {name}", _gain_percent(before, after), percent, 1)


def prefill_share(instance: Instance) -> float:
    """Of its cards' time. They decode for the rest, since the load never lets them idle."""
    times = times_of(_KIMI, _GB300, parameters().steps)
    prompt_seconds = INPUT_TOKENS * (times.prompt_token_seconds + times.attention_seconds * INPUT_TOKENS / 2)
    return min(1, instance.output_tokens_per_second / OUTPUT_TOKENS * prompt_seconds / instance.gpus)


def predict(instances: tuple[Instance, ...], decode_share: float | None = None) -> Power:
    share = decode_share or parameters().data_centre_decode_shares[1]
    gpu_watts = RATED_WATTS * sum(
        each.gpus * (share + (1 - share) * prefill_share(each)) for each in instances
    )
    host_share, efficiency = _host()
    host_watts = host_share * RATED_WATTS * sum(each.gpus for each in instances)
    return Power(gpu_watts, input_watts(output_watts(gpu_watts, host_watts, hosts=1), efficiency))


def _host() -> tuple[float, float]:
    """The reference node's host as a share of its cards' rating, and its supplies' efficiency."""
    node = builtin_profiles()[_HOST_PROFILE]
    return node.host_watts / (node.gpu_count * node.power_limit_watts), node.supply_efficiency


def _prediction(name: str, watts: float, published_watts: float) -> Prediction:
    return Prediction(name=name, predicted_kilowatts=watts / 1000, published_kilowatts=published_watts / 1000)


def _predicted(name: str, run: Run) -> Iterator[Prediction]:
    power = predict(run.instances)
    yield _prediction(f"{name}: total", power.total_watts, run.measured.total_watts)
    yield _prediction(f"{name}: GPUs", power.gpu_watts, run.measured.gpu_watts)
    yield _prediction(f"{name}: all else", power.other_watts, run.measured.other_watts)


def _calibrated(static: Run, managed: Run) -> Iterator[Prediction]:
    before, after = predict(static.instances), predict(managed.instances)
    known, published, growth = static.measured, managed.measured, managed.gpus / static.gpus
    gpu_watts = known.gpu_watts * after.gpu_watts / before.gpu_watts
    other_watts = known.other_watts * after.other_watts / before.other_watts
    yield _prediction("Total, by the model", gpu_watts + other_watts, published.total_watts)
    yield _prediction("Total, by GPU count", known.total_watts * growth, published.total_watts)
    yield _prediction("GPUs, by the model", gpu_watts, published.gpu_watts)
    yield _prediction("GPUs, by GPU count", known.gpu_watts * growth, published.gpu_watts)


def _assumptions(static: Run) -> Iterator[str]:
    least, usual, most = parameters().data_centre_decode_shares
    low, high = (predict(static.instances, share).total_watts / 1000 for share in (least, most))
    yield (
        f"A card draws its {RATED_WATTS:,} W in prefill, and {usual:.0%} of that in decode, as Splitwise's "
        f"A100s did. Their range, {least:.0%} to {most:.0%}, would put the static total at {low:.0f} to "
        f"{high:.0f} kW."
    )
    yield (
        f"Prefill takes {prefill_share(static.instances[0]):.0%} of a high-throughput instance's time: its "
        "published output, at the rated FP4 speed and Splitwise's efficiency. No card idles or meets a limit."
    )
    host_share, efficiency = _host()
    yield (
        f"As on the reference node, hosts draw {host_share:.0%} of their cards' rating, supplies lose "
        f"{1 - efficiency:.0%}, and a node that is not in the run draws nothing. There are no switches."
    )
