"""Where the limits would settle for a demand."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, time
from typing import Any

import numpy as np

from qual.errors import InputError
from rackwright.power.allocation.plan import Curve, Situation
from rackwright.power.allocation.steady import steady_plan
from rackwright.power.controller.controls import Controls
from rackwright.power.controller.fleet import Layout
from rackwright.power.controller.steering import Hour
from rackwright.site.model import Site
from rackwright.site.problems import find_problems
from rackwright.words import listing


def answer(
    site: Site,
    demand: Mapping[str, Sequence[float]],
    budgets_watts: Mapping[str, float],
    moment: datetime | time,
    curves: Mapping[str, tuple[Curve, ...]] | None,
) -> dict[str, Any]:
    layout = Layout(site, controls=Controls(budgets_watts=budgets_watts))
    if problems := find_problems(layout.whole_site):
        raise InputError(f"--budget: {problems[0].message}")
    grid, groups = layout.grid, layout.whole_site.groups
    hour = Hour(
        layout, {name: each.limit_watts_at(moment) or 0 for name, each in groups.items() if each.schedule}
    )
    lends = grid.gpus_of({name for name in site.nodes if layout.mode_of(name) != "static"})
    owed_watts = hour.share_watts
    situation = Situation(
        now_seconds=0,
        limit_watts=hour.limit_watts,
        owed_watts=owed_watts,
        ordered_watts=owed_watts,
        steerable=np.ones_like(lends),
        fixed_watts=owed_watts,
        lends=lends,
        borrows=lends,
    )
    plan = steady_plan(grid, curves or {}, situation, np.concatenate([demand[name] for name in site.nodes]))
    loads: dict[str, dict[str, Any]] = {"circuit": {}, "group": {}}
    for each, load_watts in zip(hour.constraints, grid.load_watts(plan.watts).tolist(), strict=True):
        if each.kind in loads:
            loads[each.kind][each.name] = {
                "limit_watts": round(each.limit_watts, 1),
                "load_watts": round(load_watts, 1),
            }
    return {
        "format": 1,
        "nodes": {
            name: {
                "limits_watts": [int(watts) for watts in plan.watts[gpus]],
                "wanted_watts": list(demand[name]),
                "safe_limits_watts": layout.safe_shares.of(layout.gpus[name]),
                "reasons": [plan.reason(gpu) for gpu in range(gpus.start, gpus.stop)],
            }
            for name, gpus in grid.slices.items()
        },
        "circuits": loads["circuit"],
        "groups": {
            name: {"mode": each.mode, **loads["group"].get(name, {"limit_watts": None})}
            for name, each in groups.items()
        },
        "notes": list(_notes(layout.whole_site, moment, curves)),
    }


def _notes(
    site: Site, moment: datetime | time, curves: Mapping[str, tuple[Curve, ...]] | None
) -> Iterator[str]:
    for name, group in site.groups.items():
        if group.mode == "observe":
            yield f"group {name} is in mode observe and keeps its safe shares. This is what dynamic would do."
        if group.mode == "static":
            yield f"group {name} is in mode static, so its GPUs neither lend nor borrow."
        if group.schedule:
            watts = group.schedule.watts_at(moment, group.budget_watts or 0)
            when = (
                "now" if isinstance(moment, datetime) else f"at {moment:%H:%M} in {group.schedule.timezone}"
            )
            yield f"the budget of group {name} is {watts:.0f} W {when}."
    if outside := [name for name, node in site.nodes.items() if node.group is None]:
        yield f"nodes in no power group keep their safe shares: {listing(outside)}."
    if curves is not None and (plain := [name for name in site.nodes if not any(curves.get(name, ()))]):
        yield f"nodes with no measured curve have the default: {listing(plain)}."
