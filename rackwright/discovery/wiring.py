"""No node can tell its circuits or its group, and `check` needs them. So they are proposed, and marked."""

from collections.abc import Mapping
from contextlib import suppress

from qual.errors import InputError
from rackwright.arrival.wiring import propose_feeds
from rackwright.discovery.draft import NodeDraft, Profiles
from rackwright.discovery.hosts import Joined
from rackwright.site.inventory import Inventory
from rackwright.site.model import Node, Site
from rackwright.site.retired import retired_among
from rackwright.site.variables import NODES_GROUP, SiteVariables, node_from_variables, read_variable
from rackwright.words import listing


def propose_wiring(
    drafts: Mapping[str, NodeDraft], profiles: Profiles, site: Joined, shared: SiteVariables
) -> None:
    inventory = site.inventory
    left_out = {*drafts, *site.new_names, *retired_among(inventory.hostvars)}
    nodes: dict[str, Node] = {}
    for name in inventory.groups[NODES_GROUP] if shared.power_circuits else ():
        with suppress(InputError):  # its line is unfinished
            if name not in left_out:
                nodes[name] = _as_wired(
                    node_from_variables(inventory.hostvars, name), name, inventory, shared
                )
    for name, draft in drafts.items():
        profile_name = draft.variables["node_profile"]
        node = Node(profile_name=profile_name, profile=profiles[profile_name])
        nodes[name] = _as_wired(node, name, inventory, shared)
        if shared.power_groups and not nodes[name].group:
            draft.variables["power_group"] = next(iter(shared.power_groups))
            draft.to_fill_in["power_group"] = f"a guess. Groups: {listing(shared.power_groups)}."
    proposed = propose_feeds(Site(circuits=shared.power_circuits, groups=shared.power_groups, nodes=nodes))
    for name, draft in drafts.items():
        if feeds := nodes[name].feeds | proposed.get(name, {}):
            draft.variables["power_feeds"] = feeds
        if name in proposed:
            draft.to_fill_in["power_feeds"] = (
                f"wiring cannot be read. What stands for supply {listing(proposed[name])} only balances "
                "the circuits. Follow the cables: the breakers' limits rest on it."
            )
        elif not feeds:
            draft.notes.append("The site declares no power_circuits, so no breaker is taken into account.")


def _as_wired(node: Node, name: str, inventory: Inventory, shared: SiteVariables) -> Node:
    """With those of the inventory's feeds and group that exist."""
    feeds, group = (read_variable(inventory.hostvars, name, each) for each in ("power_feeds", "power_group"))
    known = {
        str(supply): str(circuit)
        for supply, circuit in (feeds.items() if isinstance(feeds, dict) else ())
        if str(supply) in node.profile.supplies and str(circuit) in shared.power_circuits
    }
    return node.model_copy(
        update={"feeds": known, "group": str(group) if str(group) in shared.power_groups else None}
    )
