"""Waits until a node that was told to power off has shown no sign of life for a while."""

import time
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from rackwright.provision.action import Action
from rackwright.retirement.rules import await_silence, sign_of_life

_SSH_FAILED = 255


class ActionModule(Action):
    _requires_connection = True

    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        name, seconds = str(variables["inventory_hostname"]), int(arguments["seconds"])
        await_silence(name, seconds, self._look, time.monotonic, time.sleep)
        return {}

    def _look(self) -> str | None:
        try:
            answer = self._low_level_execute_command("true", sudoable=False)
        except AnsibleConnectionFailure as error:
            return sign_of_life({"unreachable": True, "msg": str(error)})
        return sign_of_life({"unreachable": answer["rc"] == _SSH_FAILED, "msg": answer["stderr"]})
