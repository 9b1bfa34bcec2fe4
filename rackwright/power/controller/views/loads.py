"""Circuits and groups: what each may carry, what is counted on it, and what it draws."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from rackwright.power.controller.controller import Controller
from rackwright.power.controller.fleet import Layout
from rackwright.power.controller.shedding import least_important_first
from rackwright.power.controller.views.cuts import Cuts, as_json
from rackwright.power.controller.views.trials import kept_parked, trial_status
from rackwright.power.meters.model import Load, modelled_draw
from rackwright.site.model import Site
from rackwright.site.wall import wall_watts


class Loads:
    def __init__(self, controller: Controller, cuts: Cuts, meters: Mapping[str, Any]) -> None:
        self._fleet, self._cuts, self._meters = controller.fleet, cuts, meters
        self._layout, self._grid = controller.fleet.layout, controller.ledger.grid
        self._controller = controller
        self._draw = modelled_draw(controller)
        self._index = {(each.kind, each.name): at for at, each in enumerate(self._grid.constraints)}

    def circuits(self) -> dict[str, dict[str, Any]]:
        """As at the breaker, where a meter reads: other loads are part of the figures. Parents come first."""
        site, cuts = self._layout.site, self._cuts
        tightened_watts = self._layout.controls.tightened_watts
        circuits = {}
        for name in _parents_first(site):
            circuit, at = site.circuits[name], self._index["circuit", name]
            meter = self._meters.get("circuits", {}).get(name, {})
            other_watts, own_tightened_watts = circuit.other_load_watts, tightened_watts.get(name, 0)
            limit_watts = circuit.derated_watts
            circuits[name] = {
                "parent": circuit.parent,
                "rating_watts": _rounded(circuit.rated_watts),
                **_figures(
                    limit_watts,
                    cuts.load_watts[at] + other_watts + own_tightened_watts,
                    self._draw.circuits[name],
                ),
                "metered": circuit.meter is not None,
                "measured_watts": meter.get("measured_watts"),
                "meter_problem": meter.get("problem"),
                "other_load_watts": other_watts,
                "tightened_watts": own_tightened_watts,
                "pending_cut": as_json(cuts.of.get(self._grid.constraints[at])),
            }
        return circuits

    def groups(self) -> dict[str, dict[str, Any]]:
        return {name: self._group(name) for name in self._layout.site.groups}

    def _group(self, name: str) -> dict[str, Any]:
        fleet, layout = self._fleet, self._layout
        group, controls = layout.whole_site.groups[name], layout.controls
        names = layout.nodes_of(name)
        in_turn = least_important_first(layout.whole_site, name)[::-1] if controls.awaiting_restart else []
        at, emergency = self._index.get(("group", name)), controls.emergencies.get(name)
        limit_watts = None if at is None else float(self._cuts.limit_watts[at])
        budget_watts = limit_watts and group.plus_reserve_watts(limit_watts)
        counted_watts = self._counted_watts(names) if at is None else self._cuts.load_watts[at]
        return {
            "mode": group.mode,
            "budget_watts": _rounded(budget_watts),
            "budget_source": budget_watts and _budget_source(layout, name, budget_watts),
            "reserve_percent": group.reserve_percent,
            **_figures(limit_watts, counted_watts, self._draw.groups[name]),
            "pending_cut": as_json(self._cuts.of_group(name)),
            "emergency": emergency and emergency.model_dump(),
            "stopped": [each for each in names if each in layout.shed.stopped],
            "power_off": [
                each
                for each in layout.shed.power_off
                if each in fleet.accounts and layout.whole_site.nodes[each].group == name
            ],
            "restart_queue": [
                each
                for each in in_turn
                if each in controls.awaiting_restart and each not in layout.shed.halted
            ],
            "maintenance": [each for each in names if each in controls.maintenance],
            "trial": trial_status(self._controller, name),
            "parked": [each for each in names if each in layout.shed.parked],
            "kept_parked": kept_parked(layout, names),
            "ups": self._meters.get("ups", {}).get(name),
            "members": [
                each for each in names if each in fleet.members and fleet.members[each].state == "enrolled"
            ],
        }

    def _counted_watts(self, names: list[str]) -> float:
        """A group with no budget is no constraint, so the grid has no sum for it."""
        nodes, gpu_watts, slices = self._layout.whole_site.nodes, self._cuts.gpu_watts, self._grid.slices
        return sum(wall_watts(nodes[name].profile, float(gpu_watts[slices[name]].sum())) for name in names)


def _figures(limit_watts: float | None, counted_watts: float, draw: Load) -> dict[str, float | None]:
    return {
        "limit_watts": _rounded(limit_watts),
        "counted_watts": _rounded(counted_watts),
        "headroom_watts": None if limit_watts is None else _rounded(limit_watts - counted_watts),
        "model_watts": _rounded(draw.model_watts) if draw.is_complete else None,
        "model_at_least_watts": _rounded(draw.reported_watts),
        "model_at_most_watts": _rounded(draw.model_watts),
    }


def _budget_source(layout: Layout, name: str, budget_watts: float) -> str:
    emergency = layout.controls.emergencies.get(name)
    if emergency and math.isclose(emergency.budget_watts or 0, budget_watts):
        return "emergency"
    trial = layout.controls.trials.get(name)
    if trial and math.isclose(trial.budget_watts or 0, budget_watts):
        return "trial"
    if name in layout.controls.budgets_watts:
        return "operator"
    usual = math.isclose(layout.site.groups[name].budget_watts or 0, budget_watts)
    return "inventory" if usual else "schedule"


def _parents_first(site: Site) -> Iterator[str]:
    children = defaultdict(list)
    for name, circuit in reversed(site.circuits.items()):
        children[circuit.parent].append(name)
    left = children[None]
    while left:
        yield (name := left.pop())
        left += children[name]


def _rounded(watts: float | None) -> float | None:
    return None if watts is None else round(float(watts), 1) or 0.0  # never -0.0
