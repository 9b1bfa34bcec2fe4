"""The base of the backup role's action plugins."""

from typing import Any

from qual.errors import RackwrightError
from rackwright.provision.action import Action
from rackwright.provision.runtime import INSTALL_ROOT


class BackupAction(Action):
    _requires_connection = True

    def ask_control_host(self, verb: str, request: str, variables: dict[str, Any]) -> str:
        arguments = {"program": f"{INSTALL_ROOT}/current/bin/backup", "verb": verb, "request": request}
        result = self._execute_module("rackwright.fleet.backup_program", arguments, task_vars=variables)
        self._remove_tmp_path(self._connection._shell.tmpdir)
        if result.get("failed"):
            raise RackwrightError(f"{self._task.delegate_to}: {result['msg']}")
        return str(result["answer"])
