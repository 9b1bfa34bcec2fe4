"""Whose work stops: parked nodes', and more when not even the floors fit an emergency's budget. No I/O."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from rackwright.power.controller.controls import Controls
from rackwright.site.constraints import TOLERANCE_WATTS
from rackwright.site.model import Node, Site
from rackwright.site.wall import wall_watts


@dataclass(frozen=True)
class Shed:
    stopped: frozenset[str]  # for an emergency
    parked: Mapping[str, str]  # node to reason
    idle: frozenset[str]  # those of both that the plan counts at their idle draw
    power_off: tuple[str, ...]  # what it takes besides, in order

    @cached_property
    def halted(self) -> frozenset[str]:
        return self.stopped.union(self.parked)


def plan_shedding(site: Site, controls: Controls) -> Shed:
    """`site` has the controls applied."""
    stopped: set[str] = set()
    power_off: list[str] = []
    stragglers_watts = controls.stragglers_watts
    unstoppable = controls.unstoppable.union(stragglers_watts)
    parked = controls.parked_in(site)
    for group, emergency in controls.emergencies.items():
        names = least_important_first(site, group)
        limit_watts = site.groups[group].limit_watts or math.inf
        draws_watts = {name: _wall_watts(site.nodes[name], stragglers_watts.get(name)) for name in names}
        draws_watts |= {
            name: _idle_wall_watts(site.nodes[name])
            for name in names
            if name in parked and name not in unstoppable
        }
        excess_watts = sum(draws_watts.values()) - limit_watts
        for name in names:
            if excess_watts > TOLERANCE_WATTS or emergency.stops_everything:
                stopped.add(name)
                if name not in unstoppable:
                    idle_watts = _idle_wall_watts(site.nodes[name])
                    excess_watts -= draws_watts[name] - idle_watts
                    draws_watts[name] = idle_watts
        for name in sorted(names, key=lambda name: name not in unstoppable):
            if excess_watts > TOLERANCE_WATTS:
                power_off.append(name)
                excess_watts -= draws_watts[name]
    return Shed(frozenset(stopped), parked, frozenset(stopped.union(parked) - unstoppable), tuple(power_off))


def floors_watts(site: Site, group: str, idle: Collection[str] = ()) -> float:
    """What the group takes at the wall with every card at its floor, except in the `idle` nodes."""
    return sum(
        _idle_wall_watts(node) if name in idle else _wall_watts(node)
        for name, node in site.nodes.items()
        if node.group == group
    )


def least_important_first(site: Site, group: str | None) -> list[str]:
    """Within a priority, the last in the inventory comes first."""
    names = [name for name, node in reversed(site.nodes.items()) if node.group == group]
    return sorted(names, key=lambda name: site.nodes[name].priority or 0)


def _idle_wall_watts(node: Node) -> float:
    return _wall_watts(node, node.profile.gpu_count * node.card_idle_watts)


def _wall_watts(node: Node, cards_watts: float | None = None) -> float:
    """By default, with its cards at their floors."""
    profile = node.profile
    return wall_watts(profile, cards_watts or profile.gpu_count * profile.power_floor_watts)
