"""Checks the gateway's variables, and gives the arguments with which the CA certifies it."""

from collections.abc import Mapping
from typing import Any

from rackwright.provision.action import Action
from rackwright.serving.gateway.action import settings_in
from rackwright.serving.gateway.inventory import refuse_disagreement
from rackwright.serving.gateway.render import IDENTITY


class ActionModule(Action):
    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        refuse_disagreement(variables["hostvars"], arguments["nodes"], variables["site_plan"]["control"])
        names = settings_in(variables, self._templar.template).server_names(arguments["control_names"])
        return {
            "arguments": [f"--{IDENTITY.role}={IDENTITY.name}", *(f"--server-name={name}" for name in names)]
        }
