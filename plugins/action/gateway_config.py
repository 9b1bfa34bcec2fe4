"""The gateway's folder on the control host, and the clients' key files on this machine.

They are one task so that no key, nor its hash, is in a result.
"""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qual.errors import UnavailableError
from rackwright.power import operator
from rackwright.provision.action import Action
from rackwright.serving.gateway import inventory, keys, render
from rackwright.serving.gateway.action import settings_in
from rackwright.serving.gateway.fronts import front_endpoint
from rackwright.serving.gateway.keeper import NGINX


class ActionModule(Action):
    _requires_connection = True

    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        settings = settings_in(variables, self._templar.template)
        own_dir = Path(arguments["inventory_dir"]) / operator.FOLDER_NAME
        keys_dir = own_dir / keys.FOLDER_NAME
        before = keys.KeyRecord.parse(self._read(f"{arguments['path']}/{keys.RECORD_NAME}", variables))
        plan = keys.plan_keys(
            settings.gateway_clients, before, keys.read_keys(keys_dir), settings.gateway_replace_keys
        )
        fronts = {name: front_endpoint(variables["hostvars"][name], name) for name in arguments["nodes"]}
        replicas = inventory.count_replicas(arguments["nodes"])
        folder = {
            "path": arguments["path"],
            "files": render.gateway_files(settings, fronts, replicas, render.GatewayPlaces()),
            "secrets": render.key_files(plan.record),
            "validate": [[NGINX, "-t", "-q", "-e", "stderr", "-p", "%s", "-c", "%s/nginx.conf"]],
        }
        result: dict[str, Any] = self._execute_module(
            "rackwright.fleet.config_folder", folder, task_vars=variables
        )
        self._remove_tmp_path(self._connection._shell.tmpdir)
        if not (result.get("failed") or self._task.check_mode):
            keys.store_keys(keys_dir, plan)
        summary = {
            "url": f"{settings.gateway_url}/v1",
            "keys": str(keys_dir),
            "ca": "" if settings.gateway_certificate else str(operator.credentials(own_dir).ca),
            "notes": plan.notes(),
        }
        return result | {"summary": summary}

    def _read(self, path: str, variables: dict[str, Any]) -> bytes | None:
        """None only if it is not there: any other failure must not pass for a gateway with no keys."""
        answer = self._execute_module("ansible.builtin.slurp", {"src": path}, task_vars=variables)
        if "content" in answer:
            return base64.b64decode(answer["content"])
        if "not found" in answer["msg"].lower():
            return None
        raise UnavailableError(f"{path}: {answer['msg']}")
