"""Runs the module of the same name, unless the node's state shows that it has nothing to do."""

from collections.abc import Mapping
from typing import Any

from rackwright.provision.action import Action
from rackwright.provision.state import were_seen


class ActionModule(Action):
    _requires_connection = True

    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        if were_seen(arguments.get("files", []), arguments.get("seen", {})):
            return {"changed_files": []}
        result: dict[str, Any] = self._execute_module(
            "rackwright.fleet.files", dict(arguments), task_vars=variables
        )
        return result
