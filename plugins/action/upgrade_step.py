"""Takes a node one step on, by the module of the same name. What goes wrong is returned as a setback."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.utils.vars import transform_to_native_types

from qual.errors import RackwrightError
from rackwright.provision.action import Action
from rackwright.provision.state import NodeState
from rackwright.upgrade.request import read_goal
from rackwright.upgrade.settings import read_settings
from rackwright.upgrade.summary import Progress
from rackwright.upgrade.turn import DeferredError, Turn

_READING = ("survey", "compare", "account")


class ActionModule(Action):
    _requires_connection = True

    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        given, name = transform_to_native_types(dict(arguments)), str(variables["inventory_hostname"])

        def ask(step: str, **more: object) -> Mapping[str, Any]:
            options = {key: given[key] for key in ("host_root", "lock_wait_seconds")}
            result = self._execute_module(
                "rackwright.fleet.upgrade_step", options | {"step": step, "given": more}, task_vars=variables
            )
            if "answer" in result:
                return dict(transform_to_native_types(result["answer"]))
            if "module_stdout" in result:  # it was cut off, as by a reboot
                raise AnsibleConnectionFailure(f"The step {step} gave no answer. {result['module_stderr']}")
            raise RackwrightError(result["msg"])

        turn, setback = Turn(Progress.model_validate(given["progress"]), ask), None
        try:
            _step(turn, given, name, variables)()
        except AnsibleConnectionFailure as error:
            setback = {"kind": "unreachable", "detail": f"{error} Check its power and its network."}
        except RackwrightError as error:
            setback = {
                "kind": "deferred" if isinstance(error, DeferredError) else "failed",
                "detail": str(error),
            }
        is_idle = given["step"] in _READING or turn.progress.standing == "current"
        result: dict[str, Any] = {"changed": not (is_idle or setback), "progress": turn.progress.model_dump()}
        if setback:
            result["setback"] = setback | {"detail": " ".join(setback["detail"].split())}
            self._display.display(f"{name}: {result['setback']['detail']}", color="red")
        return result


def _step(
    turn: Turn, given: Mapping[str, Any], name: str, variables: Mapping[str, Any]
) -> Callable[[], None]:
    nodes = variables["site_plan"]["nodes"]
    node, goal = NodeState.from_roles(variables["site_node"]), read_goal(given["goal"])
    tolerance = read_settings(given["settings"], list(nodes)).tolerance
    failure = next((str(each["detail"]) for each in variables["site_setbacks"]), "")
    steps: dict[str, Callable[[], None]] = {
        "survey": lambda: turn.survey(node, goal, name, nodes[name], may_reboot=given["may_reboot"]),
        "prepare": turn.prepare,
        "begin": lambda: turn.begin(node, name, nodes[name]["group"], may_disturb=given["may_disturb"]),
        "apply": turn.apply,
        "confirm": lambda: turn.confirm(node),
        "compare": lambda: turn.compare(tolerance),
        "finish": lambda: turn.finish(float(given["ready_seconds"]), Path(given["reports_dir"], name)),
        "cancel": turn.cancel,
        "turn_back": lambda: turn.turn_back(failure, tolerance),
        "account": lambda: turn.account_for_rollback(node, goal),
    }
    return steps[given["step"]]
