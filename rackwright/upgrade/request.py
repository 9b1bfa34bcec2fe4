"""From the inventory's versions and a node's state to what the node is asked for."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ValidationError, model_validator

from qual.errors import InputError
from rackwright.power.messages import first_complaint
from rackwright.provision import kernel
from rackwright.provision.driver import plan_driver, secure_boot_obstacle
from rackwright.provision.state import NodeState
from rackwright.provision.summary import stop_text
from rackwright.upgrade.change import PREBUILT_MODULES, Request

FRESH_FIGURES = "First run site.yml for all nodes, with their present versions and -e qualify_again=true."
_Text = Annotated[str, BeforeValidator(lambda given: "" if given is None else str(given).strip())]
_IMAGE_META = re.compile(r"linux-(image-|headers-)?(generic|amd64|arm64)")


class Goal(BaseModel):
    """As each role's target.yml states it. The files are what site.yml would write."""

    nvidia_driver_version: _Text
    nvidia_driver_packages: list[str]
    nvidia_driver_files: dict[str, str]
    system_kernel_line: _Text
    system_kernel_version: _Text
    system_kernel_packages: list[str]
    system_kernel_files: dict[str, str | None]
    container_toolkit_version: _Text
    container_toolkit_names: list[str]

    @model_validator(mode="after")
    def _has_versions(self) -> Self:
        forms = {
            "nvidia_driver_version": (r"\d{3}\.\d+(\.\d+)?", '"595.84", in quotes'),
            "system_kernel_line": (r"(\d+\.\d+)?", '"6.8", in quotes'),
            "container_toolkit_version": (r"\d[\w.+~:]*-[\w.+~-]+", "1.20.0-1"),
        }
        for name, (form, example) in forms.items():
            if not re.fullmatch(form, getattr(self, name), re.ASCII):
                raise InputError(f"{name} is {getattr(self, name)!r}. Give a version such as {example}.")
        if not self.nvidia_driver_packages:
            raise InputError("nvidia_driver_packages is empty. Name at least one, such as nvidia-open.")
        return self

    def __str__(self) -> str:
        line = " ".join(filter(None, [self.system_kernel_line, self.system_kernel_version])) or "as it is"
        wanted = kernel.named_kernel(self.system_kernel_version) or line
        return (
            f"driver {self.nvidia_driver_version}, kernel {wanted}, toolkit {self.container_toolkit_version}"
        )


def read_goal(given: Any) -> Goal:
    try:
        return Goal.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{first_complaint(error)}. Correct it in the inventory.") from None


def request_for(node: NodeState, goal: Goal) -> Request | None:
    """None for a node that is there. Only apt can tell whether one lacks its line's newest kernel."""
    version, line = goal.nvidia_driver_version, goal.system_kernel_line
    driver_moves = node.loaded_driver != version or not plan_driver(node, version).installed
    settled = kernel.plan_kernel(
        node, line, goal.system_kernel_packages, not driver_moves, goal.system_kernel_version
    )
    kernel_moves = not settled.runs_line or goal.system_kernel_version == kernel.NEWEST
    toolkit = [f"{name}={goal.container_toolkit_version}" for name in goal.container_toolkit_names]
    toolkit_moves = bool(node.missing_packages(toolkit))
    if not (driver_moves or kernel_moves or toolkit_moves):
        return None

    named, reboots = kernel.named_kernel(goal.system_kernel_version), driver_moves or kernel_moves
    # With the kernel as it is, a driver that was prebuilt still needs headers from now on.
    install, remove = (settled.install, settled.remove) if driver_moves else ([], [])
    if_offered: list[str] = []
    if kernel_moves:
        install, if_offered = _kernel_packages(node, goal, named, with_prebuilt=not driver_moves)
        remove = kernel.of_other_lines(node, kernel.line_of(named) if named else line, install)
    unties_kernel = driver_moves and kernel.has_prebuilt_driver(node)
    return Request(
        goal=str(goal),
        driver=version,
        driver_packages=goal.nvidia_driver_packages if driver_moves else [],
        kernel=(named or (line and f"{line}.")) if reboots else None,
        install=[*install, *(toolkit if toolkit_moves else [])],
        install_if_offered=[name for name in if_offered if name not in remove],
        remove=remove,
        hold=goal.container_toolkit_names if toolkit_moves else [],
        unhold=[name for name in node.packages if unties_kernel and _IMAGE_META.fullmatch(name)],
        files={
            **(goal.system_kernel_files if reboots else {}),
            **(goal.nvidia_driver_files if driver_moves else {}),
        },
    )


def _kernel_packages(
    node: NodeState, goal: Goal, named: str | None, *, with_prebuilt: bool
) -> tuple[list[str], list[str]]:
    """Those that the new kernel needs, and those that it gets if there are any."""
    if named:
        like_running = [
            name.removesuffix(node.running_kernel) + named
            for name in node.packages
            if name.endswith(f"-{node.running_kernel}")
        ]
        wanted, others = [f"linux-image-{named}", f"linux-headers-{named}"], like_running
    else:
        metas = [name for name in node.packages if _IMAGE_META.fullmatch(name)]
        metas += [name for name in node.packages if PREBUILT_MODULES.match(name) and "." not in name]
        wanted, others = goal.system_kernel_packages, metas
    return wanted, [name for name in others if with_prebuilt or not PREBUILT_MODULES.match(name)]


def reason_to_wait(node: NodeState, name: str, group: str | None) -> str:
    """Why a node that is due is left out, while the others go on. Empty if it is not."""
    if node.stopped_for:
        return stop_text(node, name, group)
    if node.in_emergency:
        return f"{group} is in an emergency, so it could not be qualified. Run again once that has ended."
    if node.drained_for:
        return f"It is drained for {node.drained_for}. Finish that, and run again."
    if node.in_service:
        return ""
    if node.keeps_its_driver:
        return (
            "A fatal GPU event took it out of service. Run site.yml for it with its present versions, "
            "which tests it again, and then upgrade it."
        )
    return "It is not in service, so it has nothing to lose. Run site.yml, which gives it these versions."


def obstacle_to(request: Request, node: NodeState) -> str:
    """Why there would be no way on, or no way back. Empty if there is."""
    if not node.loaded_driver or not node.gpus or not plan_driver(node, node.loaded_driver).installed:
        return (
            f"It has no working driver to go back to: {node.loaded_driver or 'none'} is loaded, and "
            f"{node.running_kernel_driver or 'none'} is on disk. Reboot it, or see `rackwright drift`."
        )
    builds_a_module = request.driver_packages or not kernel.has_prebuilt_driver(node)
    return secure_boot_obstacle(node) if builds_a_module and request.kernel is not None else ""


def outdated_figures(node: NodeState, profile: Mapping[str, Any]) -> str:
    """Why its next report would be unlike its last, whatever the upgrade does. Empty if it would not."""
    then_watts = (node.qualified_as or {}).get("subject", {}).get("profile", {}).get("power_limit_watts")
    if then_watts in (None, now_watts := profile["power_limit_watts"]):
        return ""
    return f"It was qualified at {then_watts} W, and its profile now has {now_watts} W. {FRESH_FIGURES}"
