"""What fits a site's wiring and budget: which limits, and which of its nodes. No I/O."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from rackwright.site.constraints import TOLERANCE_WATTS, Constraint, GpuId, gpus_of, site_constraints
from rackwright.site.model import Node, Site
from rackwright.site.shares import fair_shares, profile_ranges
from rackwright.site.wall import supply_wall_watts

# How many subsets are weighed in all. That is every distinct one for a hundred like nodes on three phases.
_EFFORT = 300_000


def working_gpus(node: Node) -> int:
    return node.profile.gpu_count - len(set(node.disabled_gpus))


def shared_constraints(site: Site) -> list[Constraint]:
    return [each for each in site_constraints(site) if each.kind in ("circuit", "group")]


def full_limits(site: Site) -> dict[GpuId, int]:
    """The profile's limit, or less where a node's own supplies or budget could never give that."""
    own = [each for each in site_constraints(site) if each.kind in ("supply", "node")]
    return dict(fair_shares(own, profile_ranges(site)).watts)


def floor_limits(site: Site) -> dict[GpuId, int]:
    return {gpu: int(each.floor_watts) for gpu, each in profile_ranges(site).items()}


def overloaded(site: Site, limits_watts: Mapping[GpuId, int]) -> Constraint | None:
    """The constraint that these limits exceed by most."""
    broken = [each for each in shared_constraints(site) if not each.fits(limits_watts)]
    return max(broken, key=lambda each: each.load_watts(limits_watts) - each.limit_watts, default=None)


class Uniform(NamedTuple):
    watts: int
    limits_watts: dict[GpuId, int]  # that, kept between each card's floor and its full limit


def uniform_limit(site: Site) -> Uniform:
    """The highest that fits, or the floors if none does."""
    floors, full, constraints = floor_limits(site), full_limits(site), shared_constraints(site)

    def limits_at(watts: int) -> dict[GpuId, int]:
        return {gpu: max(floors[gpu], min(watts, full[gpu])) for gpu in full}

    def is_too_high(watts: int) -> bool:
        limits_watts = limits_at(watts)
        return not all(each.fits(limits_watts) for each in constraints)

    candidates = range(min(floors.values()), max(full.values()) + 1)
    watts = candidates[max(bisect_left(candidates, True, key=is_too_high) - 1, 0)]
    return Uniform(watts, limits_at(watts))


def static_nodes(site: Site) -> list[str]:
    """Those that bring the most GPUs within the limits at full power: the inventory's first, if they do."""

    def gpus(names: list[str]) -> int:
        return sum(working_gpus(site.nodes[each]) for each in names)

    best = max(_subsets(site, must_fit=True), key=gpus, default=[])
    first = list(site.nodes)[: len(best)]
    part = site.model_copy(update={"nodes": {name: site.nodes[name] for name in first}})
    return first if gpus(first) >= gpus(best) and not overloaded(part, full_limits(part)) else best


def most_even_nodes(site: Site, count: int) -> list[str]:
    """Within the static nodes or around them, so that either fleet holds the other."""
    static = static_nodes(site)
    if count == len(static):
        return static
    if count < len(static):
        site, static = site.model_copy(update={"nodes": {name: site.nodes[name] for name in static}}), []
    return next(names for names in _subsets(site, must_fit=False, kept=static) if len(names) == count)


def _subsets(site: Site, must_fit: bool, kept: Collection[str] = ()) -> Iterator[list[str]]:
    """The best of each size in turn, by a beam search over how many are taken of each sort of node."""
    constraints = shared_constraints(site)
    sorts = _sorts(site, constraints)
    names = list(sorts.values())
    gpus = np.array([gpu_count for gpu_count, _ in sorts])
    draws_watts = np.array([watts for _, watts in sorts])
    available = np.array([len(each) for each in names])
    empty = shared_constraints(site.model_copy(update={"nodes": {}}))
    room_watts = np.array([each.limit_watts - each.fixed_watts for each in empty])
    width = max(1, _EFFORT * 10 // (len(site.nodes) * len(sorts) * max(10, len(sorts), len(constraints))))

    taken = np.array([[len(set(each).intersection(kept)) for each in names]])
    while True:
        rows, added = np.nonzero(taken < available)
        taken = taken[rows]
        taken[np.arange(len(rows)), added] += 1
        taken = np.unique(taken, axis=0)[::-1]  # so that ties go to the nodes that the inventory lists first
        if must_fit:
            taken = taken[(taken @ draws_watts <= room_watts + TOLERANCE_WATTS).all(axis=1)]
        if not len(taken):
            return
        strain = ((taken @ draws_watts) ** 2 / np.maximum(room_watts, 1)).sum(axis=1).round(4)
        taken = taken[np.argsort(strain, kind="stable")[:width]]
        best = taken[np.argmax(taken @ gpus)]
        chosen = {name for each, count in zip(names, best, strict=True) for name in each[:count]}
        yield [name for name in site.nodes if name in chosen]


def _sorts(site: Site, constraints: list[Constraint]) -> dict[tuple[int, tuple[float, ...]], list[str]]:
    """Nodes that can stand in for each other: by their GPUs, and their full draw from each constraint."""
    full = full_limits(site)
    column = {(each.kind, each.name): at for at, each in enumerate(constraints)}
    sorts: dict[tuple[int, tuple[float, ...]], list[str]] = {}
    for name, node in site.nodes.items():
        draws_watts, gpus = [0.0] * len(constraints), gpus_of(name, node)
        for label, supply in node.profile.supplies.items():
            cards_watts = sum(full[gpus[each]] for each in supply.gpus)
            circuits = [("circuit", each) for each in site.path_to_source(node.feeds.get(label))]
            for key in [*circuits, ("group", node.group)]:
                if key in column:
                    draws_watts[column[key]] += supply_wall_watts(
                        node.profile, cards_watts, hosts=supply.host
                    )
        sorts.setdefault((working_gpus(node), tuple(draws_watts)), []).append(name)
    return sorts
