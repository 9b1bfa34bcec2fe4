"""What brings a node to one driver version, and keeps it there."""

import re
from dataclasses import dataclass

from rackwright.packages.database import driver_version
from rackwright.provision.state import NodeState

# Only these tell which driver is installed: Ubuntu's `nvidia-driver-590` may read 590 and install 595.
_CORE = re.compile(r"libnvidia-compute|libcuda1|nvidia-(dkms|kernel-source|kernel-(open-)?(dkms|source))")
# These carry the kernel's version, not the driver's.
_PREBUILT_MODULES = re.compile(r"linux-(modules|objects|signatures)-nvidia-")

_UBUNTUS_LIBRARY = re.compile(r"libnvidia-compute(-\d+(?:-server)?)")

_ENROLL_ON_UBUNTU = "`update-secureboot-policy --new-key; mokutil --import /var/lib/shim-signed/mok/MOK.der`."
_ENROLL_ON_DEBIAN = "`apt-get install dkms; dkms generate_mok; mokutil --import /var/lib/dkms/mok.pub`."


@dataclass(frozen=True)
class DriverPlan:
    obstacles: list[str]  # reasons to stop before any change
    installed: bool
    tools: list[str]  # of an adopted driver, where Ubuntu left them out
    remove: list[str]  # another driver, which is in the way
    build_for_next_kernel: bool
    hold: list[str]
    reboot: bool
    faults: list[str]  # how the running driver differs from the wanted one


def plan_driver(node: NodeState, version: str) -> DriverPlan:
    versions = {
        name: found
        for name, package in node.packages.items()
        if (found := driver_version(name, package.version))
    }
    core_versions = {found for name, found in versions.items() if _CORE.match(name)}
    has_module = bool(node.running_kernel_driver or node.next_kernel_driver) or any(
        "dkms" in n for n in versions
    )
    installed = core_versions == {version} and has_module
    prebuilt = [name for name in node.packages if _PREBUILT_MODULES.match(name)]
    whole_set = [name for name, found in versions.items() if found == version] + prebuilt
    return DriverPlan(
        obstacles=_obstacles(node, version, installed, from_packages=bool(core_versions)),
        installed=installed,
        tools=_missing_tools(node) if installed else [],
        remove=sorted([*versions, *prebuilt]) if core_versions - {version} else [],
        build_for_next_kernel=installed and node.next_kernel_driver != version,
        hold=sorted(name for name in whole_set if not node.packages[name].held),
        reboot=node.loaded_driver != version,
        faults=_faults(node, version),
    )


def _missing_tools(node: NodeState) -> list[str]:
    """`ubuntu-drivers install --gpgpu` brings no nvidia-smi."""
    return [
        f"{tool}{found[1]}={package.version}"
        for name, package in node.packages.items()
        if (found := _UBUNTUS_LIBRARY.fullmatch(name))
        for tool in ("nvidia-utils", "nvidia-compute-utils")
        if tool + found[1] not in node.packages
    ]


def _obstacles(node: NodeState, version: str, installed: bool, from_packages: bool) -> list[str]:
    if node.upgrade_unfinished:
        return [
            "It is in the middle of an upgrade, which site.yml neither finishes nor undoes. "
            "Run playbooks/upgrade.yml."
        ]
    if installed and node.loaded_driver == version:
        return []
    if node.keeps_its_driver and node.gpus and node.loaded_driver != version:
        return [
            f"It runs driver {node.loaded_driver}, not {version}, and site.yml never replaces the working "
            "driver of a node in service. Run playbooks/upgrade.yml, "
            f"or set nvidia_driver_version to {node.loaded_driver} for this node."
        ]
    # A half-installed driver counts as absent until it is repaired.
    if node.running_kernel_driver and not from_packages and not node.unfinished_packages:
        return [
            f"Driver {node.running_kernel_driver} is installed, but not from packages, so it cannot be held. "
            "Remove it with nvidia-uninstall."
        ]
    return list(filter(None, [secure_boot_obstacle(node)]))


def secure_boot_obstacle(node: NodeState) -> str:
    """Why a module that DKMS builds would not load. Empty if it would."""
    if not node.secure_boot or node.signing_key_enrolled:
        return ""
    return (
        "Secure Boot is on and no module signing key is enrolled, so the driver would not load. "
        "Turn Secure Boot off in the firmware, or enroll a key and confirm it at the console: "
        + (_ENROLL_ON_UBUNTU if node.platform.startswith("ubuntu") else _ENROLL_ON_DEBIAN)
    )


def _faults(node: NodeState, version: str) -> list[str]:
    seen = {"the loaded module": node.loaded_driver, "the module on disk": node.running_kernel_driver}
    faults = [f"{what} is {found or 'missing'}" for what, found in seen.items() if found != version]
    if not node.gpus:
        faults.append(f"no GPU answers ({node.gpu_error})")
    elif node.gpus[0].driver_version != version:
        faults.append(f"nvidia-smi reports {node.gpus[0].driver_version}")
    return faults
