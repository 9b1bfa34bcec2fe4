"""A stored run of `rackwright bench`, taken apart by the replica that served each request."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import unquote

from qual.errors import InputError
from rackwright.bench.measurements import Request
from rackwright.bench.report import BenchReport, Raw
from rackwright.bench.telemetry import NodeSample
from rackwright.capacity.model.replica import Replica
from rackwright.capacity.model.timeline import Observed, Timeline
from rackwright.site.model import Site


def observations(
    report: BenchReport, site: Site, replicas: Mapping[str, Replica]
) -> Iterator[tuple[str, Observed]]:
    """With the node of each. Requests that name no replica are taken to have had one between them."""
    raw = report.raw
    if raw is None:
        raise InputError("it has no record of each request. Give the bench.json, not the output of --json.")
    groups: dict[str | None, list[Request]] = defaultdict(list)
    for request in raw.measurements.requests:
        groups[request.replica].append(request)
    if len(groups) > 1:
        # A request that was cut off before its headers came may have loaded any of them.
        strays = groups.pop(None, [])
        groups = {label: [*requests, *strays] for label, requests in groups.items()}
    for label, requests in groups.items():
        name, _, slot = label.rpartition("/") if label else (_only_node(report, raw, site, replicas), "", "")
        name = unquote(name)
        if name not in replicas:
            continue
        gpus = _gpus(report, site, name, slot, replicas[name])
        samples = _samples(raw, name)
        yield (
            name,
            Observed(
                Timeline(requests, replicas[name].chunk_tokens),
                _limit_watts(samples, gpus) or site.nodes[name].profile.power_limit_watts,
                [
                    (at, statistics.fmean(watts))
                    for at, each in samples
                    if (watts := _of(each.draws_watts, gpus))
                ],
                bool(report.simulated),
            ),
        )


def _only_node(report: BenchReport, raw: Raw, site: Site, replicas: Mapping[str, Replica]) -> str:
    """The one that drew the most, if that is known."""
    serving = [name for name in replicas if report.model in site.nodes[name].models] or list(replicas)
    drawn_watts = {
        name: sum(watts or 0 for _, sample in _samples(raw, name) for watts in sample.draws_watts)
        for name in serving
    }
    if not any(drawn_watts.values()) and len({replicas[name].name for name in serving}) > 1:
        raise InputError(
            "it does not show which node served it, and the nodes differ. Run bench through the gateway."
        )
    return max(serving, key=lambda name: drawn_watts[name])


def _gpus(report: BenchReport, site: Site, name: str, slot: str, replica: Replica) -> Sequence[int]:
    """Empty if they cannot be told."""
    node = site.nodes[name]
    own = [each for each in node.replicas if each.name == report.model and slot in ("", str(each.slot))]
    if own and len(own[0].gpus) != replica.gpus:
        raise InputError(
            f"it measured {report.model} on {len(own[0].gpus)} GPU(s), and the simulation is of "
            f"{replica.name}. Bench the model that you mean to serve, or simulate this one on its own GPUs."
        )
    if len(own) == 1:
        return own[0].gpus
    enabled = [gpu for gpu in range(node.profile.gpu_count) if gpu not in node.disabled_gpus]
    return enabled if len(enabled) == replica.gpus else ()


def _samples(raw: Raw, node: str) -> list[tuple[float, NodeSample]]:
    return [
        (each.at_unix_seconds - raw.measurements.started_at, each.nodes[node])
        for each in (raw.telemetry.samples if raw.telemetry else ())
        if node in each.nodes and each.nodes[node].online
    ]


def _of(readings: Sequence[float | None], gpus: Sequence[int]) -> list[float]:
    """Of all those cards, or of none."""
    known = [watts for gpu in gpus if gpu < len(readings) and (watts := readings[gpu]) and watts > 0]
    return known if len(known) == len(gpus) else []


def _limit_watts(samples: Sequence[tuple[float, NodeSample]], gpus: Sequence[int]) -> float | None:
    """Weighted by the draw, since the controller lowers the limits of cards that have nothing to do."""
    pairs = [
        (min(limits), sum(_of(each.draws_watts, gpus)) or 1)
        for _, each in samples
        if (limits := _of(each.limits_watts, gpus))
    ]
    return statistics.fmean([watts for watts, _ in pairs], [weight for _, weight in pairs]) if pairs else None
