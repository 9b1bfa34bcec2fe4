"""The part of a site to which a run's power is charged. A report stores it, and so needs no inventory."""

from collections import defaultdict
from collections.abc import Collection

from pydantic import BaseModel, ConfigDict, Field

from rackwright.site.constraints import gpus_of, site_constraints
from rackwright.site.model import Node, Site
from rackwright.site.shares import safe_shares
from rackwright.site.wall import input_watts, output_watts, wall_watts

_LEAST_SHARE = 1e-9  # these are divided by


class ServingNode(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    host_watts: float = Field(ge=0)
    supply_efficiency: float = Field(ge=_LEAST_SHARE, le=1)
    serving_gpus: tuple[int, ...]  # the numbers of those that the model runs on
    safe_watts: float = Field(gt=0)  # at the wall, with every card at its safe share
    group: str | None = None
    share_of_group: float = Field(default=1, ge=_LEAST_SHARE, le=1)  # by the full power of the group's nodes

    def at_the_wall(self, cards_watts: float) -> float:
        """From the stored figures, since a run is judged again without its inventory."""
        return input_watts(output_watts(cards_watts, self.host_watts, hosts=1), self.supply_efficiency)


class Boundary(BaseModel):
    model_config = ConfigDict(frozen=True)

    nodes: dict[str, ServingNode]
    meters: tuple[str, ...] = ()  # circuits that together feed all of these nodes, and no other


def boundary_of(site: Site, model: str) -> Boundary:
    """The nodes to which the inventory gives the model."""
    shares, group_watts = safe_shares(site), defaultdict[str | None, float](float)
    for node in site.nodes.values():
        group_watts[node.group] += _full_watts(node)
    nodes = {
        name: ServingNode(
            host_watts=node.profile.host_watts,
            supply_efficiency=node.profile.supply_efficiency,
            serving_gpus=serving_gpus,
            safe_watts=wall_watts(node.profile, sum(shares.of(gpus_of(name, node)))),
            group=node.group,
            share_of_group=_full_watts(node) / group_watts[node.group],
        )
        for name, node in site.nodes.items()
        if (serving_gpus := tuple(gpu for each in node.replicas if each.name == model for gpu in each.gpus))
    }
    return Boundary(nodes=nodes, meters=_meters_around(site, nodes.keys()))


def _full_watts(node: Node) -> float:
    return wall_watts(node.profile, node.profile.gpu_count * node.profile.power_limit_watts)


def _meters_around(site: Site, names: Collection[str]) -> tuple[str, ...]:
    own = {
        each.name
        for each in site_constraints(site)
        if each.kind == "circuit" and site.circuits[each.name].meter and each.nodes.issubset(names)
    }
    meters = set()
    for node in (site.nodes[name] for name in names):
        for label in node.profile.supplies:
            above = [circuit for circuit in site.path_to_source(node.feeds.get(label)) if circuit in own]
            if not above:
                return ()
            meters.add(above[-1])  # the outermost, so that no watt passes two of them
    return tuple(sorted(meters))
