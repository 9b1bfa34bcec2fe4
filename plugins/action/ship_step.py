"""Runs one step of `rackwright.shipping.node`. No module, whose arguments would be logged."""

import json
from collections.abc import Mapping
from typing import Any

from ansible.utils.vars import transform_to_native_types

from rackwright.provision.action import Action
from rackwright.provision.runtime import INSTALL_ROOT
from rackwright.shipping.marks import site_marks
from rackwright.shipping.records import Request


class ActionModule(Action):
    _requires_connection = True

    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        given = transform_to_native_types(dict(arguments))
        request = Request(step=given["step"], **given["settings"]["request"])
        if request.step != "survey":
            hosts = {name: variables["hostvars"][name] for name in variables["groups"]["all"]}
            request.marks = site_marks(variables["inventory_hostname"], hosts, **given["settings"]["marks"])
        result = self._low_level_execute_command(
            f"{INSTALL_ROOT}/current/bin/ship", in_data=request.model_dump_json().encode()
        )
        if result["rc"]:
            return {"failed": True, "msg": result["stderr"].strip()}
        return {"changed": request.step != "survey", "answer": json.loads(result["stdout_lines"][-1])}
