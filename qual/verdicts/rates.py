"""Whether a card is fast enough: against its model's floor, its node, the fleet and its own past."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from qual import plan
from qual.measurements import GpuMeasurements, Measurements
from qual.report import Finding, Rate, Verdict, finding, names, worst
from qual.settings import FULL_BUFFER_MIB, FULL_GEMM_SIZE, RunSettings
from qual.verdicts import bounds, medians, readings
from qual.verdicts.figures import Figure, figures_of, values_of
from qual.verdicts.metrics import GEMM_METRICS, GROUPS, HOST_METRICS, METRICS
from qual.words import counted

_USE_FULL_SIZE = "Run again with the default --gemm-size and --buffer-mib."
_CHECK_THE_HOST = "Check the host's memory channels, and the BIOS's IOMMU and PCIe settings."
_ACCEPT_IT = "To accept the new rate, delete the card's earlier reports from history/."


class Shortfall(NamedTuple):
    verdict: Verdict
    evidence: str
    action: str


def _figures(gpu: GpuMeasurements, seen: Measurements) -> dict[str, Figure]:
    link = readings.link_under_load(gpu)
    lowest_watts = {metric: span.lowest_watts for metric, span in bounds.limits_by_metric(gpu, seen).items()}
    return figures_of(gpu, seen, str(link) if link else None, lowest_watts)


def _moved(gpu: GpuMeasurements, seen: Measurements) -> set[str]:
    """The rates that belong to no one limit. Host copies depend on none."""
    spans = bounds.limits_by_metric(gpu, seen)
    return {metric for metric, span in spans.items() if not span.is_steady and metric not in HOST_METRICS}


def _steady_figures(gpu: GpuMeasurements, seen: Measurements) -> dict[str, Figure]:
    moved = _moved(gpu, seen)
    return {metric: figure for metric, figure in _figures(gpu, seen).items() if metric not in moved}


def _node_median(metric: str, figure: Figure, siblings: list[Figure]) -> float | None:
    if metric in HOST_METRICS:
        # Slots may differ in width. The link has a check and a floor of its own.
        siblings = [sibling for sibling in siblings if sibling.kind == figure.kind]
    values = [medians.marked_down(sibling.value, sibling.power_share, figure) for sibling in siblings]
    return medians.node_median([figure.value, *values]) if values else None


def rates_of(gpu: GpuMeasurements, seen: Measurements) -> dict[str, Rate]:
    spans, moved, figures = bounds.limits_by_metric(gpu, seen), _moved(gpu, seen), _figures(gpu, seen)
    siblings = [
        _steady_figures(each, seen) for each in seen.gpus if each is not gpu and each.pci_id == gpu.pci_id
    ]
    rates = {}
    for metric, value in values_of(gpu).items():
        limit_watts = spans[metric].lowest_watts if spans else None
        rates[metric] = rate = Rate(
            value=value,
            unit=METRICS[metric].unit,
            ceiling=bounds.ceiling(gpu, metric),
            limit_watts=limit_watts,
            limit_moved=metric in moved,
        )
        if figure := figures.get(metric):
            rate.floor = bounds.floor(gpu, metric, limit_watts)
            alike = [sibling[metric] for sibling in siblings if metric in sibling]
            rate.node_median = _node_median(metric, figure, alike)
            medians.compare_with_baseline(
                rate, metric, figure, gpu.uuid, seen.baseline, seen.node, seen.driver_version
            )
    return rates


def _under(rate: Rate, median: float, whose: str, basis: str = "", differs_by: str | None = None) -> str:
    context = "; ".join(filter(None, [basis, differs_by and f"measured {differs_by}"]))
    return f"{1 - rate.value / median:.0%} under {whose} of {median:,.1f}" + (context and f" ({context})")


def _outside_action(metric: str, differs_by: str | None) -> str:
    action = METRICS[metric].action + (f" {_CHECK_THE_HOST}" if metric in HOST_METRICS else "")
    return f"Try the other driver first. {action}" if "with driver" in (differs_by or "") else action


def against_medians(metric: str, rate: Rate) -> Iterator[Shortfall]:
    about = METRICS[metric]

    def verdict(fails_under: float, may_fail: bool = True) -> Verdict:
        return Verdict.FAIL if may_fail and rate.value < fails_under else Verdict.WARN

    # Only the node's own cards share the host, so only they can show that a slow copy is the card's doing.
    card_alone = metric not in HOST_METRICS
    if (median := rate.node_median) and rate.value < median * about.warn_below:
        yield Shortfall(
            verdict(median * about.fail_below), _under(rate, median, "its node's median"), about.action
        )
    if (median := rate.fleet_median) and rate.value < median * about.warn_below:
        cards = counted(rate.fleet_cards or 0, "card")
        yield Shortfall(
            verdict(median * about.fail_below, card_alone),
            _under(rate, median, "the fleet's median", cards, rate.fleet_differs_by),
            _outside_action(metric, rate.fleet_differs_by),
        )
    if (median := rate.history_median) and rate.value < median * about.warn_below:
        runs = counted(rate.history_runs or 0, "earlier run")
        yield Shortfall(
            verdict(rate.history_fails_under or 0, card_alone),
            _under(rate, median, "its own past median", runs, rate.history_differs_by),
            f"{_outside_action(metric, rate.history_differs_by)} {_ACCEPT_IT}",
        )


def _against_bounds(metric: str, rate: Rate, settings: RunSettings) -> Iterator[Shortfall]:
    full_size = (
        settings.gemm_size >= FULL_GEMM_SIZE
        if metric in GEMM_METRICS
        else settings.buffer_mib >= FULL_BUFFER_MIB
    )
    if rate.floor and rate.value < rate.floor:
        evidence, action = f"under the floor of {rate.floor:,.1f}", METRICS[metric].action
        link_share = rate.value / rate.floor * bounds.LINK_FLOOR_SHARE
        if not full_size:  # small work cannot fill a card, so this proves nothing either way
            yield Shortfall(Verdict.INCOMPLETE, f"{evidence}, at a reduced size", _USE_FULL_SIZE)
        elif metric in HOST_METRICS and link_share >= bounds.LINK_FAIL_SHARE:
            yield Shortfall(Verdict.WARN, evidence, f"{action} {_CHECK_THE_HOST}")
        else:
            yield Shortfall(Verdict.FAIL, evidence, action)
    if rate.ceiling and rate.value > rate.ceiling:
        bound, action = (
            ("its link's raw rate", "Compare the link with lspci -vv under load, and run again.")
            if metric in HOST_METRICS
            else ("its memory's rating", "Remove any memory overclock, and run again.")
        )
        evidence = f"above {bound} of {rate.ceiling:,.1f}, so the measurement is invalid"
        yield Shortfall(Verdict.INCOMPLETE, evidence, action if full_size else _USE_FULL_SIZE)


def shortfalls_of(metric: str, rate: Rate, settings: RunSettings) -> list[Shortfall]:
    return [*against_medians(metric, rate), *_against_bounds(metric, rate, settings)]


def findings_from(
    gpu: GpuMeasurements, rates: dict[str, Rate], shortfalls: dict[str, list[Shortfall]]
) -> Iterator[Finding]:
    """One finding for each cause, with all its evidence: a slow card is slow in all three GEMM runs."""
    for group in GROUPS:
        if short := {metric: shortfalls[metric] for metric in group if shortfalls.get(metric)}:
            metric = max(short, key=lambda m: worst(each.verdict for each in short[m]).severity)
            gravest = max(short[metric], key=lambda each: each.verdict.severity)
            measured = f"{METRICS[metric].title} is {rates[metric].value:,.1f} {rates[metric].unit}"
            evidence = ", and ".join(each.evidence for each in short[metric])
            yield finding(gravest.verdict, metric, gpu, f"{measured}, {evidence}", gravest.action)


def judge_rates(gpu: GpuMeasurements, rates: dict[str, Rate], settings: RunSettings) -> Iterator[Finding]:
    shortfalls = {metric: shortfalls_of(metric, rate, settings) for metric, rate in rates.items()}
    yield from findings_from(gpu, rates, shortfalls)
    burn = rates.get("burn")
    bounded = burn and (burn.floor or burn.node_median or burn.fleet_median)
    if burn and not (bounded or plan.other_users(gpu)) and gpu.loads["burn"].counts_add_up:
        message = "its speed was not judged: its model is not in the catalog, and it has no sibling here"
        action = (
            "Compare its GEMM and memory rates with published ones, or test it beside a card of its model."
        )
        yield finding(Verdict.WARN, "unjudged", gpu, message, action)


def not_judged(seen: Measurements) -> Iterator[str]:
    tested = [(gpu, rates_of(gpu, seen)) for gpu in seen.gpus if "burn" in _figures(gpu, seen)]
    no_fleet = (
        "as no fleet was given"
        if seen.baseline.fleet is None
        else f"as the other nodes have under {medians.MIN_FLEET_CARDS} sound cards of the model, tested alike"
    )
    gaps: dict[str, Callable[[Rate], float | None]] = {
        f"rates against the fleet, {no_fleet}": lambda rate: rate.fleet_median,
        "rates against earlier runs, as none that is sound and alike is kept": lambda r: r.history_median,
    }
    for gap, median in gaps.items():
        if cards := [gpu for gpu, rates in tested if not any(map(median, rates.values()))]:
            yield f"{names(cards)}: {gap}."
