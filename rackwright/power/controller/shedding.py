"""Whose work stops when not even the floors fit an emergency's budget. No I/O."""

import math
from dataclasses import dataclass

from rackwright.power.controller.controls import Controls
from rackwright.site.constraints import TOLERANCE_WATTS
from rackwright.site.model import Node, Site


@dataclass(frozen=True)
class Shed:
    stopped: frozenset[str]
    idle: frozenset[str]  # those of them that the plan counts at their idle draw
    power_off: tuple[str, ...]  # what it takes besides, in order


def plan_shedding(site: Site, controls: Controls) -> Shed:
    """`site` has the controls applied."""
    stopped: set[str] = set()
    power_off: list[str] = []
    for group, emergency in controls.emergencies.items():
        names = least_important_first(site, group)
        limit_watts = site.groups[group].limit_watts or math.inf
        wall_watts = {name: _wall_watts(site.nodes[name], idle=False) for name in names}
        excess_watts = sum(wall_watts.values()) - limit_watts
        for name in names:
            if excess_watts > TOLERANCE_WATTS or emergency.stops_everything:
                stopped.add(name)
                left_watts = _wall_watts(site.nodes[name], idle=name not in controls.unstoppable)
                excess_watts -= wall_watts[name] - left_watts
                wall_watts[name] = left_watts
        for name in sorted(names, key=lambda name: name not in controls.unstoppable):
            if excess_watts > TOLERANCE_WATTS:
                power_off.append(name)
                excess_watts -= wall_watts[name]
    return Shed(frozenset(stopped), frozenset(stopped - controls.unstoppable), tuple(power_off))


def least_budget_watts(site: Site, group: str) -> int:
    """That the group's floors fit, with no work stopped."""
    floors_watts = sum(_wall_watts(node, idle=False) for node in site.nodes.values() if node.group == group)
    return math.ceil(floors_watts / site.groups[group].less_reserve_watts(1))


def least_important_first(site: Site, group: str | None) -> list[str]:
    """Within a priority, the last in the inventory comes first."""
    names = [name for name, node in site.nodes.items() if node.group == group]
    return sorted(names[::-1], key=lambda name: site.nodes[name].priority or 0)


def _wall_watts(node: Node, *, idle: bool) -> float:
    profile = node.profile
    card_watts = node.card_idle_watts if idle else profile.power_floor_watts
    return (profile.host_watts + profile.gpu_count * card_watts) / profile.supply_efficiency
