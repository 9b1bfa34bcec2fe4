"""Why a group cannot be validated now. Each reason is a line, with its cure. No I/O."""

import math
from collections.abc import Iterator

from qual.errors import InputError, UnavailableError
from qual.words import printable
from rackwright.capacity.validation.ports import Status
from rackwright.power.controller.fleet import Layout
from rackwright.site.model import Site
from rackwright.words import listing

_MOST_PROBLEMS = 12


def refuse(error: type[InputError | UnavailableError], problems: Iterator[str]) -> None:
    if lines := [printable(each) for each in problems]:
        rest = [f"And {len(lines) - _MOST_PROBLEMS} more."] if lines[_MOST_PROBLEMS:] else []
        raise error("\n".join([*lines[:_MOST_PROBLEMS], *rest]))


def unsuitable(site: Site, group: str, names: list[str], model: str) -> Iterator[str]:
    if site.groups[group].mode == "observe":
        yield f"{group}: in mode observe no limit moves. Set `mode: static` or `dynamic`, and run site.yml."
    if len(names) < 2:
        yield f"{group}: it takes two nodes or more, one for the baseline and one to add."
    if without := [
        name
        for name in names
        if not any(each.name == model and each.gpus for each in site.nodes[name].replicas)
    ]:
        yield (
            f"{listing(without)}: no replica of {model} is in serving_models. Every node of {group} must "
            "serve it: add it and run site.yml, or name another with --model."
        )


def other_inventory(site: Site, status: Status, group: str, names: list[str]) -> Iterator[str]:
    shown = status["groups"].get(group)
    known = {name: each["state"] for name, each in status["nodes"].items() if each["group"] == group}
    if departed := [name for name, state in known.items() if state == "departed"]:
        yield (
            f"{listing(departed)}: gone from the inventory, and still reserved. Power each off, "
            "and run `rackwright-controller forget NODE` on the control host."
        )
    elif shown is None or known.keys() != set(names) or status["circuits"].keys() != site.circuits.keys():
        yield f"{group}: the controller has other nodes or circuits than this inventory. Run site.yml."
    elif "trial" not in shown:
        yield "The controller is of an earlier release, which cannot park nodes. Run site.yml."


def other_shares(layout: Layout, status: Status, names: list[str]) -> Iterator[str]:
    for name in names:
        own, shown = layout.safe_shares.of(layout.gpus[name]), status["nodes"][name]["safe_limits_watts"]
        if len(own) != len(shown) or math.dist(own, shown) > len(own):  # the status rounds budgets
            yield (
                f"{name}: its safe shares are {listing(shown)} W at the controller, and {listing(own)} W by "
                "this inventory. Run site.yml. If that changes nothing, see `rackwright power why`."
            )
            return


def unready_group(status: Status, group: str) -> Iterator[str]:
    shown = status["groups"][group]
    if shown["emergency"]:
        yield f"{group}: it is in an emergency. Wait for its end, or run `rackwright power emergency leave`."
    if trial := shown["trial"]:
        yield (
            f"{group}: a trial by {trial['by'] or 'root'} is running. If that was killed, it ends by itself "
            f"in {math.ceil(trial['seconds_left'])} s."
        )
    elif shown["parked"]:
        yield (
            f"{listing(shown['parked'])}: parked by an earlier validation. "
            f"Run `rackwright capacity validate {group} --release` first."
        )
    if shown["pending_cut"]:
        yield f"{group}: a cut is pending. `rackwright status` says whom it waits for."


def unready_nodes(status: Status, names: list[str]) -> Iterator[str]:
    for name in names:
        node = status["nodes"][name]
        if node["state"] != "enrolled":
            yield f"{name}: it is {node['state']}, not enrolled. Run site.yml, which qualifies it."
        elif node["maintenance"] is not None:
            yield f"{name}: it is in maintenance. Run `rackwright power maintenance {name} --end`."
        elif not node["online"]:
            yield f"{name}: its agent is silent. See `systemctl status rackwright-agent` on the node."
        elif any(each["out_of_hand"] or each["draw_watts"] is None for each in node["gpus"]):
            yield (
                f"{name}: a card's draw cannot be read, or its limit set. See `rackwright status --each-gpu`."
            )


def unready_circuits(status: Status, names: list[str]) -> Iterator[str]:
    for name in names:
        shown = status["circuits"][name]
        if shown["pending_cut"]:
            yield f"circuit {name}: a cut is pending. `rackwright status` says whom it waits for."
        if shown["metered"] and shown["measured_watts"] is None:
            yield f"circuit {name}: its meter gives no reading. `rackwright status` says why."
        elif not shown["metered"] and shown["model_watts"] is None:
            yield (
                f"circuit {name}: its draw is not known, since a node on it does not report every card. "
                "Bring that node back (see `rackwright status`), or give the circuit a meter."
            )


def nothing_to_compare(group: str, baseline_count: int, total: int) -> Iterator[str]:
    if baseline_count == 0:
        yield (
            f"{group}: not even one node gets its full limit while the others are parked, so there is no "
            "baseline. Raise the budget, or lower the profile's power_limit_watts."
        )
    elif baseline_count == total:
        yield (
            f"{group}: all {total} nodes fit at their full limits, so there is nothing to prove. Add nodes "
            f"and run site.yml, or set a lower budget with `rackwright power budget {group} WATTS`."
        )
