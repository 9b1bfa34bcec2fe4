"""Which nodes may be shipped, and at what limit they may be soaked."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from qual.errors import InputError
from qual.options import read_duration_seconds
from rackwright.provision.state import NodeState
from rackwright.ssh_keys import unrestricted_key_lines
from rackwright.words import listing, names_in

_RETIRE = "Retire it first, with playbooks/retire.yml."


@dataclass(frozen=True)
class SoakLimit:
    watts: int = 0
    reason: str = ""  # why it is not higher
    obstacle: str = ""
    waits: bool = False  # the obstacle may pass within seconds


def named_nodes(
    given: object, gpu_nodes: Collection[str], retired: Collection[str], in_this_run: Collection[str]
) -> list[str]:
    """`given` is ship_nodes as the command line has it."""
    names = names_in("ship_nodes", given)
    if not names:
        raise InputError(
            "No node is named, and nothing was changed. Shipping erases the site's credentials, "
            "so name the nodes for this run, and not in the inventory: -e ship_nodes=NODE,NODE"
        )
    if gone := [name for name in names if name in retired]:
        raise InputError(
            f"ship_nodes: {listing(gone)} is retired, so the wiring keeps no watts for it. Run "
            f"playbooks/reinstate.yml with -e reinstate_nodes={','.join(gone)}, power it on, and run again."
        )
    if unknown := [name for name in names if name not in gpu_nodes]:
        raise InputError(f"ship_nodes: {listing(unknown)} is not in gpu_nodes. Use a node's full name.")
    if left_out := [name for name in names if name not in in_this_run]:
        raise InputError(f"ship_nodes: --limit leaves out {listing(left_out)}. Run without --limit.")
    return names


def soak_seconds(hours: object) -> int:
    try:
        return round(read_duration_seconds(f"{float(str(hours)):f}h"))
    except (ValueError, InputError):
        raise InputError(
            f"ship_soak_hours is {hours!r}. Give a number from 0.002 to 720, such as 8."
        ) from None


def buyer_keys(given: object) -> list[str]:
    """From a list of keys, or the text of a file of them."""
    texts = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    try:
        return unrestricted_key_lines("\n".join(map(str, texts)))
    except ValueError as error:
        raise InputError(f"ship_buyer_keys: {error}.") from None


def obstacles(
    node: NodeState, share: Mapping[str, Any], is_control: bool, has_key: bool, may_reboot: bool
) -> list[str]:
    reasons = {
        "It is the control host, which holds the site's CA. Move the controller first.": is_control,
        "Ansible runs on it. Ship it from another machine.": node.runs_ansible,
        f"It is enrolled. {_RETIRE}": node.in_service,
        f"It has joined the site's controller. {_RETIRE}": has_key and not node.in_service,
        "It has a disabled card. Replace that, and remove node_disabled_gpus.": share["disabled_gpus"],
        "Only a reboot can show that its limits hold. Set site_allow_reboot for it.": not may_reboot,
    }
    return [reason for reason, applies in reasons.items() if applies]


def soak_limit(name: str, share: Mapping[str, Any], status: Mapping[str, Any] | None) -> SoakLimit:
    """`status` is the controller's, where the site has one.

    The node has no agent, so it borrows nothing. A controller lends out all that it has not reserved,
    and the neighbours hold their earlier shares until it has told them.
    """
    watts, reason = min(share["safe_limits_watts"]), share["reason"]
    if status is None:
        return SoakLimit(watts, reason)
    known = status["nodes"].get(name, {})
    if known.get("shares_watts") or known.get("state") == "enrolled":
        return SoakLimit(obstacle=f"The controller has it as a member. {_RETIRE}")
    if known.get("state") != "reserved" or not min(known["reserved_watts"]):
        return SoakLimit(obstacle="The controller keeps no watts for it. See `rackwright status`.")
    if status["groups"].get(share["group"], {}).get("emergency"):
        return SoakLimit(obstacle=f"{share['group']} is in an emergency. Run again once that has ended.")
    if known["waiting_for"]:
        waiting = f"It waits for {listing(known['waiting_for'])} to confirm a lower limit."
        return SoakLimit(obstacle=f"{waiting} See `rackwright status`, and run again.", waits=True)
    reserved_watts = int(min(*known["reserved_watts"], *known["safe_limits_watts"]))
    if reserved_watts < watts:
        return SoakLimit(reserved_watts, "the controller's present budget")
    return SoakLimit(watts, reason)
