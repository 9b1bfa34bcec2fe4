"""Takes a node through a drain or its undoing, by the module of the same name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ansible.utils.vars import transform_to_native_types

from qual.errors import UnavailableError
from rackwright.drain import course
from rackwright.drain.steps import Answer
from rackwright.provision.action import Action
from rackwright.provision.workloads import foreign_units


@dataclass
class _Node:
    name: str
    call: Callable[[dict[str, Any]], dict[str, Any]]
    display: Callable[[str], None]

    def ask(self, step: str, seconds: float = 0) -> Answer:
        result = self.call({"step": step, "seconds": seconds})
        if "answer" not in result:
            raise UnavailableError(result.get("msg", "The drain gave no answer. Run again with -vvv."))
        return Answer(**transform_to_native_types(result["answer"]))

    def show(self, text: str) -> None:
        self.display(f"{self.name}: {text}")


class ActionModule(Action):
    _requires_connection = True

    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        given = transform_to_native_types(dict(arguments))
        settings = course.read_settings(given["settings"], variables["groups"]["all"])
        common = {"workloads": foreign_units(given.get("workloads", [])), "reason": settings.drain_reason}
        node = _Node(
            str(variables["inventory_hostname"]),
            lambda step: self._execute_module("rackwright.fleet.drain", common | step, task_vars=variables),
            self._display.display,
        )
        if given.get("undo"):
            outcome = course.undo(node, settings)
        else:
            outcome = (course.preview if self._task.check_mode else course.drain)(node, settings)
        if outcome["detail"]:
            node.show(str(outcome["detail"]))
        return {"changed": outcome.pop("changed"), "outcome": outcome}
