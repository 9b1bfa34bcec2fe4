"""Where the limits do not fit yet, and who has still to confirm a lower one."""

from typing import Any, NamedTuple

import numpy as np

from rackwright.power.allocation.grid import Floats
from rackwright.power.controller.controller import Controller
from rackwright.site.constraints import Constraint
from rackwright.site.wall import supply_wall_watts


class Cut(NamedTuple):
    excess_watts: float
    waiting_for: list[str]  # empty if all have done as told, and that is not enough


class Cuts:
    """At one instant. `of` holds the constraints that do not fit."""

    def __init__(self, controller: Controller) -> None:
        self._fleet, ledger = controller.fleet, controller.ledger
        self._grid = grid = ledger.grid
        self.limit_watts: Floats = controller.hour().limit_watts
        self.gpu_watts: Floats = ledger.possible_watts(controller.clocks.seconds())
        self.load_watts: Floats = grid.load_watts(self.gpu_watts)
        excess_watts = np.maximum(
            self.load_watts - self.limit_watts, grid.load_watts(ledger.reserved_watts) - grid.limit_watts
        )
        self._most_watts = np.maximum(self.gpu_watts, ledger.reserved_watts)
        self._borrowers = grid.nodes_with(ledger.borrowing())
        self._late_borrowers = grid.nodes_with(ledger.borrowing() & (self.gpu_watts > ledger.ordered_watts))
        pending = set(controller.pending())
        self.of: dict[Constraint, Cut] = {
            each: Cut(float(excess_watts[at]), self._unconfirmed(each))
            for at, each in enumerate(grid.constraints)
            if each in pending
        }

    def _unconfirmed(self, constraint: Constraint) -> list[str]:
        """A borrower that holds just what it was told is named only if nobody else explains the excess."""
        nodes = constraint.nodes
        late = self._fleet.lowering.get(constraint, set()) | (nodes & self._late_borrowers)
        return sorted(late or nodes & self._borrowers)

    def of_group(self, name: str) -> Cut | None:
        layout = self._fleet.layout
        own = next((cut for each, cut in self.of.items() if (each.kind, each.name) == ("group", name)), None)
        emergency = layout.controls.emergencies.get(name)
        if own or emergency is None or not (emergency.budget_watts is None or emergency.stops_everything):
            return own
        # No budget says how low these go, so they are done when every card is where it should be.
        nodes = {each: node for each, node in layout.whole_site.nodes.items() if node.group == name}
        target_watts = np.fromiter(map(self._fleet.target_watts.__getitem__, self._grid.gpus), float)
        over_watts = np.maximum(self._most_watts - target_watts, 0) * self._grid.gpus_of(nodes)
        behind = sorted(self._grid.nodes_with(over_watts > 0))
        excess_watts = sum(
            supply_wall_watts(nodes[each].profile, float(over_watts[self._grid.slices[each]].sum()), hosts=0)
            for each in behind
        )
        return Cut(excess_watts, behind) if behind else None


def as_json(cut: Cut | None) -> dict[str, Any] | None:
    return cut and {"excess_watts": round(cut.excess_watts, 1), "waiting_for": cut.waiting_for}


def pending_cut(controller: Controller, group: str) -> dict[str, Any] | None:
    """None once the group's limits are known to fit its budget."""
    return as_json(Cuts(controller).of_group(group))
