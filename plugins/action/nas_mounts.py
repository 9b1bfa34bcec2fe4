"""Validates the mounts' settings, and runs the module of the same name."""

from collections.abc import Mapping
from typing import Any

from rackwright.extras.action import ExtrasAction
from rackwright.extras.settings import NasSettings


class ActionModule(ExtrasAction):
    kind = NasSettings

    def provide(
        self, settings: NasSettings, arguments: Mapping[str, Any], variables: dict[str, Any]
    ) -> dict[str, Any]:
        if not (settings.nas_mounts_shares or variables["site_node"]["has_extras"]):
            return {}
        shares = {path: each.model_dump(mode="json") for path, each in settings.nas_mounts_shares.items()}
        return self.on_node(variables, shares=shares)
