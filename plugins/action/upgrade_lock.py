"""Takes or gives back the site's lock on upgrades, by the module of the same name."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure

from qual.errors import RackwrightError, UnavailableError
from rackwright.provision.action import Action
from rackwright.upgrade import lock


class ActionModule(Action):
    _requires_connection = True

    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        def swap(old: str, new: str) -> str:
            result = self._execute_module(
                "rackwright.fleet.upgrade_lock", {"old": old, "new": new}, task_vars=variables
            )
            if "held" not in result:
                raise UnavailableError(f"The control host could not keep the upgrade's lock: {result['msg']}")
            return str(result["held"])

        # Each task has a process of its own, whose parent is the run.
        run = lock.this_run(os.getppid(), Path(constants.DEFAULT_LOCAL_TMP))
        try:
            if arguments.get("release"):
                lock.release(swap, run)
            else:
                lock.claim(swap, run, take_over=bool(arguments.get("take_over")))
        except AnsibleConnectionFailure as error:
            return {
                "obstacle": f"The control host does not answer, and no node is changed without it. {error}"
            }
        except RackwrightError as error:
            return {"obstacle": str(error)}
        return {"obstacle": ""}
