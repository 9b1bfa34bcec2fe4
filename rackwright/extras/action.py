"""The base of the three roles' action plugins: validate here, then act on the node in one call."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from ansible.utils.vars import transform_to_native_types
from pydantic import ValidationError

from qual.profile import Settings
from rackwright.extras.settings import problems_in
from rackwright.provision.action import Action
from rackwright.site.places import refusal


class ExtrasAction(Action):
    """Takes `settings`, the role's variables by name, and `survey`, which is for the check stage."""

    _requires_connection = True
    kind: ClassVar[type[Settings]]

    @abstractmethod
    def provide(
        self, settings: Any, arguments: Mapping[str, Any], variables: dict[str, Any]
    ) -> dict[str, Any]:
        """The result has the fields of `Outcome`, unless the module failed."""

    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        node, given = variables["inventory_hostname"], arguments["settings"]
        try:
            settings = self.kind.model_validate(transform_to_native_types(given, redact=False))
        except ValidationError as error:
            with_places = {"inventory_file": variables.get("inventory_file"), **given}
            raise refusal(problems_in(error, node), {node: with_places}, node) from None
        result = self.provide(settings, arguments, variables)
        if result.get("failed"):
            return result
        notes, obstacles = result.get("notes", []), result.get("obstacles", [])
        survey = bool(arguments.get("survey"))
        # It fails at its own stage instead, so that a folder in the way never holds up a change of limits.
        state = variables["site_node"]
        if survey and (state["in_service"] or state["share_watts"] is not None):
            notes, obstacles = [*notes, *obstacles], []
        for note in notes:
            self._display.warning(f"{node}: {note}")
        failure = {"failed": True, "msg": " ".join(obstacles)} if obstacles else {}
        return result | {"changed": bool(result.get("steps")) and not survey} | failure

    def on_node(self, variables: dict[str, Any], **arguments: Any) -> dict[str, Any]:
        result: dict[str, Any] = self._execute_module(module_args=arguments, task_vars=variables)
        return result
