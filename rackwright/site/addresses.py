"""Whether each node is a machine of its own, and can reach the controller. Resolves no name."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from ipaddress import ip_address
from typing import Any, NamedTuple

from ansible.errors import AnsibleError

from rackwright.site.places import HostVariables
from rackwright.site.problems import Problem
from rackwright.words import listing

_LOOPBACK = "localhost"
_LOOPBACK_NAMES = ("localhost", "localhost.localdomain", "ip6-localhost", "ip6-loopback")
_HOST_VARIABLES = ("ansible_ssh_host", "ansible_host")
_PORT_VARIABLES = ("ansible_ssh_port", "ansible_port")
# Behind different jump hosts, one private address can be two machines.
_ROUTE_VARIABLES = ("ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args")


class _Machine(NamedTuple):
    host: str
    port: str = "22"
    route: tuple[str, ...] = ()


def address_problems(
    hosts: HostVariables, nodes: Sequence[str], control: str | None, controller_address: str | None
) -> Iterator[Problem]:
    machines = {name: _machine(name, variables) for name, variables in hosts.items()}
    first_at: dict[_Machine, str] = {}
    for name in nodes:
        machine = machines[name]
        if machine and (first := first_at.setdefault(machine, name)) != name:
            yield Problem(
                ("ansible_host",),
                f"it is the same machine as {first} ({machine.host}, port {machine.port}), which would be "
                "counted as two. Correct its ansible_host or ansible_port, or remove one of them.",
                name,
            )
    if control is None:
        return
    with suppress(AnsibleError):
        address = controller_address or _first_set(hosts[control], ["ansible_host"]) or control
        others = [name for name in nodes if machines[name] != machines[control]]
        if _canonical(address) == _LOOPBACK and others:
            yield Problem(
                ("power_controller_address" if controller_address else "ansible_host",),
                f'agents would look for the controller at "{address}", which on {listing(others, most=3)} is '
                "the node itself. Set power_controller_address to the control host's address as the nodes "
                "reach it.",
                control,
            )


def _machine(name: str, variables: Mapping[str, Any]) -> _Machine | None:
    """None if a template in its address cannot be resolved yet."""
    try:
        if _first_set(variables, ["ansible_connection"]) in ("local", "ansible.builtin.local"):
            return _Machine(_LOOPBACK)
        return _Machine(
            _canonical(_first_set(variables, _HOST_VARIABLES) or name),
            _first_set(variables, _PORT_VARIABLES) or "22",
            tuple(filter(None, (_first_set(variables, [each]) for each in _ROUTE_VARIABLES))),
        )
    except AnsibleError:
        return None


def _first_set(variables: Mapping[str, Any], names: Sequence[str]) -> str | None:
    values = (variables[name] for name in names if name in variables)
    return next((str(value).strip() for value in values if value), None)


def _canonical(host: str) -> str:
    host = host.lower().strip("[]").removesuffix(".")
    try:
        address = ip_address(host)
    except ValueError:
        return _LOOPBACK if host in _LOOPBACK_NAMES or host.endswith(".localhost") else host
    address = getattr(address, "ipv4_mapped", None) or address
    return _LOOPBACK if address.is_loopback or address.is_unspecified else str(address)
