"""What keeps a node on one kernel line, or on one kernel."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from qual.errors import InputError
from rackwright.provision.state import NodeState

NEWEST = "newest"
_ROLLING_META = re.compile(r"linux-(image-|headers-|tools-)?(generic|lowlatency|virtual)-hwe-.*")
_GA_META = re.compile(r"linux-(image-|headers-)?generic")
_HEADERS = re.compile(r"linux-headers-(\d+\.\d+\..*)")
_RELEASE = re.compile(r"\d+\.\d+\.\d[a-z\d.+-]*-[a-z][a-z\d-]*", re.ASCII)


@dataclass(frozen=True)
class KernelPlan:
    runs_line: bool  # or the named kernel, if there is one
    boots_line: bool
    obstacles: list[str]
    install: list[str] = field(default_factory=list)
    remove: list[str] = field(default_factory=list)
    hold: list[str] = field(default_factory=list)


def named_kernel(version: object) -> str:
    """The release in `system_kernel_version`. Empty where any kernel of the line will do."""
    text = "" if version is None else str(version).strip()
    if text in ("", NEWEST) or _RELEASE.fullmatch(text):
        return "" if text == NEWEST else text
    raise InputError(
        f"system_kernel_version is {version!r}. Give `{NEWEST}`, or a kernel as `uname -r` prints it, "
        "such as 6.8.0-90-generic."
    )


def line_of(kernel: str) -> str:
    return ".".join(kernel.split(".")[:2])


def plan_kernel(
    node: NodeState, line: str, meta_packages: list[str], driver_stays: bool, version: str | None = ""
) -> KernelPlan:
    """`line` is such as 6.8, or empty where the distribution has one only. A named kernel overrides it."""
    wanted = list(meta_packages)
    runs, boots = _on_line(node.running_kernel, line), _on_line(node.next_kernel, line)
    if named := named_kernel(version):
        line, runs, boots = line_of(named), node.running_kernel == named, node.next_kernel == named
        wanted = [f"linux-image-{named}", f"linux-headers-{named}"]
        # On Ubuntu, the drivers of most network cards are in it.
        if f"linux-modules-extra-{node.running_kernel}" in node.packages:
            wanted.append(f"linux-modules-extra-{named}")
    tied_to_kernel = driver_stays and has_prebuilt_driver(node)
    obstacles = [] if runs else _obstacles_to_moving(node, line, named, tied_to_kernel)
    if tied_to_kernel:
        # The held driver has a module for no later kernel, so the kernel must stand still with it.
        metas = [name for name in node.packages if _GA_META.fullmatch(name) or _ROLLING_META.fullmatch(name)]
        hold = [name for name in metas if not node.packages[name].held]
        return KernelPlan(runs, boots, obstacles, hold=hold)

    if runs:
        remove = of_other_lines(node, line, wanted)
        wanted.append(f"linux-headers-{node.running_kernel}")
    else:
        remove = [name for name in node.packages if line and _ROLLING_META.fullmatch(name)]
    install = node.missing_packages(dict.fromkeys(wanted))
    return KernelPlan(runs, boots, obstacles, install=install, remove=remove)


def of_other_lines(node: NodeState, line: str, wanted: Collection[str]) -> list[str]:
    """DKMS builds for the newest kernel that has headers, and a failed build fails the install."""
    if not line:
        return []
    leaves_ga = not any(map(_GA_META.fullmatch, wanted))
    metas = [
        name
        for name, package in node.packages.items()
        if _ROLLING_META.fullmatch(name)
        or (leaves_ga and _GA_META.fullmatch(name) and not _on_line(package.version, line))
    ]
    headers = [
        name for name in node.packages if (of := _HEADERS.fullmatch(name)) and not _on_line(of[1], line)
    ]
    return metas + headers


def has_prebuilt_driver(node: NodeState) -> bool:
    prebuilt = any(name.startswith("linux-modules-nvidia-") for name in node.packages)
    return prebuilt and not any(name.startswith("nvidia-dkms") for name in node.packages)


def _obstacles_to_moving(node: NodeState, line: str, named: str, tied_to_kernel: bool) -> list[str]:
    runs = f"It runs kernel {node.running_kernel}, not {named or line}"
    setting, present = ("version", node.running_kernel) if named else ("line", line_of(node.running_kernel))
    keep = f'set system_kernel_{setting} to "{present}" for this node'
    if node.keeps_its_driver:
        return [
            f"{runs}, and site.yml never replaces the kernel of a node in service. "
            f"Run playbooks/upgrade.yml, or {keep}."
        ]
    if tied_to_kernel:
        return [f"{runs}, with driver modules built for that kernel only. Remove the driver, or {keep}."]
    return []


def _on_line(kernel: str, line: str) -> bool:
    return not line or kernel.startswith(f"{line}.")
