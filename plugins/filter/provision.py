"""The decisions in `rackwright.provision`, as filters."""

from collections.abc import Callable
from dataclasses import asdict, is_dataclass
from typing import Any

from ansible.utils.vars import transform_to_native_types

from rackwright.provision import driver, kernel, login, qualification, summary, text, workloads
from rackwright.provision.state import NodeState

Filter = Callable[..., Any]


def _on_plain_data(function: Filter) -> Filter:
    """Ansible's containers are lazy, which libraries written in C or Rust do not expect."""
    return lambda *arguments: function(*transform_to_native_types(list(arguments)))


def _on_node_state(function: Filter) -> Filter:
    def apply(node: dict[str, Any], *arguments: Any) -> Any:
        result = function(NodeState.from_roles(node), *transform_to_native_types(list(arguments)))
        return asdict(result) if is_dataclass(result) and not isinstance(result, type) else result

    return apply


class FilterModule:
    def filters(self) -> dict[str, Filter]:
        return {
            "driver_plan": _on_node_state(driver.plan_driver),
            "installed_packages": _on_node_state(NodeState.installed_packages),
            "kernel_plan": _on_node_state(kernel.plan_kernel),
            "limit_changes": _on_node_state(summary.limit_changes),
            "missing_packages": _on_node_state(NodeState.missing_packages),
            "others_work": _on_node_state(summary.others_work),
            "qualification_plan": _on_node_state(qualification.plan_qualification),
            "reboot_obstacle": _on_node_state(summary.reboot_obstacle),
            "stop_text": _on_node_state(summary.stop_text),
            "unheld_packages": _on_node_state(NodeState.unheld_packages),
            "failure_text": _on_plain_data(summary.failure_text),
            "foreign_units": _on_plain_data(workloads.foreign_units),
            "json_settings": _on_plain_data(text.json_settings),
            "login_problem": _on_plain_data(login.login_problem),
            "power_wait_seconds": _on_plain_data(qualification.power_wait_seconds),
            "server_seconds": _on_plain_data(qualification.server_seconds),
            "soak_seconds": _on_plain_data(qualification.soak_seconds),
            "systemd_command": _on_plain_data(text.systemd_command),
            "workload_units": _on_plain_data(workloads.workload_units),
        }
