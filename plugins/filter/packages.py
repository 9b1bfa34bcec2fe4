"""The packages role's one decision, as a filter."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rackwright.provision.sparing import to_spare
from rackwright.provision.state import NodeState


def _to_spare(machine: Mapping[str, Any], name: str, may_disturb: Sequence[str]) -> dict[str, str]:
    return to_spare(NodeState.from_roles(machine), name, list(may_disturb))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"to_spare": _to_spare}
