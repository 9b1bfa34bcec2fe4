"""The policy that `rackwright capacity validate` tries on a group. No I/O and no clock."""

from dataclasses import dataclass
from typing import Literal

from qual.words import counted
from rackwright.site.model import Group

TrialMode = Literal["static", "dynamic"]


@dataclass(frozen=True)
class Trial:
    mode: TrialMode
    parked: frozenset[str] = frozenset()  # in place of those that are kept parked in its group
    extra_reserve_percent: float = 0  # percentage points, on top of the group's
    budget_watts: float | None = None

    def applied_to(self, group: Group) -> Group:
        """At no hour does the group get more than it had."""
        reserve_percent = group.reserve_percent + self.extra_reserve_percent
        group = group.model_copy(update={"mode": self.mode, "reserve_percent": reserve_percent})
        most_watts, schedule = self.budget_watts, group.schedule
        if most_watts is None:
            return group
        if schedule:
            periods = tuple(
                each.model_copy(update={"budget_watts": min(each.budget_watts, most_watts)})
                for each in schedule.periods
            )
            schedule = schedule.model_copy(update={"periods": periods})
        budget_watts = min(group.budget_watts or most_watts, most_watts)
        return group.model_copy(update={"budget_watts": budget_watts, "schedule": schedule})

    def __str__(self) -> str:
        parts = [f"mode {self.mode}"]
        if self.budget_watts:
            parts.append(f"a budget of at most {self.budget_watts:g} W")
        if self.extra_reserve_percent:
            parts.append(f"{self.extra_reserve_percent:g}% more in reserve")
        if count := len(self.parked):
            parts.append(f"{counted(count, 'node')} parked")
        return ", ".join(parts)
