"""Judges the toolkit against the node's driver, and runs the module of the same name."""

from collections.abc import Mapping
from typing import Any

from rackwright.extras.action import ExtrasAction
from rackwright.extras.cuda_support import Support, judge_support
from rackwright.extras.settings import CudaSettings
from rackwright.provision.state import NodeState


class ActionModule(ExtrasAction):
    kind = CudaSettings

    def provide(
        self, settings: CudaSettings, arguments: Mapping[str, Any], variables: dict[str, Any]
    ) -> dict[str, Any]:
        version, node = settings.cuda_toolkit_version, NodeState.from_roles(variables["site_node"])
        # In site.yml the driver may be yet to come.
        driver = variables.get("nvidia_driver_wanted") or node.loaded_driver
        support = judge_support(version, driver) if version else Support()
        if support.refusal:
            return {"obstacles": [f"cuda_toolkit_version: {support.refusal}"]}
        result: dict[str, Any] = {"needs_install": False}
        if not arguments.get("survey") and (version or node.has_extras):
            packages = [name for name in node.packages if name.startswith("cuda-")]
            result = self.on_node(variables, version=version, packages=packages)
        return result | {"notes": [*filter(None, [support.warning]), *result.get("notes", [])]}
