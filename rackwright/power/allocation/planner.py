"""The planner that the controller runs."""

from collections.abc import Mapping
from dataclasses import dataclass

from rackwright.power.allocation.grid import Floats, Grid
from rackwright.power.allocation.plan import Curve, Plan, Situation
from rackwright.power.messages import Report


@dataclass(frozen=True)
class _AsOwed:
    watts: Floats

    def reason(self, gpu_index: int) -> str:
        return "that is its share at this hour"


class DemandPlanner:
    def adopt(self, grid: Grid, curves: Mapping[str, tuple[Curve, ...]]) -> None:
        pass

    def observe(self, node: str, report: Report, now_seconds: float) -> bool:
        return False

    def plan(self, situation: Situation) -> Plan:
        return _AsOwed(situation.owed_watts)
