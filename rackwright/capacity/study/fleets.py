"""The fleets that are compared under one budget. No I/O."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from qual.errors import InputError
from rackwright.capacity.study.fitting import (
    floor_limits,
    full_limits,
    overloaded,
    static_nodes,
    working_gpus,
)
from rackwright.capacity.study.scope import MAX_STUDIED_NODES, Scope
from rackwright.capacity.study.sizes import Sizes, kind_of, model_node
from rackwright.site.constraints import GpuId
from rackwright.site.model import Site
from rackwright.words import listing


@dataclass(frozen=True)
class Fleets:
    scope: Scope
    sizes: Sizes
    larger: Site
    fullest: Site  # the most that fit with every card at its full limit
    most_at_floors: int
    notes: tuple[str, ...]

    @property
    def most_at_full_limit(self) -> int:
        return len(self.fullest.nodes)

    @property
    def oversubscribed(self) -> bool:
        return len(self.larger.nodes) > self.most_at_full_limit

    @property
    def static(self) -> Site:
        return self.baseline(len(self.larger.nodes))

    def baseline(self, node_count: int) -> Site:
        """The static fleet that one of this size is compared with: itself, if it fits at the full limit."""
        return self.fullest if node_count > self.most_at_full_limit else self.sizes.site(node_count)


def gpu_count(site: Site) -> int:
    return sum(map(working_gpus, site.nodes.values()))


def plan_fleets(scope: Scope, *, add: int | None, nodes: int | None, gain_percent: float) -> Fleets:
    """With no size given, a fleet that fits at its full limit is grown by `gain_percent`."""
    sizes, present = Sizes(scope), len(scope.members)
    fullest = _static_part(scope, sizes.site(present))
    fits_at_full_limit = len(fullest.nodes) == present
    if fits_at_full_limit:
        fullest = sizes.site(sizes.most_at(full_limits))
    most_at_floors = sizes.most_at(floor_limits)
    notes = list(scope.notes())

    node_count = nodes if nodes is not None else present + (add or 0)
    if fits_at_full_limit and add is None and nodes is None:
        wanted = math.ceil(len(fullest.nodes) * (100 + gain_percent) / 100)
        node_count = min(wanted, most_at_floors)
        why = "the most whose floors fit" if node_count < wanted else f"for at least {gain_percent:g}% more"
        notes.append(
            f"The inventory fits at its full limit, and the most that do is {len(fullest.nodes)}. So the "
            f"larger fleet is taken as {node_count}, {why}. Choose another size with --add or --nodes."
        )
    if node_count > most_at_floors:
        raise InputError(_too_many(sizes, node_count, most_at_floors))

    larger = sizes.site(node_count)
    # New nodes may be better wired than the inventory's, and the baseline is to be as strong as it can.
    fullest = max(fullest, _static_part(scope, larger), key=gpu_count)
    if not gpu_count(fullest):
        raise InputError(_not_even_one(scope))
    return Fleets(scope, sizes, larger, fullest, most_at_floors, (*notes, *_size_notes(scope, larger)))


def _static_part(scope: Scope, site: Site) -> Site:
    fits = overloaded(site, full_limits(site)) is None
    return site if fits else scope.site_of({name: site.nodes[name] for name in static_nodes(site)})


def _size_notes(scope: Scope, larger: Site) -> Iterator[str]:
    if left_out := [name for name in scope.members if name not in larger.nodes]:
        yield f"Left out to make {len(larger.nodes)} nodes, and counted as unplugged: {listing(left_out, 4)}."
    if len({node.profile_name for node in scope.members.values()}) > 1:
        yield "The profiles differ. The static fleet is the choice of nodes with the most GPUs."
    if len(set(map(kind_of, scope.members.values()))) > 1:
        yield f"The nodes are not all alike. New ones are like {model_node(scope)}."


def _excess(site: Site, limits_watts: Mapping[GpuId, int]) -> str:
    worst = overloaded(site, limits_watts)
    if worst is None:
        return "no card of it works"
    return (
        f"{worst} would carry {worst.load_watts(limits_watts):.0f} W, and its "
        f"limit is {worst.limit_watts:.0f} W"
    )


def _too_many(sizes: Sizes, node_count: int, most_at_floors: int) -> str:
    cure = "Ask for fewer with --add or --nodes."
    if most_at_floors == MAX_STUDIED_NODES:
        return f"That makes {node_count} nodes, and at most {MAX_STUDIED_NODES} are simulated. {cure}"
    one_more = sizes.site(most_at_floors + 1)
    return (
        f"No: {node_count} nodes do not fit, even with every card at its floor. At most {most_at_floors} do: "
        f"with one more, {_excess(one_more, floor_limits(one_more))}. {cure}"
    )


def _not_even_one(scope: Scope) -> str:
    name = model_node(scope)
    alone = scope.site_of({name: scope.members[name]})
    limits_watts = full_limits(alone)
    return (
        f"Not even one node can serve at {max(limits_watts.values())} W a card, "
        "so there is no static fleet to "
        f"compare with: with {name} alone, {_excess(alone, limits_watts)}. "
        "Make room, or lower power_limit_watts in the profile to the limit that you would run at."
    )
