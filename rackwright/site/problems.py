"""What is wrong with a site whose parts are each well formed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rackwright.site.constraints import Constraint, site_constraints
from rackwright.site.model import NODE_NAME_PATTERN, Node, Site
from rackwright.site.served_problems import numbering, serving_complaints
from rackwright.site.shares import profile_ranges
from rackwright.words import listing

MAX_CIRCUIT_DEPTH = 32


@dataclass(frozen=True)
class Problem:
    path: tuple[str | int, ...]  # an inventory variable, then keys inside it
    message: str  # cause and cure
    node: str | None = None  # None for a site-wide variable


def choices(title: str, names: Iterable[str], variable: str) -> str:
    known = listing(names)
    return f"{title}: {known}." if known else f"None is declared: add it to {variable}."


def find_problems(site: Site) -> list[Problem]:
    """The problems of the first stage that has any, since later ones would only echo them."""
    return (
        [*_circuit_problems(site), *_meter_problems(site), *_ups_problems(site)]
        or [problem for name, node in site.nodes.items() for problem in _node_problems(site, name, node)]
        or [Problem(*each, name) for name, node in site.nodes.items() for each in serving_complaints(node)]
        or [problem for name, node in site.nodes.items() for problem in _card_problems(name, node)]
        or list(_floor_problems(site))
    )


def _circuit_problems(site: Site) -> Iterator[Problem]:
    in_a_cycle: set[str] = set()
    for name, circuit in site.circuits.items():
        place = ("power_circuits", name, "parent")
        path = site.path_to_source(name)
        if circuit.parent is not None and circuit.parent not in site.circuits:
            yield Problem(
                place,
                f'circuit {name} has parent "{circuit.parent}", which does not exist. '
                + choices("Circuits", site.circuits, "power_circuits"),
            )
        elif site.circuits[path[-1]].parent == name and name not in in_a_cycle:
            in_a_cycle.update(path)
            yield Problem(
                place,
                f"the circuits form a cycle: {' > '.join([*path, name])}. "
                "Remove `parent` from the one nearest to the source.",
            )
        elif len(path) > MAX_CIRCUIT_DEPTH:
            yield Problem(
                place, f"circuit {name} is over {MAX_CIRCUIT_DEPTH} levels deep. Merge some levels."
            )
            return


def _meter_problems(site: Site) -> Iterator[Problem]:
    read_by: dict[tuple[str, str], str] = {}
    for name, circuit in site.circuits.items():
        place, meter = ("power_circuits", name, "meter"), circuit.meter
        if meter and meter.needs_circuit_volts and not circuit.volts:
            yield Problem(
                place,
                f"the meter of circuit {name} gives amps, and the circuit is rated in watts. "
                "Rate it with `volts` and `amps`, or set the meter's voltage_variable.",
            )
        if meter and (first := read_by.setdefault((str(meter), meter.variable), name)) != name:
            yield Problem(
                place,
                f"circuits {first} and {name} both read {meter.variable} of {meter}. Give each its own.",
            )


def _ups_problems(site: Site) -> Iterator[Problem]:
    control = site.nodes.get(site.control or "")
    first_on: dict[str, tuple[str, bool]] = {}
    for name, group in site.groups.items():
        if not group.ups:
            continue
        place, powers_controller = ("power_groups", name, "ups"), group.ups.powers_controller
        first, first_says = first_on.setdefault(str(group.ups), (name, powers_controller))
        if control and control.group == name and not powers_controller:
            yield Problem(
                place, f"the control host is in group {name}, so it is on its UPS. Remove powers_controller."
            )
        elif first_says != powers_controller:
            yield Problem(
                place,
                f"groups {first} and {name} share the UPS {group.ups}, but differ in powers_controller. "
                "Make them agree.",
            )


def _card_problems(name: str, node: Node) -> Iterator[Problem]:
    count, floor_watts = node.profile.gpu_count, node.profile.power_floor_watts
    if node.idle_watts and node.idle_watts > floor_watts:
        yield Problem(
            ("power_idle_watts",),
            f"power_idle_watts is {node.idle_watts}, above the floor of {floor_watts} W. "
            "Give what one card draws with no process on it.",
            name,
        )
    for number, times in Counter(number for team in node.teams for number in team).items():
        if not 0 <= number < count:
            cause = f"lists GPU {number}. {numbering(node)}"
            yield Problem(("power_gpu_teams",), f"power_gpu_teams {cause}", name)
        elif times > 1:
            cause = f"lists GPU {number} more than once. A GPU can be in one team only."
            yield Problem(("power_gpu_teams",), f"power_gpu_teams {cause}", name)


def _node_problems(site: Site, name: str, node: Node) -> Iterator[Problem]:
    if not re.fullmatch(NODE_NAME_PATTERN, name):
        cure = "Put the user in ansible_user, and only the host in its name." if "@" in name else "Rename it."
        yield Problem((), f"a node's name may hold only letters, digits and _ . : - {cure}", name)
    if node.group is not None and node.group not in site.groups:
        known = choices("Groups", site.groups, "power_groups")
        yield Problem(("power_group",), f'power group "{node.group}" does not exist. {known}', name)
    supplies = node.profile.supplies
    for supply, circuit in node.feeds.items():
        if supply not in supplies:
            yield Problem(
                ("power_feeds", supply),
                f'power_feeds names supply "{supply}", which profile {node.profile_name} does not have. '
                f"Supplies: {listing(supplies)}.",
                name,
            )
        elif not site.circuits:
            cure = "Add power_circuits to group_vars/all.yml, beside the hosts file."
            yield Problem(("power_feeds",), f"power_feeds is set, but no circuit is declared. {cure}", name)
        elif circuit not in site.circuits:
            yield Problem(
                ("power_feeds", supply),
                f'supply {supply} is on circuit "{circuit}", which does not exist. '
                + choices("Circuits", site.circuits, "power_circuits"),
                name,
            )
    unfed = [supply for supply in supplies if supply not in node.feeds]
    if site.circuits and unfed and node.feeds.keys() <= supplies.keys():
        feeds = ", ".join(f"{supply}: {node.feeds.get(supply, 'CIRCUIT')}" for supply in supplies)
        or_none = "" if node.feeds else " To start with no wiring, remove power_circuits."
        yield Problem(
            ("power_feeds",),
            f"supply {' and '.join(unfed)} has no feed, so no circuit would count its load. "
            f"Set `power_feeds: {{{feeds}}}`. Circuits: {listing(site.circuits)}.{or_none}",
            name,
        )


def _floor_problems(site: Site) -> Iterator[Problem]:
    floors = {gpu: each.floor_watts for gpu, each in profile_ranges(site).items()}
    overloaded = [constraint for constraint in site_constraints(site) if not constraint.fits(floors)]
    if not overloaded:
        return
    worst = max(overloaded, key=lambda each: each.load_watts(floors) - each.limit_watts)
    others = listing((each for each in overloaded if each is not worst), most=4)
    path, node, cure = _where_to_make_room(site, worst)
    yield Problem(
        path,
        f"the floors do not fit {worst}: with every GPU at its floor it carries "
        f"{worst.load_watts(floors):.0f} W, and its limit is {worst.limit_watts:.0f} W. "
        f"{cure}, or lower power_floor_watts in the profile."
        + (f" Nor do they fit {others}." if others else ""),
        node,
    )


def _where_to_make_room(site: Site, full: Constraint) -> tuple[tuple[str, ...], str | None, str]:
    match full.kind:
        case "circuit":
            return ("power_circuits", full.name), None, "Move load to another circuit, check its rating"
        case "group":
            budget = (
                "the lowest budget_watts of the day" if site.groups[full.name].schedule else "budget_watts"
            )
            return ("power_groups", full.name), None, f"Raise {budget}, take nodes out of the group"
        case "node":
            return ("power_budget_watts",), full.name, "Raise power_budget_watts"
        case "supply":
            return (
                ("node_profile",),
                min(full.nodes, default=None),
                "Check the supply's `watts` in the profile",
            )
