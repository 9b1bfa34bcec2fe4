"""What apt may not do on the side, judged from its dry run."""

import re
from collections.abc import Collection
from typing import NamedTuple

from .database import Packages, driver_version, names_text, short_name, unfinished


class DryRun(NamedTuple):
    installs: dict[str, str]  # name to version
    removals: list[str]


def parse_dry_run(output: str, native_architecture: str) -> DryRun:
    installs = re.findall(r"^Inst (\S+) (?:\[\S*\] )?\((\S+)", output, re.MULTILINE)
    removals = re.findall(r"^(?:Remv|Purg) (\S+)", output, re.MULTILINE)
    return DryRun(
        {short_name(name, native_architecture): version for name, version in installs},
        [short_name(name, native_architecture) for name in removals],
    )


def kept_drivers(packages: Packages, driver_in_service: str | None) -> set[str]:
    """The versions that must stay. Empty on a node that has not settled on one."""
    held = {each.driver for each in packages.values() if each.held and each.driver}
    return {driver_in_service} if driver_in_service else held


def rival_driver(packages: Packages, kept: Collection[str]) -> list[str]:
    """The half-installed packages that would replace the kept driver, if they were finished."""
    rivals = [each for each in unfinished(packages) if each.driver and each.driver not in kept]
    return [f"{each.name}={each.version}" for each in rivals if kept and not each.leaving]


def harm_to_holds(plan: DryRun, packages: Packages, named: Collection[str] = ()) -> str:
    """Empty if every held package stays as it is, but for the named."""
    held = {name: each.version for name, each in packages.items() if each.held and name not in named}
    moved = [name for name, version in plan.installs.items() if held.get(name, version) != version]
    touched = moved + [name for name in plan.removals if name in held]
    return f"change the held {names_text(touched)}" if touched else ""


def harm(plan: DryRun, packages: Packages, drivers: Collection[str]) -> str:
    """Empty if the plan removes nothing, keeps the holds, and brings no driver but one of these."""
    other_driver = [
        f"{name}={version}"
        for name, version in plan.installs.items()
        if driver_version(name, version) not in (None, *drivers)
    ]
    if other_driver:
        return f"install the driver's {names_text(other_driver)}"
    return f"remove {names_text(plan.removals)}" if plan.removals else harm_to_holds(plan, packages)
