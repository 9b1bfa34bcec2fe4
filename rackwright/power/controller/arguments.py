"""The kinds of argument that `rackwright-controller` takes."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from rackwright.power.tls import Identity, server_name

_ROLES = {
    "node": "the node's name in the inventory",
    "operator": "the name of a person who may change policy",
    "monitor": "the name of a program that may only read, such as Prometheus",
    "gateway": "the name of a gateway, which may send the nodes' models work",
}


def name_argument(text: str) -> str:
    if not (0 < len(text) <= 253 and text.isprintable()):
        raise ArgumentTypeError("must be 1 to 253 printable characters")
    return text


def server_name_argument(text: str) -> str:
    try:
        return server_name(text)
    except ValueError:
        raise ArgumentTypeError("must be a host name or an IP address") from None


def port_argument(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 2**16):
        raise ArgumentTypeError("must be from 1 to 65535")
    return int(text)


def endpoint_argument(text: str) -> tuple[str, int]:
    address, _, port = text.rpartition(":")
    if not address.strip("[]"):
        raise ArgumentTypeError("must be ADDRESS:PORT, such as 127.0.0.1:9464")
    return address.strip("[]"), port_argument(port)


def add_node(command: ArgumentParser) -> None:
    command.add_argument("node", type=name_argument, metavar="NODE", help=_ROLES["node"])


def add_holder(command: ArgumentParser) -> None:
    holder = command.add_mutually_exclusive_group(required=True)
    for role, meaning in _ROLES.items():
        holder.add_argument(f"--{role}", type=name_argument, metavar="NAME", help=meaning)


def chosen_holder(arguments: Namespace) -> Identity:
    return next(Identity(role, name) for role in _ROLES if (name := getattr(arguments, role)))
