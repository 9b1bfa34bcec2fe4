"""From the runs of one load to what each fleet served, and how the fleets differ. It judges nothing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rackwright.bench.distribution import percentiles
from rackwright.capacity.simulation.load import Peaks
from rackwright.capacity.simulation.outcome import Run, Strain
from rackwright.capacity.study.bootstrap import Bootstrap, exact_change
from rackwright.capacity.study.fitting import full_limits
from rackwright.capacity.study.fleets import gpu_count
from rackwright.capacity.study.report import Case, Change, Fleet, Served
from rackwright.capacity.study.sizes import kind_of
from rackwright.power.allocation.grid import Floats
from rackwright.site.constraints import site_constraints
from rackwright.site.model import Site

GPUS, TOKENS = "gpus", "output_tokens_per_second"
TIMES = ("ttft_ms", "tpot_ms", "e2e_ms")
PERCENTS = (50, 75, 99)

_BASELINES: dict[Fleet, tuple[Fleet, ...]] = {
    "static": (),
    "uniform": ("static",),
    "dynamic": ("static", "uniform"),
}
_PERIODS_OF_A_RUN = 1 << 16


def measure_case(
    peaks: Peaks, static: Site, larger: Site, runs: Mapping[Fleet, Sequence[Run]], seed: int
) -> Case:
    """The static fleet's runs are the larger fleet's at the full limit, and are scaled to its nodes here."""
    pooled = {
        fleet: _Pooled(each, static if fleet == "static" else larger, larger) for fleet, each in runs.items()
    }
    bootstrap = Bootstrap(np.concatenate([each.blocks for each in pooled.values()]), seed)
    served = {fleet: each.served() for fleet, each in pooled.items()}
    drawn = {fleet: each.drawn(bootstrap) for fleet, each in pooled.items()}

    def changes(before: Fleet, after: Fleet) -> dict[str, Change]:
        ends = {
            name: (value_of(served[before], name), value_of(served[after], name)) for name in drawn[after]
        }
        return {GPUS: exact_change(served[before].gpus, served[after].gpus)} | {
            name: bootstrap.change(old, new, drawn[before][name], drawn[after][name])
            for name, (old, new) in ends.items()
            if old and new is not None
        }

    for fleet, baselines in _BASELINES.items():
        served[fleet].against = {baseline: changes(baseline, fleet) for baseline in baselines}
    full = full_limits(static)
    served["static"].exceeded = [str(each) for each in site_constraints(static) if not each.fits(full)]
    served["static"].peaks = []
    return Case(peaks=peaks, hours=pooled["static"].seconds / 3600, fleets=served)


def value_of(served: Served, measure: str) -> float | None:
    field, _, percentile = measure.partition(".")
    value = getattr(served, field)
    return getattr(value, percentile) if percentile and value else value  # type: ignore[no-any-return]


class _Pooled:
    """One fleet's runs with several seeds, as one."""

    def __init__(self, runs: Sequence[Run], site: Site, simulated: Site) -> None:
        self._runs, self._site = runs, site
        self.seconds = sum(run.seconds for run in runs)
        names = runs[0].nodes
        wanted, present = (Counter(map(kind_of, each.nodes.values())) for each in (site, simulated))
        kinds = [kind_of(simulated.nodes[name]) for name in names]
        self._node_weights = np.array([wanted[kind] / present[kind] for kind in kinds])
        self.blocks = np.concatenate(
            [
                (at * len(names) + run.requests.node) * _PERIODS_OF_A_RUN + run.requests.period
                for at, run in enumerate(runs)
            ]
        )
        self._tokens = self._all("output_tokens") * self._node_weights[self._all("node").astype(int)]
        self._times_ms = {name: 1000 * self._all(name.replace("_ms", "_seconds")) for name in TIMES}

    def _all(self, field: str) -> Floats:
        return np.concatenate([getattr(run.requests, field) for run in self._runs])

    def served(self) -> Served:
        runs, input_tokens = self._runs, self._all("input_tokens").sum()
        times_ms = {
            name: percentiles(each[~np.isnan(each)].tolist()) for name, each in self._times_ms.items()
        }
        joules = sum(run.seconds * (run.mean_watts @ self._node_weights) for run in runs)
        gpu_minutes = gpu_count(self._site) * self.seconds / 60
        return Served(
            nodes=len(self._site.nodes),
            gpus=gpu_count(self._site),
            requests=len(self.blocks),
            output_tokens_per_second=self._tokens.sum() / self.seconds,
            ttft_ms=times_ms["ttft_ms"],
            tpot_ms=times_ms["tpot_ms"],
            e2e_ms=times_ms["e2e_ms"],
            cached_input_percent=100 * self._all("cached_tokens").sum() / input_tokens
            if input_tokens
            else None,
            busy_percent=100 * sum(run.seconds * run.busy_share.mean() for run in runs) / self.seconds,
            mean_watts=joules / self.seconds,
            limit_changes_per_gpu_minute=sum(run.limit_changes for run in runs) / gpu_minutes,
            peaks=[_highest(each) for each in zip(*(run.strains for run in runs), strict=True)],
            exceeded=list(dict.fromkeys(name for run in runs for name in run.exceeded)),
            against={},
        )

    def drawn(self, bootstrap: Bootstrap) -> dict[str, Floats]:
        drawn = {TOKENS: bootstrap.sums(self.blocks, self._tokens)}
        for name, values in self._times_ms.items():
            if (known := ~np.isnan(values)).any():
                rows = bootstrap.percentiles(self.blocks[known], values[known], PERCENTS)
                drawn |= {f"{name}.p{percent}": row for percent, row in zip(PERCENTS, rows, strict=True)}
        return drawn


def _highest(strains: Sequence[Strain]) -> Strain:
    return replace(
        strains[0],
        peak_limits_watts=max(each.peak_limits_watts for each in strains),
        peak_draw_watts=max(each.peak_draw_watts for each in strains),
    )
