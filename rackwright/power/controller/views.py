"""The fleet as operators read it."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from rackwright.power.controller.clearance import judge_clearance
from rackwright.power.controller.fleet import Fleet, Layout
from rackwright.power.messages import Report
from rackwright.power.timing import FRESH_SECONDS
from rackwright.site.summary import watts_text

_READINGS = ("limit_watts", "draw_watts", "ceiling_watts")


class Heard(NamedTuple):
    report: Report
    age_seconds: float


def fresh(heard: Heard | None) -> Report | None:
    return heard.report if heard and heard.age_seconds <= FRESH_SECONDS else None


def status(fleet: Fleet, heard: Mapping[str, Heard]) -> dict[str, Any]:
    nodes = {name: _node_status(fleet, name, heard.get(name)) for name in fleet.layout.gpus}
    return {
        "format": 1,
        "nodes": nodes,
        "groups": {
            name: {
                "limit_watts": group.limit_watts,
                "members": [
                    member
                    for member, node in nodes.items()
                    if node["group"] == name and node["state"] == "enrolled"
                ],
            }
            for name, group in fleet.layout.site.groups.items()
        },
        "warnings": list(_warnings(fleet, heard)),
    }


def describe_changes(before: Layout, after: Layout) -> Iterator[str]:
    """A sentence for each node whose safe share changes, or that comes or goes."""
    for name, gpus in after.gpus.items():
        new = watts_text(after.safe_shares.of(gpus))
        because = f"because {after.safe_shares.reason(gpus)}"
        if name in after.departed and name not in before.departed:
            yield (
                f"{name}: has left the inventory, and keeps {new} until it is off and you run "
                f"`rackwright-controller forget {name}`."
            )
        elif name not in before.gpus:
            yield f"{name}: new, at {new}, {because}."
        elif (old := watts_text(before.safe_shares.of(before.gpus[name]))) != new:
            yield f"{name}: {old} to {new}, {because}."
        if name in after.departed and after.departed[name] != before.whole_site.nodes[name]:
            yield f"{name}: a circuit or group that it was on is gone, so it is no longer counted there."
    for name in before.gpus:
        if name not in after.gpus:
            yield f"{name}: has left the inventory, and never held a share."


def _node_status(fleet: Fleet, name: str, heard: Heard | None) -> dict[str, Any]:
    gpus, report = fleet.layout.gpus[name], fresh(heard)
    member = fleet.members.get(name)
    cards = [report.card(gpu.number) if report else None for gpu in gpus]
    clearance = judge_clearance(fleet, name, report)
    return {
        "group": fleet.layout.whole_site.nodes[name].group,
        "state": "departed" if name in fleet.layout.departed else member.state if member else "reserved",
        "detail": member.detail if member else None,
        "online": report is not None,
        "last_report_seconds_ago": round(heard.age_seconds, 1) if heard else None,
        "safe_limits_watts": fleet.layout.safe_shares.of(gpus),
        "reserved_watts": [fleet.reserved_watts[gpu] for gpu in gpus],
        "limits_watts": [card and card.limit_watts for card in cards],
        # A silent node's cards keep their names, but not their readings.
        "gpus": [
            card.model_dump() | ({} if report else dict.fromkeys(_READINGS))
            for card in (heard and heard.report.cards) or ()
        ],
        "cleared": clearance.cleared,
        "waiting_for": clearance.waiting_for,
        "problem": clearance.problem,
    }


def _warnings(fleet: Fleet, heard: Mapping[str, Heard]) -> Iterator[str]:
    if not fleet.layout.site.nodes:
        yield "The controller has no inventory. Run site.yml; agents keep their stored shares meanwhile."
        return
    for each in fleet.layout.constraints:
        if each in fleet.overloaded:
            yield (
                f"The limits on {each} may add up to {each.load_watts(fleet.reserved_watts):.0f} W, over its "
                f"{each.limit_watts:.0f} W. No node on it is cleared until they fit."
            )
    for gpu, watts in fleet.pinned_watts.items():
        yield f"GPU {gpu.number} of {gpu.node} counts at {watts} W. Its neighbours are lowered if need be."
    for name in sorted(fleet.unaccounted & fleet.layout.gpus.keys()):
        yield (
            f"{name} may hold a share from before the register was lost, so it counts at its ceiling "
            f"until it reports. If it is off, run `rackwright-controller forget {name}`."
        )
    for name in sorted(heard.keys() - fleet.layout.gpus.keys()):
        if fresh(heard[name]):
            yield f"{name} reports but is not in the inventory, so it is not counted. Add it or stop it."
