"""Reads the hosts that someone names, and drafts their place in the site."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from rackwright.arrival.wiring import propose_feeds
from rackwright.discovery.draft import NodeDraft, Profiles, describe_hardware, describe_software
from rackwright.discovery.hosts import Target, joined
from rackwright.discovery.machine import read_machine
from rackwright.discovery.snapshot import PATTERNS, Snapshot
from rackwright.drift.expected import RoleVariables
from rackwright.drift.survey import HOST_ROOT, Task, state_task, survey
from rackwright.errors import InputError
from rackwright.site.explain import explain
from rackwright.site.inventory import Inventory
from rackwright.site.model import Node, Site
from rackwright.site.places import refusal
from rackwright.site.variables import NODES_GROUP, SiteVariables, node_from_variables, read_variable
from rackwright.words import listing


@dataclass
class Discovery:
    profiles: Profiles
    nodes: dict[str, NodeDraft] = field(default_factory=dict)
    unread: dict[str, str] = field(default_factory=dict)  # cause and cure, by name
    refused: dict[str, str] = field(default_factory=dict)  # read, and not fit to be a node

    @property
    def exit_code(self) -> int:
        has_failed = self.refused or any(node.obstacles for node in self.nodes.values())
        return 1 if has_failed else 3 if self.unread else 0


def discover(
    targets: Sequence[Target], sources: Sequence[str], login_options: Sequence[str], timeout_seconds: int
) -> Discovery:
    names = [target.name for target in targets]
    with joined(sources, targets) as site:
        inventory, roles = site.inventory, RoleVariables(site.inventory)
        shared = _site_variables(inventory, names[0])
        answers = survey(site.sources, names, _tasks(timeout_seconds), login_options, timeout_seconds)
    found = Discovery(Profiles(shared.node_profiles))
    for target in targets:
        name, answer = target.name, answers[target.name]
        if answer.problem:
            found.unread[name] = answer.problem
            continue
        try:
            with Snapshot.model_validate(answer.results.get("snapshot")).as_tree() as root:
                machine = read_machine(root, answer.results["lowest_limits"])
        except (ValidationError, OSError):
            found.unread[name] = (
                "Its /sys could not be copied. Check the room in this machine's temporary folder."
            )
            continue
        state = answer.state
        if not machine.cards:
            found.refused[name] = (
                "It has no NVIDIA GPU that a driver could use. Compare with `lspci -d 10de:`."
            )
            continue
        draft = found.nodes[name] = NodeDraft(machine, name in site.new_names, dict(target.login))
        present = read_variable(inventory.hostvars, name, "node_profile")
        found.profiles.choose(draft, state, present if isinstance(present, str) else None)
        describe_hardware(draft, state)
        if (system := f"{state.platform} on {state.architecture}") in roles.systems:
            describe_software(draft, state, roles.software(name, state))
        else:
            draft.obstacles.append(f"It runs {system}. Install {' or '.join(roles.systems)}.")
    _wire(found, inventory, shared)
    return found


def _tasks(timeout_seconds: int) -> list[Task]:
    """As root where sudo allows it, and else as the user."""
    hardware = {"rackwright.fleet.node_hardware": {"host_root": HOST_ROOT, "patterns": PATTERNS}}
    reads = [state_task(timeout_seconds, ask_agent=False), hardware]
    return [{"block": reads, "rescue": [{"block": reads, "vars": {"ansible_become": False}}]}]


def _site_variables(inventory: Inventory, host: str) -> SiteVariables:
    """The rest of the inventory may be unfinished: that is what this command is for."""
    values = {name: read_variable(inventory.hostvars, host, name) for name in SiteVariables.model_fields}
    try:
        return SiteVariables.model_validate({name: each for name, each in values.items() if each is not None})
    except ValidationError as error:
        raise refusal(explain(error), inventory.hostvars, host) from None


def _wire(found: Discovery, inventory: Inventory, shared: SiteVariables) -> None:
    """No node can tell its circuits or its group, but `check` needs them: so they are proposed, and marked."""
    nodes: dict[str, Node] = {}
    for name in inventory.groups[NODES_GROUP] if shared.power_circuits else ():
        with suppress(InputError):
            if name not in {*found.nodes, *found.unread, *found.refused}:
                other = node_from_variables(inventory.hostvars, name)
                nodes[name] = _within(shared, other.model_dump(include={"feeds", "group"}), other)
    for name, draft in found.nodes.items():
        profile_name = draft.variables["node_profile"]
        given = {"feeds": "power_feeds", "group": "power_group"}
        present = {key: read_variable(inventory.hostvars, name, variable) for key, variable in given.items()}
        nodes[name] = _within(
            shared, present, Node(profile_name=profile_name, profile=found.profiles[profile_name])
        )
        if shared.power_groups and not nodes[name].group:
            draft.variables["power_group"] = next(iter(shared.power_groups))
            draft.to_fill_in["power_group"] = f"a guess. Groups: {listing(shared.power_groups)}."
    proposed = propose_feeds(Site(circuits=shared.power_circuits, groups=shared.power_groups, nodes=nodes))
    for name, draft in found.nodes.items():
        if feeds := nodes[name].feeds | proposed.get(name, {}):
            draft.variables["power_feeds"] = feeds
        if name in proposed:
            draft.to_fill_in["power_feeds"] = (
                f"wiring cannot be read, and this only balances the circuits for supply {listing(proposed[name])}. "
                "Follow the cables: the breakers' limits rest on it."
            )
        elif not feeds:
            draft.notes.append("The site declares no power_circuits, so no breaker is taken into account.")


def _within(shared: SiteVariables, present: Mapping[str, Any], node: Node) -> Node:
    """With those of its present feeds and group that the site and its profile have."""
    feeds = present["feeds"] if isinstance(present["feeds"], dict) else {}
    known = {
        str(supply): str(circuit)
        for supply, circuit in feeds.items()
        if str(supply) in node.profile.supplies and str(circuit) in shared.power_circuits
    }
    group = str(present["group"]) if str(present["group"]) in shared.power_groups else None
    return node.model_copy(update={"feeds": known, "group": group})
