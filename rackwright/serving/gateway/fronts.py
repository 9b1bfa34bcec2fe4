"""Where the control host finds a node's front."""

from collections.abc import Mapping
from typing import Any

from qual.errors import InputError

DEFAULT_PORT = 7444


def front_endpoint(variables: Mapping[str, Any], name: str) -> tuple[str, int]:
    """`variables` are the node's own, which hold no role's defaults."""
    port = str(variables.get("front_port", DEFAULT_PORT))
    if not (port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"{name}: front_port is {port!r}. Give a number from 1 to 65535.")
    return str(variables.get("front_address") or variables.get("ansible_host") or name), int(port)
