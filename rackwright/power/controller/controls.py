"""What operators, the UPS and the meters have laid over the inventory. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from rackwright.power.messages import Emergency
from rackwright.site.model import Group, Site


@dataclass(frozen=True)
class Controls:
    budgets_watts: Mapping[str, float] = field(default_factory=dict)  # by group, at every hour
    emergencies: Mapping[str, Emergency] = field(default_factory=dict)  # by group
    maintenance: Mapping[str, str] = field(default_factory=dict)  # node to reason
    tightened_watts: Mapping[str, float] = field(default_factory=dict)  # circuit to load that is unexplained
    # Nodes whose work could not be stopped in this emergency, so that stopping them saves nothing.
    unstoppable: frozenset[str] = frozenset()
    # Nodes that an emergency stopped, and that wait for their turn to start again.
    awaiting_restart: frozenset[str] = frozenset()
    # Nodes that take no orders, with what their cards may hold in all. The others make room for them.
    stragglers_watts: Mapping[str, float] = field(default_factory=dict)

    def within(self, site: Site, nodes: frozenset[str]) -> "Controls":
        """Without those that name what the site no longer has."""
        return Controls(
            {name: each for name, each in self.budgets_watts.items() if name in site.groups},
            {name: each for name, each in self.emergencies.items() if name in site.groups},
            {name: each for name, each in self.maintenance.items() if name in nodes},
            {name: each for name, each in self.tightened_watts.items() if name in site.circuits},
            self.unstoppable & nodes,
            self.awaiting_restart & nodes,
            {name: each for name, each in self.stragglers_watts.items() if name in nodes},
        )

    def applied_to(self, site: Site) -> Site:
        circuits = {
            name: each.model_copy(
                update={"other_load_watts": each.other_load_watts + self.tightened_watts.get(name, 0)}
            )
            for name, each in site.circuits.items()
        }
        groups = {name: self._group(name, each) for name, each in site.groups.items()}
        return site.model_copy(update={"circuits": circuits, "groups": groups})

    def _group(self, name: str, group: Group) -> Group:
        if name in self.budgets_watts:
            group = group.model_copy(update={"budget_watts": self.budgets_watts[name], "schedule": None})
        emergency = self.emergencies.get(name)
        if emergency is None or emergency.budget_watts is None:
            return group
        # An emergency never raises a budget.
        if group.limit_watts is not None and group.limit_watts <= group.less_reserve_watts(
            emergency.budget_watts
        ):
            return group
        return group.model_copy(update={"budget_watts": emergency.budget_watts, "schedule": None})
