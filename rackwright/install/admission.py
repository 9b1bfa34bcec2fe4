"""Whether a machine may be erased. What could not be asked never counts as a yes."""

from collections.abc import Mapping
from dataclasses import dataclass

# Any other state, also one that a later controller may have, is a member's. A retired node has none.
_NEVER_ENROLLED = "reserved"
UNACCOUNTED = "a possible member from before its register was lost"
_CONFIRM = "-e install_os_no_controller=true"


@dataclass(frozen=True)
class Machine:
    """What its present system says over SSH."""

    silence: str = ""  # why it could not be asked
    in_service: bool = False
    has_controller: bool = False
    runs_ansible: bool = False


@dataclass(frozen=True)
class Controller:
    host: str
    machine: Machine
    known_here: bool  # this machine holds an operator's credentials, so the site has had a controller
    listens: bool  # something accepts connections on its port
    states: Mapping[str, str] | None = None  # by node; None if it was not asked or did not answer
    silence: str = ""


def obstacle(name: str, machine: Machine, controller: Controller, confirmed_no_controller: bool) -> str:
    """Why the machine must not be erased, and the cure. Empty if it may be."""
    if machine.runs_ansible:
        return "It is the machine that runs Ansible. Run this from another one."
    if machine.in_service:
        return f"It says that it is in service. {_retire(name)}"
    if machine.has_controller or (name == controller.host and controller.listens):
        return (
            "It holds a controller, with the site's CA. Move that first: back it up, restore it on the new "
            "control host, and power this machine off."
        )
    if name == controller.host:
        return _unconfirmed(controller, confirmed_no_controller)
    if controller.states:
        state = controller.states.get(name, _NEVER_ENROLLED)
        return "" if state == _NEVER_ENROLLED else f"The controller has it as {state}. {_retire(name)}"
    return _unknown(controller) or _unconfirmed(controller, confirmed_no_controller)


def _retire(name: str) -> str:
    return f"Retire it first: ansible-playbook playbooks/retire.yml -e retire_nodes={name}"


def _unknown(controller: Controller) -> str:
    """No confirmation helps here: there is, or was, a register that may hold the node."""
    cause = "Whether it is enrolled is unknown"
    if controller.states is not None:
        return f"{cause}: the controller knows no node. Run site.yml, which gives it the inventory."
    if controller.known_here:
        return f"{cause}: {controller.silence} If the control host is lost, restore it first."
    if controller.listens or controller.machine.has_controller:
        return (
            f"{cause}: {controller.host} has a controller, and this machine has no certificate to ask it. "
            "Run site.yml from here on a working node, which issues one."
        )
    return ""


def _unconfirmed(controller: Controller, confirmed: bool) -> str:
    if confirmed or not controller.machine.silence:
        return ""
    return (
        f"The control host {controller.host} cannot be asked whether it has a controller "
        f"({controller.machine.silence}). If it has none, because the site is new or its disk is lost, "
        f"add {_CONFIRM}."
    )
