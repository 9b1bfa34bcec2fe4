"""Decisions about the versions that only upgrade.yml may change, as filters."""

from collections.abc import Callable
from typing import Any

from rackwright.provision.kernel import named_kernel
from rackwright.provision.state import NodeState
from rackwright.provision.toolkit import toolkit_obstacle


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {
            "named_kernel": named_kernel,
            "toolkit_obstacle": lambda node, version: toolkit_obstacle(NodeState.from_roles(node), version),
        }
