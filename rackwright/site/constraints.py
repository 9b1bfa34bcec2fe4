"""Every power limit of a site, as a set of GPUs.

They do not form a tree: a node with two supplies hangs on two circuits.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import fsum
from typing import Literal, NamedTuple

from qual.profile import Supply
from rackwright.site.model import Node, Site
from rackwright.site.wall import input_watts, output_watts

# Absorbs floating-point error in a sum that fits exactly.
TOLERANCE_WATTS = 0.001


class GpuId(NamedTuple):
    node: str
    number: int


@dataclass(eq=False)
class Constraint:
    """Holds while `fixed_watts` plus each GPU's limit times its weight is within `limit_watts`."""

    kind: Literal["supply", "node", "circuit", "group"]
    name: str
    limit_watts: float
    fixed_watts: float = 0
    weights: dict[GpuId, float] = field(default_factory=dict)
    nodes: set[str] = field(default_factory=set)  # that draw from it, if only for their host

    def __str__(self) -> str:
        return f"the budget of {self.name}" if self.kind == "node" else f"{self.kind} {self.name}"

    def load_watts(self, limits_watts: Mapping[GpuId, float]) -> float:
        return self.fixed_watts + fsum(weight * limits_watts[gpu] for gpu, weight in self.weights.items())

    def fits(self, limits_watts: Mapping[GpuId, float]) -> bool:
        return self.load_watts(limits_watts) <= self.limit_watts + TOLERANCE_WATTS


def gpus_of(name: str, node: Node) -> list[GpuId]:
    return [GpuId(name, number) for number in range(node.profile.gpu_count)]


def site_constraints(site: Site) -> list[Constraint]:
    circuits = _empty_circuits(site)
    groups = {
        name: Constraint("group", name, group.limit_watts)
        for name, group in site.groups.items()
        if group.limit_watts is not None
    }
    local = [
        constraint
        for name, node in site.nodes.items()
        for constraint in _connect(site, name, node, circuits, groups)
    ]
    return [*circuits.values(), *groups.values(), *local]


def _empty_circuits(site: Site) -> dict[str, Constraint]:
    circuits = {name: Constraint("circuit", name, each.limit_watts) for name, each in site.circuits.items()}
    for circuit in site.circuits.values():
        # A switch on one phase also draws through the mains above it.
        for ancestor in site.path_to_source(circuit.parent):
            circuits[ancestor].fixed_watts += circuit.other_load_watts
    return circuits


def _connect(
    site: Site, name: str, node: Node, circuits: Mapping[str, Constraint], groups: Mapping[str, Constraint]
) -> Iterator[Constraint]:
    """Charge a node to the constraints that it shares, and yield those that are its own."""

    def charge(constraint: Constraint, supply: Supply, efficiency: float) -> None:
        host_watts = output_watts(0, node.profile.host_watts, hosts=supply.host)
        constraint.fixed_watts += input_watts(host_watts, efficiency)
        weight = input_watts(1, efficiency)
        if supply.gpus or supply.host:
            constraint.nodes.add(name)
        constraint.weights.update({GpuId(name, number): weight for number in supply.gpus})

    whole_node = [groups[node.group]] if node.group and node.group in groups else []
    if node.budget_watts is not None:
        whole_node.append(Constraint("node", name, node.budget_watts))
        yield whole_node[-1]
    for label, supply in node.profile.supplies.items():
        output = Constraint("supply", f"{label} of {name}", supply.watts)
        charge(output, supply, efficiency=1)
        yield output
        upstream = [circuits[circuit] for circuit in site.path_to_source(node.feeds.get(label))]
        for at_the_wall in whole_node + upstream:
            charge(at_the_wall, supply, node.profile.supply_efficiency)
