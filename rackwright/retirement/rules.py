"""Which nodes a run may retire or reinstate, and whether one is really off."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal

from qual.errors import InputError, RackwrightError
from rackwright.words import listing, names_in

# Ansible calls a host unreachable in all of these cases, and only a running machine causes them.
_SIGNS_OF_LIFE = re.compile(
    r"Permission denied|Host key verification failed|Connection refused|Too many authentication failures"
    r"|incorrect password|System is (?:going down|booting up)|Failed to create temporary directory",
    re.IGNORECASE,
)
# Docker, a NAS and systemd's stop jobs may each take a while.
_SHUTDOWN_PATIENCE_SECONDS = 600
_LOOK_SECONDS = 2


@dataclass(frozen=True)
class Hosts:
    nodes: Collection[str]  # with a line in the inventory, retired or not
    in_run: Collection[str]  # what --limit leaves
    listed_as_retired: Collection[str] = ()


@dataclass(frozen=True)
class Sighting:
    answers: bool  # we are logged in
    sign_of_life: str | None = None  # from one that does not let us in
    is_reporting: bool = False  # to the controller
    runs_ansible: bool = False


def chosen_nodes(variable: str, given: object, hosts: Hosts) -> list[str]:
    names = names_in(variable, given)
    if not names:
        raise InputError(
            f"{variable} names no node, so nothing was changed. "
            f"Name them for this run, and not in the inventory: -e {variable}=NODE,NODE."
        )
    for name in names:
        if name not in hosts.nodes:
            raise InputError(f"{variable}: {_unknown(name, hosts)} Nothing was changed.")
        if name not in hosts.in_run:
            raise InputError(f"{variable}: --limit leaves {name} out, so nothing was changed. Drop --limit.")
    return names


def retiring(nodes: object, confirmed_off: object, hosts: Hosts, control: str) -> dict[str, list[str]]:
    names = chosen_nodes("retire_nodes", nodes, hosts)
    off = names_in("retire_confirmed_off", confirmed_off)
    if strangers := [name for name in off if name not in names]:
        raise InputError(
            f"retire_confirmed_off: {listing(strangers)} is not in retire_nodes, so nothing was changed. "
            "Name the dead node in both."
        )
    if control in names:
        raise InputError(
            f"retire_nodes: {control} is the control host, and the controller, gateway and monitoring would "
            "end with it. Nothing was changed. Move those to another machine first: "
            "see docs/reference/backup.md."
        )
    return {"nodes": names, "confirmed_off": off}


def obstacle_to_power_off(
    name: str, drain: Mapping[str, Any], state: Mapping[str, Any], *, may_disturb: bool, check_mode: bool
) -> str:
    """From the drain's result and the node's state after it. Empty if nobody's work would end."""
    if not drain["drained"]:
        return str(drain["detail"])
    # Check mode has stopped nothing, so the containers with GPUs are still among them.
    if may_disturb or not state["foreign_containers"] or (check_mode and state["gpus_in_use"]):
        return ""
    return (
        f"These containers would end with it: {', '.join(state['foreign_containers'])}. "
        f"Stop them, or add -e site_disturb={name}."
    )


def sign_of_life(result: Mapping[str, Any]) -> str | None:
    """From the result of any task. None if nothing shows that the host is on."""
    if not result.get("unreachable"):
        return "it answers over SSH"
    found = _SIGNS_OF_LIFE.search(str(result.get("msg", "")))
    return f'its SSH says "{found.group()}"' if found else None


def await_silence(
    name: str,
    seconds: float,
    look: Callable[[], str | None],
    clock: Callable[[], float],
    pause: Callable[[float], None],
) -> None:
    """`look` gives a sign of life. SSH ends before the network does, and that before the power."""
    deadline_seconds, silent_since_seconds = clock() + _SHUTDOWN_PATIENCE_SECONDS, None
    while True:
        if sign := look():
            silent_since_seconds = None
            if clock() > deadline_seconds:
                raise RackwrightError(
                    f"{name} has not powered off in {_SHUTDOWN_PATIENCE_SECONDS} s: {sign}. "
                    f"It keeps its watts. Cut its power, and add -e retire_confirmed_off={name}."
                )
        elif silent_since_seconds is None:
            silent_since_seconds = clock()
        elif clock() - silent_since_seconds >= seconds:
            return
        pause(_LOOK_SECONDS)


def course_for(
    name: str, seen: Sighting, *, is_confirmed_off: bool, is_released: bool
) -> Literal["on", "off"]:
    """`is_released`: an earlier run has returned its watts."""
    if seen.runs_ansible:
        raise InputError(f"Ansible runs on {name}, which would be powered off. Run it on another machine.")
    if seen.answers and is_confirmed_off:
        raise InputError(
            f"{name} is not off: it answers over SSH. Check the name. To retire it all the same, "
            "take it out of retire_confirmed_off, and it is drained and powered off."
        )
    if seen.answers:
        return "on"
    if sign := "its agent reports to the controller" if seen.is_reporting else seen.sign_of_life:
        raise InputError(
            f"{name} is not off: {sign}. But Ansible cannot log in. Repair that, "
            f"or cut its power and add -e retire_confirmed_off={name}."
        )
    if not (is_confirmed_off or is_released):
        raise InputError(
            f"{name} does not answer, and may still draw power. Bring it back, "
            f"or unplug it and add -e retire_confirmed_off={name}."
        )
    return "off"


def _unknown(name: str, hosts: Hosts) -> str:
    if name in hosts.listed_as_retired:
        return (
            f"{name} is in retired.txt, and its line has left the inventory. To finish its retirement "
            "or to reinstate it, put the line back first."
        )
    longer = [each for each in hosts.nodes if each.startswith(f"{name}.")]
    meant = longer or get_close_matches(name, hosts.nodes, n=1, cutoff=0.8)
    cure = f"Did you mean {meant[0]}?" if meant else "Give its full name, and no pattern or group."
    return f"{name} is not among the inventory's GPU nodes. {cure}"
