"""Brings a node's report to the machine that runs Ansible, and keeps the one before it."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rackwright.provision.action import Action
from rackwright.provision.reports import collect, curves_json


class ActionModule(Action):
    _requires_connection = True

    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        result: dict[str, Any] = self._execute_module(
            "ansible.legacy.slurp", {"src": arguments["path"]}, task_vars=variables
        )
        if result.get("failed"):
            return result
        content = base64.b64decode(result["content"])
        changed, sha256 = collect(
            content,
            Path(arguments["reports_dir"]),
            str(variables["inventory_hostname"]),
            arguments["stale_sha256"],
        )
        return {"changed": changed, "sha256": sha256, "curves_json": curves_json(content)}
