"""Whether the bundle is sound and has what one machine needs, and where that machine will get it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qual.errors import RackwrightError
from rackwright.bundle.coverage import mismatch
from rackwright.bundle.delivery import delivery
from rackwright.bundle.installer import release
from rackwright.bundle.needs import needs_of
from rackwright.bundle.verify import sound_manifest
from rackwright.provision.action import Action
from rackwright.provision.state import NodeState
from rackwright.role_variables import RoleVariables


class ActionModule(Action):
    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        """A refusal is a result, since the control host's must stop every node, not the one that asked."""
        folder = Path(str(arguments["folder"])).expanduser().absolute()
        machine = NodeState.from_roles(arguments["machine"])
        roles = RoleVariables(variables["hostvars"], str(variables["inventory_hostname"]), machine)
        try:
            manifest, needs = sound_manifest(folder), needs_of(roles, arguments["duty"])
        except RackwrightError as error:
            return {"refusal": str(error)}
        if cause := mismatch(manifest, release(), needs, machine):
            return {"refusal": f"The bundle in {folder} will not do for {arguments['name']}: {cause}"}
        return {"refusal": "", "stock": delivery(folder, manifest, needs.kind, str(arguments["url"]))}
