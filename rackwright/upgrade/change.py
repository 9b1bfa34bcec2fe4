"""What an upgrade changes on one node, worked out in full before anything is touched.

A change has two sides, and going back is the same work as going on: making the node match a side.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ..packages.database import Packages, driver_version, name_of, names_text, unfinished
from ..packages.errors import PackageError
from ..packages.guard import DryRun

TOOLKIT = "nvidia-container-toolkit"
_SETTINGS = {
    "driver": "nvidia_driver_version",
    "kernel": "system_kernel_version",
    "toolkit": "container_toolkit_version",
}
_KERNEL_IMAGE = re.compile(r"linux-image-(?:unsigned-)?(\d.*?)(?:-unsigned)?")
# These carry the kernel's version, not the driver's.
PREBUILT_MODULES = re.compile(r"linux-(modules|objects|signatures)-nvidia-")


@dataclass(frozen=True)
class Request:
    """What the inventory asks of a node, before apt has had its say."""

    goal: str  # the versions in words, by which a later run knows whether it asks for the same
    driver: str
    driver_packages: list[str] = field(default_factory=list)  # empty if the driver stays
    kernel: str | None = None  # a release, or how one begins; None if the node needs no reboot
    install: list[str] = field(default_factory=list)  # names, or NAME=VERSION
    install_if_offered: list[str] = field(default_factory=list)
    remove: list[str] = field(default_factory=list)
    hold: list[str] = field(default_factory=list)
    unhold: list[str] = field(default_factory=list)
    files: dict[str, str | None] = field(default_factory=dict)  # None for a file that must not exist


class Boot(NamedTuple):
    id: str
    kernel: str
    next_kernel: str
    driver: str | None  # the loaded one


class Present(NamedTuple):
    packages: Packages
    automatic: Collection[str]
    files: Mapping[str, str | None]
    boot: Boot
    next_kernel_driver: str | None


@dataclass(frozen=True)
class Side:
    driver: str
    kernel: str  # the one that runs
    versions: dict[str, str | None]  # of each package that differs between the sides; None if it is absent
    held: dict[str, bool]
    automatic: dict[str, bool]
    files: dict[str, str | None]

    def differences(self, packages: Packages) -> dict[str, str | None]:
        """The versions that the node has yet to get. A half-installed package is at none of them."""
        return {
            name: version
            for name, version in self.versions.items()
            if (found.unfinished or found.version != version if (found := packages.get(name)) else version)
        }


@dataclass(frozen=True)
class Change:
    goal: str
    before: Side
    after: Side
    next_kernel: str  # GRUB's choice before the upgrade
    next_kernel_had_module: bool

    @property
    def needs_reboot(self) -> bool:
        return (self.before.driver, self.before.kernel) != (self.after.driver, self.after.kernel)

    @property
    def is_empty(self) -> bool:
        return not (self.needs_reboot or self.after.versions)

    @property
    def moves(self) -> dict[str, tuple[str | None, str | None]]:
        before, after = self.before, self.after
        pairs = {
            "driver": (before.driver, after.driver),
            "kernel": (before.kernel, after.kernel),
            "toolkit": (before.versions.get(TOOLKIT), after.versions.get(TOOLKIT)),
        }
        return {part: (old, new) for part, (old, new) in pairs.items() if old != new}

    @property
    def earlier_settings(self) -> dict[str, str]:
        """What the inventory must say for the node to stay as it was."""
        return {_SETTINGS[part]: old for part, (old, _) in self.moves.items() if old}

    @property
    def text(self) -> str:
        moves = ", ".join(f"{part} {old} to {new}" for part, (old, new) in self.moves.items())
        removed = sum(version is None for version in self.after.versions.values())
        counts = f"{len(self.after.versions) - removed} packages to install, {removed} to remove"
        return f"{moves or 'its packages'} ({counts}, {'a' if self.needs_reboot else 'no'} reboot)"


class Order(NamedTuple):
    """What apt is asked for."""

    install: list[str]
    remove: list[str]


def names_to_look_up(request: Request, packages: Packages) -> list[str]:
    wanted = [*request.driver_packages, *map(name_of, request.install), *request.install_if_offered]
    return sorted({*wanted, *_leaving_driver(request, packages)})


def order_for(request: Request, packages: Packages, candidates: Mapping[str, str]) -> Order:
    """`candidates` are the versions that apt prefers under the new pins."""
    if broken := [each.name for each in unfinished(packages)]:
        raise PackageError(f"{names_text(broken)} is half installed. Run `dpkg --configure -a` on the node.")
    # With a pin on a version that the repository lacks, apt takes the newest driver without a word.
    for name in request.driver_packages:
        if driver_version(name, candidates.get(name, "")) != request.driver:
            raise PackageError(
                f"For {name}, apt offers {candidates.get(name, 'nothing')}, not {request.driver}. "
                "Correct nvidia_driver_version, or point nvidia_driver_repository at a mirror that has it."
            )
    if absent := [each for each in request.install if name_of(each) not in candidates]:
        raise PackageError(
            f"Apt offers no {names_text(absent)}. Correct the inventory, or the node's repositories."
        )
    # Names differ between branches and between makers, so a part that has no successor by name goes.
    leaving = _leaving_driver(request, packages)
    staying = [name for name in leaving if driver_version(name, candidates.get(name, "")) == request.driver]
    offered = [name for name in request.install_if_offered if name in candidates]
    return Order(
        install=sorted({*request.driver_packages, *request.install, *staying, *offered}),
        remove=sorted({*request.remove, *leaving}.difference(staying).intersection(packages)),
    )


def plan_change(request: Request, order: Order, apt_would: DryRun, present: Present) -> Change:
    packages, boot = present.packages, present.boot
    _refuse_side_effects(request, order, apt_would)
    versions: dict[str, str | None] = {**dict.fromkeys(apt_would.removals), **apt_would.installs}
    named = {name_of(each) for each in order.install}
    marked = sorted({*versions, *request.hold, *request.unhold})
    held = {name: packages[name].held for name in marked if name in packages}
    automatic = {name: name in present.automatic for name in versions if name in packages}
    remaining = {name: each.version for name, each in packages.items()} | versions

    def ends_held(name: str, version: str) -> bool:
        is_ours = name in request.hold or driver_version(name, version) or PREBUILT_MODULES.match(name)
        return bool(is_ours or (held.get(name) and name not in request.unhold))

    before = Side(
        driver=boot.driver or "",
        kernel=boot.kernel,
        versions={name: packages[name].version if name in packages else None for name in versions},
        held=held,
        automatic=automatic,
        files=dict(present.files),
    )
    after = Side(
        driver=request.driver,
        kernel=_kernel_after(request, boot, (name for name, version in remaining.items() if version)),
        versions=versions,
        held={name: ends_held(name, version) for name in marked if (version := remaining.get(name))},
        automatic={name: automatic.get(name, name not in named) for name in apt_would.installs},
        files=dict(request.files),
    )
    return Change(request.goal, before, after, boot.next_kernel, present.next_kernel_driver == boot.driver)


def _leaving_driver(request: Request, packages: Packages) -> list[str]:
    if not request.driver_packages:
        return []
    return [
        name
        for name, each in packages.items()
        if each.driver not in (None, request.driver) or PREBUILT_MODULES.match(name)
    ]


def _refuse_side_effects(request: Request, order: Order, apt_would: DryRun) -> None:
    if lost := set(apt_would.removals).difference(order.remove):
        raise PackageError(
            f"Apt would also remove {names_text(lost)}. Remove that yourself if it may go, "
            "or install a version that does not need the present driver, kernel or toolkit."
        )
    strays = [
        f"{name}={version}"
        for name, version in apt_would.installs.items()
        if driver_version(name, version) not in (None, request.driver)
    ]
    if strays:
        raise PackageError(
            f"Apt would bring {names_text(strays)}, which is no part of driver {request.driver}. "
            "Set nvidia_driver_version to that version as well."
        )


def _kernel_after(request: Request, boot: Boot, names: Iterable[str]) -> str:
    if request.kernel is None:
        return boot.kernel
    releases = [found[1] for name in names if (found := _KERNEL_IMAGE.fullmatch(name))]
    if request.kernel in releases:
        return request.kernel
    if fitting := [each for each in releases if each.startswith(request.kernel)]:
        return max(fitting, key=lambda release: [int(number) for number in re.findall(r"\d+", release)])
    raise PackageError(
        f"system_kernel_packages bring no kernel {request.kernel.rstrip('.')}. Name that line's own meta "
        "package there, or one of its kernels in system_kernel_version."
    )
