"""What the controller remembers, and what follows from it. No I/O and no clock."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from rackwright.power.allocation.grid import Grid
from rackwright.power.allocation.plan import Curve
from rackwright.power.controller.controls import Controls
from rackwright.power.controller.shedding import Shed, floors_watts, plan_shedding
from rackwright.power.controller.trial_policy import Trial
from rackwright.power.messages import Share
from rackwright.site.constraints import TOLERANCE_WATTS, Constraint, GpuId, gpus_of, site_constraints
from rackwright.site.model import Node, Site
from rackwright.site.shares import Range, Shares, fair_shares, profile_ranges


@dataclass(frozen=True)
class Account:
    """The limits of one node that has reported."""

    share: Share  # the newest that was issued to it
    # The most that each GPU may be set to: the higher of old and new until the agent confirms.
    counted_watts: tuple[float, ...]
    # GPUs that stayed above a share that the agent had stored and tried to set.
    stuck: frozenset[int] = frozenset()
    idle: bool = False  # it has confirmed that its work is stopped, and has not been told to start


@dataclass(frozen=True)
class Membership:
    state: Literal["enrolled", "withdrawn"]
    detail: str  # the verdict, or why it was withdrawn
    curves: tuple[Curve, ...] = ()  # by GPU number


@dataclass(frozen=True)
class Layout:
    """The inventory, the nodes that left it but may still draw power, and what is laid over both."""

    site: Site = field(default_factory=Site)
    departed: Mapping[str, Node] = field(default_factory=dict)
    controls: Controls = field(default_factory=Controls)

    @cached_property
    def whole_site(self) -> Site:
        site = self.controls.applied_to(self.site)
        return site.model_copy(update={"nodes": {**self.site.nodes, **self.departed}})

    @cached_property
    def gpus(self) -> dict[str, list[GpuId]]:
        return {name: gpus_of(name, node) for name, node in self.whole_site.nodes.items()}

    @cached_property
    def constraints(self) -> list[Constraint]:
        return site_constraints(self.whole_site)

    @cached_property
    def constraints_of(self) -> Mapping[str, list[Constraint]]:
        by_node = defaultdict(list)
        for constraint in self.constraints:
            for name in constraint.nodes:
                by_node[name].append(constraint)
        return by_node

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.whole_site, self.constraints)

    @cached_property
    def shed(self) -> Shed:
        return plan_shedding(self.whole_site, self.controls)

    @cached_property
    def ranges(self) -> dict[GpuId, Range]:
        ranges = profile_ranges(self.whole_site)
        for name, node in self.whole_site.nodes.items():
            emergency = self.controls.emergencies.get(node.group or "")
            if name in self.shed.halted or (emergency and emergency.budget_watts is None):
                watts = node.card_idle_watts if name in self.shed.idle else node.profile.power_floor_watts
                ranges |= dict.fromkeys(self.gpus[name], Range(watts, watts))
        return ranges

    @cached_property
    def safe_shares(self) -> Shares:
        """A card whose work is to stop has its idle draw here, which is below any limit."""
        return fair_shares(self.constraints, self.ranges)

    @cached_property
    def terms(self) -> dict[str, dict[str, Any]]:
        """For each node, the fields of its share besides the limits."""
        controls = self.controls
        held_back = self.shed.stopped | controls.awaiting_restart
        return {
            name: {
                "clock_ceiling_mhz": node.clock_ceiling_mhz,
                "disabled_gpus": tuple(sorted(set(node.disabled_gpus))),
                "stop": "maintenance"
                if name in controls.maintenance or name in self.shed.parked
                else "emergency"
                if name in held_back
                else None,
                "emergency": controls.emergencies.get(node.group or ""),
                "operator_budget_watts": controls.budgets_watts.get(node.group or ""),
            }
            for name, node in self.whole_site.nodes.items()
        }

    def reason(self, gpus: Sequence[GpuId]) -> str:
        """For the safe shares of one node's GPUs. A phrase that can follow "because"."""
        name, controls = gpus[0].node, self.controls
        group = self.whole_site.nodes[name].group or ""
        if name in self.shed.parked:
            return "it is parked"
        if name in self.shed.stopped:
            return f"its work is stopped for the emergency in {group}"
        if group in controls.emergencies:
            return f"{group} is in an emergency"
        bounds = {(each.kind, each.name) for gpu in gpus if (each := self.safe_shares.bounded_by.get(gpu))}
        reason = self.safe_shares.reason(gpus)
        if group in controls.trials and ("group", group) in bounds:
            return f"{reason} in its trial ({controls.trials[group]})"
        if group in controls.budgets_watts and ("group", group) in bounds:
            return f"{reason}, under the budget of {controls.budgets_watts[group]:g} W that an operator set"
        if any(("circuit", circuit) in bounds for circuit in controls.tightened_watts):
            return f"{reason}, since its meter shows more load than the inventory explains"
        return reason

    def mode_of(self, name: str) -> str:
        """A node in no group is static."""
        group = self.whole_site.groups.get(self.whole_site.nodes[name].group or "")
        return group.mode if group else "static"

    def nodes_of(self, group: str) -> list[str]:
        return [name for name, node in self.whole_site.nodes.items() if node.group == group]

    def least_budget_watts(self, group: str) -> int:
        """That the group's floors fit, with no work stopped and whatever a trial holds in reserve."""
        return math.ceil(self.site.groups[group].plus_reserve_watts(floors_watts(self.whole_site, group)))

    def bar_to_trials(self, group: str) -> str | None:
        """A phrase that can follow "because"."""
        if group not in self.site.groups:
            return "the group has left the inventory"
        if group in self.controls.emergencies:
            return "the group is in an emergency"
        return "the group is in mode observe" if self.site.groups[group].mode == "observe" else None

    def shortfall(self, group: str, trial: Trial) -> str | None:
        """Likewise."""
        controls = replace(self.controls, trials={group: trial})
        tried = controls.applied_to(self.site).groups[group]
        needed_watts = floors_watts(self.whole_site, group, idle=controls.parked_in(self.whole_site))
        if tried.reserve_percent >= 100:
            return "it holds the whole budget in reserve"
        if tried.limit_watts is None or needed_watts <= tried.limit_watts + TOLERANCE_WATTS:
            return None
        return f"it leaves {tried.limit_watts:.0f} W, and the group needs {needed_watts:.0f} W"

    def objection(self, group: str, trial: Trial) -> str | None:
        return self.bar_to_trials(group) or self.shortfall(group, trial)


@dataclass(frozen=True)
class Fleet:
    epoch: int
    layout: Layout = field(default_factory=Layout)
    accounts: Mapping[str, Account] = field(default_factory=dict)
    members: Mapping[str, Membership] = field(default_factory=dict)
    # Nodes that may hold a share from a register that was lost, and have not reported since.
    unaccounted: frozenset[str] = frozenset()
    # No lease from this register was ever higher. The next controller to start must allow for one.
    highest_lease_watts: int = 0

    @cached_property
    def stuck_watts(self) -> dict[GpuId, int]:
        """GPUs that cannot be brought down to their safe share, at what they hold."""
        held = {
            GpuId(name, number): math.ceil(account.counted_watts[number])
            for name, account in self.accounts.items()
            for number in account.stuck
            if name not in self.layout.shed.idle
        }
        return {gpu: watts for gpu, watts in held.items() if watts > self.layout.safe_shares.watts[gpu]}

    @cached_property
    def pinned_watts(self) -> dict[GpuId, int]:
        """Those, and the GPUs of stragglers."""
        safe_watts = self.layout.safe_shares.watts
        return self.stuck_watts | {
            gpu: math.ceil(watts)
            for name in self.layout.controls.stragglers_watts
            for gpu, watts in zip(self.layout.gpus[name], self.may_hold_watts(name), strict=True)
            if watts > safe_watts[gpu]
        }

    def may_hold_watts(self, name: str) -> list[float]:
        """Under any share that the node may have. Zeros if it never had one."""
        profile, account = self.layout.whole_site.nodes[name].profile, self.accounts.get(name)
        unknown_watts = profile.power_limit_watts if name in self.unaccounted else 0
        counted_watts = account.counted_watts if account else (0,) * profile.gpu_count
        return [max(watts, unknown_watts) for watts in counted_watts]

    @cached_property
    def held_back(self) -> set[str]:
        """Nodes whose share is below their safe share, or whose work waits to start."""
        layout = self.layout
        safe_watts = layout.safe_shares.watts
        return {
            name
            for name, account in self.accounts.items()
            if (account.share.stop == "emergency" or (account.share.stop and not layout.terms[name]["stop"]))
            or any(
                watts < safe_watts[gpu]
                for gpu, watts in zip(layout.gpus[name], account.share.limits_watts, strict=True)
            )
        }

    @cached_property
    def target_watts(self) -> Mapping[GpuId, int]:
        """Where each GPU should be: its safe share, less what makes room for pinned ones."""
        safe_watts = self.layout.safe_shares.watts
        if not self.pinned_watts:
            return safe_watts
        ranges = {
            gpu: Range(each.floor_watts, safe_watts[gpu]) for gpu, each in self.layout.ranges.items()
        } | {gpu: Range(watts, watts) for gpu, watts in self.pinned_watts.items()}
        lowered_watts = fair_shares(self.layout.constraints, ranges).watts
        return {gpu: min(watts, safe_watts[gpu]) for gpu, watts in lowered_watts.items()}

    def target_of(self, name: str) -> tuple[int, ...]:
        floor_watts = self.layout.whole_site.nodes[name].profile.power_floor_watts
        return tuple(max(self.target_watts[gpu], floor_watts) for gpu in self.layout.gpus[name])

    @cached_property
    def reserved_watts(self) -> dict[GpuId, float]:
        """The most that each GPU may hold now or is about to be given. Safety is judged on this."""
        reserved: dict[GpuId, float] = dict(self.target_watts)
        for name, gpus in self.layout.gpus.items():
            if not self.rests(name):
                for gpu, watts in zip(gpus, self.may_hold_watts(name), strict=True):
                    reserved[gpu] = max(reserved[gpu], watts)
        return reserved

    def rests(self, name: str) -> bool:
        """It has confirmed the stop that an emergency or parking needs, so it counts at its idle draw."""
        account = self.accounts.get(name)
        return bool(
            account and account.idle and name in self.layout.shed.idle and name not in self.unaccounted
        )

    @cached_property
    def overloaded(self) -> set[Constraint]:
        return {each for each in self.layout.constraints if not each.fits(self.reserved_watts)}

    @cached_property
    def lowering(self) -> Mapping[Constraint, set[str]]:
        """For each constraint, the nodes on it that have yet to confirm a decrease."""
        by_constraint = defaultdict(set)
        for gpu, watts in self.reserved_watts.items():
            if watts > self.pinned_watts.get(gpu, self.target_watts[gpu]):
                for constraint in self.layout.constraints_of[gpu.node]:
                    if gpu in constraint.weights:
                        by_constraint[constraint].add(gpu.node)
        return dict(by_constraint)

    def may_raise(self, name: str) -> bool:
        """Every decrease around the node is confirmed, and everything it is on has the room."""
        return not any(
            each in self.lowering or each in self.overloaded for each in self.layout.constraints_of[name]
        )
