"""The part of a site that is studied: one group's nodes, with every other node as a fixed load."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from qual.errors import InputError
from qual.words import printable
from rackwright.site.constraints import GpuId, site_constraints
from rackwright.site.model import Circuit, Group, Node, Site
from rackwright.site.problems import choices
from rackwright.site.shares import safe_shares
from rackwright.site.wall import supply_wall_watts
from rackwright.words import listing

MAX_STUDIED_NODES = 1000


@dataclass(frozen=True)
class Scope:
    inventory: Site
    group: str | None  # None where no node has a group
    members: Mapping[str, Node]
    others: Mapping[str, Node]
    circuits: Mapping[str, Circuit]  # with the others' draw in `other_load_watts`

    def site_of(self, nodes: Mapping[str, Node]) -> Site:
        """These nodes under the group's lowest budget of the day, steered whatever its mode is now."""
        groups = {}
        if self.group is not None:
            group = self.inventory.groups[self.group]
            budget_watts = group.budget_watts
            if group.schedule and budget_watts:
                budget_watts = group.schedule.lowest_watts(budget_watts)
            groups[self.group] = Group(budget_watts=budget_watts, reserve_percent=group.reserve_percent)
        return Site(circuits=dict(self.circuits), groups=groups, nodes=dict(nodes))

    def notes(self) -> Iterator[str]:
        if self.others:
            yield f"Outside the study, and counted as always at their safe shares: {listing(self.others, 4)}."
        group = self.inventory.groups.get(self.group or "")
        if group is None:
            yield (
                "These nodes have no power_group. Dynamic control needs one, and is simulated as if they had."
            )
        if group and group.mode != "dynamic":
            yield (
                f"Group {self.group} is in mode {group.mode}. The dynamic fleet "
                "shows what mode dynamic would do."
            )
        if group and group.schedule:
            yield f"Group {self.group} has a schedule. Its lowest budget of the day is used throughout."
        if degraded := [name for name, node in self.members.items() if node.disabled_gpus]:
            yield (
                "Disabled cards keep their reservation, and are not counted as "
                f"GPUs: on {listing(degraded, 4)}."
            )


def choose_scope(inventory: Site, group: str | None) -> Scope:
    group = _chosen_group(inventory, group)
    members = {name: node for name, node in inventory.nodes.items() if node.group == group}
    others = {name: node for name, node in inventory.nodes.items() if name not in members}
    if not members:
        place = f"Group {group}" if group else "The inventory"
        raise InputError(f"{place} has no GPU node. List one, for the added nodes to be like.")
    if len(members) > MAX_STUDIED_NODES:
        raise InputError(
            f"There are {len(members)} nodes to study, and the most is {MAX_STUDIED_NODES}. "
            "Split them into power groups, and name one, as in `rackwright capacity simulate GROUP`."
        )
    scope = Scope(inventory, group, members, others, _with_reserved_load(inventory, others))
    if not any(each.kind in ("circuit", "group") for each in site_constraints(scope.site_of(members))):
        raise InputError(
            "The inventory declares no wiring and no budget for these nodes, so nothing bounds their number. "
            "Add power_circuits, or budget_watts in power_groups, as inventory/example does."
        )
    return scope


def _chosen_group(inventory: Site, group: str | None) -> str | None:
    if group is not None:
        if group not in inventory.groups:
            known = choices("Groups", inventory.groups, "power_groups")
            raise InputError(printable(f"{group}: there is no such power group. {known}"))
        return group
    in_use = list(dict.fromkeys(node.group for node in inventory.nodes.values() if node.group))
    if len(in_use) > 1:
        raise InputError(
            f"The inventory has several power groups: {listing(in_use)}. "
            f"Name the one to study, as in `rackwright capacity simulate {in_use[0]}`."
        )
    return next(iter(in_use), None)


def _with_reserved_load(inventory: Site, others: Mapping[str, Node]) -> dict[str, Circuit]:
    shares_watts = safe_shares(inventory).watts if others else {}
    reserved_watts: dict[str, float] = defaultdict(float)
    for name, node in others.items():
        for label, circuit in node.feeds.items():
            supply = node.profile.supplies[label]
            cards_watts = sum(shares_watts[GpuId(name, number)] for number in supply.gpus)
            reserved_watts[circuit] += supply_wall_watts(node.profile, cards_watts, hosts=supply.host)
    return {
        name: circuit.model_copy(update={"other_load_watts": circuit.other_load_watts + reserved_watts[name]})
        for name, circuit in inventory.circuits.items()
    }
