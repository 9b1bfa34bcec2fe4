"""What `rackwright check` reports, as data and as a drawing."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from qual.words import counted
from rackwright.site.advice import missing_control, unprotected
from rackwright.site.constraints import Constraint, gpus_of, site_constraints
from rackwright.site.model import Group, Site
from rackwright.site.shares import Shares, fair_shares, profile_ranges
from rackwright.words import columns, listing

_BAR_CELLS = 20
_MODES = {
    "dynamic": "GPUs lend unused watts to those that press against their limit",
    "static": "GPUs hold their shares, and lend only to a qualification",
    "observe": "site.yml sets the safe shares, and the controller only records what it would do",
}


def summarize(site: Site, warnings: Sequence[str] = ()) -> dict[str, Any]:
    constraints = site_constraints(site)
    shares = fair_shares(constraints, profile_ranges(site))
    loads = {(each.kind, each.name): _load(each, shares) for each in constraints}
    return {
        "format": 1,
        "control": site.control,
        "nodes": {
            name: {
                "safe_limits_watts": shares.of(gpus_of(name, node)),
                "reason": shares.reason(gpus_of(name, node)),
                "group": node.group,
                "priority": node.priority or 0,
                "teams": [list(team) for team in node.teams],
                "clock_ceiling_mhz": node.clock_ceiling_mhz,
                "disabled_gpus": list(node.disabled_gpus),
                "replicas": [
                    {
                        "model": each.name,
                        "engine": each.model.engine,
                        "slot": each.slot,
                        "gpus": list(each.gpus),
                    }
                    for each in node.replicas
                ],
                "feeds": node.feeds,
                "profile_name": node.profile_name,
                "profile": node.profile.model_dump(mode="json"),
            }
            for name, node in site.nodes.items()
        },
        "retired": list(site.retired),
        "circuits": {
            name: {"parent": circuit.parent, **loads["circuit", name]}
            for name, circuit in site.circuits.items()
        },
        "groups": {
            name: loads.get(("group", name), {"limit_watts": None}) | _policies(group)
            for name, group in site.groups.items()
        },
        "unprotected": [gap._asdict() for gap in unprotected(site, shares)],
        "warnings": [*warnings, *_warnings(site)],
    }


def draw(site: Site, notes: Mapping[str, Sequence[str]] | None = None, warnings: Sequence[str] = ()) -> str:
    """`notes` are more lines about each group."""
    summary = summarize(site, warnings)
    loads = list(_circuit_rows(summary["circuits"])) + [
        _load_row(f"group {name}", load) for name, load in summary["groups"].items() if load["limit_watts"]
    ]
    nodes = [
        (name, watts_text(node["safe_limits_watts"]), "; ".join([node["reason"], *_node_policies(node)]))
        for name, node in summary["nodes"].items()
    ]
    sections = [
        ["At the wall, with every GPU at its safe share:", *columns(loads, right={2, 3, 4})]
        if loads
        else ["No wiring and no budget are declared, so only the supplies bound the GPUs."],
        ["Safe share of each GPU:", *columns(nodes, right={1})] if nodes else [],
        [f"Retired, and so left out: {listing(site.retired)}."] if site.retired else [],
        list(_model_lines(site)),
        *(_group_lines(name, group, (notes or {}).get(name, ())) for name, group in site.groups.items()),
        list(_unprotected_lines(summary["unprotected"])),
        [f"Warning: {warning}" for warning in summary["warnings"]],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def watts_text(limits_watts: Sequence[float | None]) -> str:
    """`450 W` when all are alike, else each in GPU order."""
    texts = ["?" if watts is None else f"{watts:.0f}" for watts in limits_watts]
    return f"{texts[0] if len(set(texts)) == 1 else '/'.join(texts)} W"


def _load(constraint: Constraint, shares: Shares) -> dict[str, float]:
    load_watts = constraint.load_watts(shares.watts)
    return {
        "limit_watts": round(constraint.limit_watts, 1),
        "load_watts": round(load_watts, 1),
        "headroom_watts": round(constraint.limit_watts - load_watts, 1) or 0.0,  # never -0.0
        "gpu_count": len(constraint.weights),
    }


def _policies(group: Group) -> dict[str, Any]:
    return group.model_dump(mode="json", include={"mode", "budget_watts", "schedule"})


def _node_policies(node: Mapping[str, Any]) -> Iterator[str]:
    if node["priority"]:
        yield f"priority {node['priority']}"
    yield from (f"team {'+'.join(map(str, team))}" for team in node["teams"] if team)
    if node["disabled_gpus"]:
        yield f"degraded: GPU {listing(map(str, node['disabled_gpus']))} disabled"
    if node["clock_ceiling_mhz"]:
        yield f"clocks up to {node['clock_ceiling_mhz']} MHz"


def _model_lines(site: Site) -> Iterator[str]:
    nodes_by_row = defaultdict(list)
    for name, node in site.nodes.items():
        for replica in node.replicas:
            gpus = f"GPU {'+'.join(map(str, replica.gpus))}" if replica.gpus else "no working GPU"
            nodes_by_row[replica.name, replica.model.engine, gpus].append(name)
    if nodes_by_row:
        yield "Models:"
        yield from columns([(*row, listing(nodes, most=3)) for row, nodes in nodes_by_row.items()], set())


def _group_lines(name: str, group: Group, notes: Sequence[str]) -> list[str]:
    lines = [f"Group {name} is in mode {group.mode}: {_MODES[group.mode]}."]
    if schedule := group.schedule:
        rows = [(str(each), f"{each.budget_watts:.0f} W") for each in schedule.periods]
        if not schedule.covers_the_day:
            rows.append(("otherwise", f"{group.budget_watts:.0f} W"))
        lines.append(f"  Its budget by time of day, in {schedule.timezone}. Safe shares rest on the lowest:")
        lines += [f"  {line}" for line in columns(rows, right={1})]
    return lines + [f"  {note}" for note in notes]


def _unprotected_lines(gaps: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    if gaps:
        yield "Not protected:"
        yield from (f"  {gap['text']}" for gap in gaps)
    if lines := [line for gap in gaps for line in gap["lines"]]:
        yield ""
        yield "To protect them, add this to group_vars/all.yml beside the hosts file, with your own figures:"
        yield from lines


def _group_warnings(name: str, group: Group) -> Iterator[str]:
    if group.schedule and group.schedule.covers_the_day:
        yield f"the schedule of group {name} covers the whole day, so its own budget_watts never applies."
    emergency_watts = group.emergency_budget_watts
    if emergency_watts and group.less_reserve_watts(emergency_watts) > (group.limit_watts or math.inf):
        yield f"group {name} has a budget below its emergency_budget_watts, and an emergency keeps that."
    if group.mode == "observe" and group.ups:
        yield f"group {name} is in mode observe, so nothing is shed or shut down when its UPS is on battery."


def _warnings(site: Site) -> Iterator[str]:
    for name, group in site.groups.items():
        yield from _group_warnings(name, group)
    if any(group.limit_watts for group in site.groups.values()) and (
        outside := [name for name, node in site.nodes.items() if node.group is None]
    ):
        yield f"no group's budget counts {listing(outside)}. Set power_group if one should."
    if site.control is None:
        yield missing_control(site)


def _circuit_rows(circuits: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    children = defaultdict(list)
    for name, circuit in circuits.items():
        children[circuit["parent"]].append(name)

    def branch(name: str, twig: str, trunk: str) -> Iterator[tuple[str, ...]]:
        yield _load_row(twig + name, circuits[name])
        for child in children[name]:
            last = child == children[name][-1]
            yield from branch(child, trunk + ("`- " if last else "|- "), trunk + ("   " if last else "|  "))

    for root in children[None]:
        yield from branch(root, "", "")


def _load_row(label: str, load: Mapping[str, float]) -> tuple[str, ...]:
    used = load["load_watts"] / load["limit_watts"] if load["limit_watts"] > 0 else 1
    return (
        label,
        f"[{'#' * round(used * _BAR_CELLS):.<{_BAR_CELLS}}]",
        f"{load['load_watts']:.0f} of {load['limit_watts']:.0f} W",
        f"{load['headroom_watts']:.0f} W headroom",
        counted(int(load["gpu_count"]), "GPU"),
    )
