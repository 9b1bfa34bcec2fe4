"""Validates the accounts' settings, and runs the module of the same name."""

from collections.abc import Mapping
from typing import Any

from rackwright.extras.action import ExtrasAction
from rackwright.extras.settings import AccountSettings


class ActionModule(ExtrasAction):
    kind = AccountSettings

    def provide(
        self, settings: AccountSettings, arguments: Mapping[str, Any], variables: dict[str, Any]
    ) -> dict[str, Any]:
        if not (settings.accounts_users or settings.accounts_groups or variables["site_node"]["has_extras"]):
            return {}
        people = {name: each.model_dump(mode="json") for name, each in settings.accounts_users.items()}
        return self.on_node(
            variables, people=people, groups=settings.accounts_groups, coming_groups=["docker"]
        )
