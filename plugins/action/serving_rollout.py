"""Takes a node through one phase of a change of models, by `rackwright-serving` on the node."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure
from ansible.utils.vars import transform_to_native_types

from qual.errors import UnavailableError
from qual.reports.served import record_served
from rackwright.provision.action import Action
from rackwright.provision.runtime import INSTALL_ROOT
from rackwright.serving.replicas import fleet
from rackwright.serving.replicas.job import Progress
from rackwright.serving.replicas.orders import order_from_settings
from rackwright.serving.replicas.planning import Plan, wanted_replicas
from rackwright.serving.replicas.records import Outcome
from rackwright.site.variables import node_from_variables

_COMMAND = f"{INSTALL_ROOT}/current/bin/rackwright-serving"
_NOT_FOUND = 127


class ActionModule(Action):
    _requires_connection = True

    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        given, name = transform_to_native_types(dict(arguments)), str(variables["inventory_hostname"])
        node, plan = node_from_variables(variables["hostvars"], name), Plan.model_validate_json(given["plan"])
        is_usable = plan.is_whole and not plan.refused
        wanted = tuple(wanted_replicas(node, plan, given["images"])) if is_usable else None
        if given["phase"] != "start":
            given["stranded"] = fleet.stranded_models(name, variables["site_plan"], _troubled(variables))
        order = order_from_settings(given, node, wanted, check_only=self._task.check_mode)
        turns = fleet.Turns(Path(constants.DEFAULT_LOCAL_TMP) / "rackwright-rollout")

        def show(text: str) -> None:
            self._display.display(f"{name}: {text}")

        try:
            outcome = turns.take(name, order.phase, lambda: fleet.see_through(order, self._ask, show))
        except AnsibleConnectionFailure as error:
            detail = (
                f"{error} The node ends the change by itself. Check its power and network, and run again."
            )
            return {"pending": [], "setback": {"kind": "unreachable", "detail": " ".join(detail.split())}}
        for change in outcome.changes:
            show(f"would {change}" if order.check_only else change)
        result = {"changed": bool(outcome.changes), "pending": list(outcome.pending)}
        if detail := "\n".join(filter(None, [given["refusal"], outcome.failure])):
            result["setback"] = {"kind": "failed", "detail": detail}
        elif outcome.deferral:
            result["setback"] = {"kind": "deferred", "detail": outcome.deferral}
        if outcome.replicas is not None:
            result["replicas"] = [each.model_dump(mode="json") for each in outcome.replicas]
            if not order.check_only:
                served = fleet.for_report(outcome.replicas)
                result["changed"] = (
                    record_served(Path(given["reports_dir"], name), served) or result["changed"]
                )
        return result

    def _ask(self, words: Sequence[str], given: str) -> Progress:
        """No module, whose arguments would be logged: the token goes on the command's standard input."""
        answer = self._low_level_execute_command(shlex.join([_COMMAND, *words]), in_data=given.encode())
        if answer["rc"] == _NOT_FOUND and self._task.check_mode:
            return Progress(job=None, outcome=Outcome(changes=("start its models",)))
        if answer["rc"] or not answer["stdout_lines"]:
            raise UnavailableError(f"rackwright-serving failed: {answer['stderr'].strip()} Run site.yml.")
        return Progress.model_validate_json(answer["stdout_lines"][-1])


def _troubled(variables: Mapping[str, Any]) -> dict[str, Any]:
    hosts = {name: variables["hostvars"][name] for name in variables["ansible_play_hosts_all"]}
    return {
        name: known.get("serving_replicas")
        for name, known in hosts.items()
        if known.get("site_setbacks") or name not in variables["ansible_play_hosts"]
    }
