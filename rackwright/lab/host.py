"""What the lab needs from the machine that it runs on."""

import os
import shutil
import subprocess
from pathlib import Path

from rackwright.lab import cgroups, layout
from rackwright.lab.commands import LabError, Progress, run

_PACKAGE_BY_TOOL = {
    "apt-ftparchive": "apt-utils",
    "curl": "curl",
    "debootstrap": "debootstrap",
    "gcc": "gcc",
    "gpg": "gpg",
    "gpg-agent": "gpg-agent",
    "ip": "iproute2",
    "socat": "socat",
    "ssh": "openssh-client",
    "systemd-nspawn": "systemd-container",
}
_PACKAGE_BY_FILE = {
    "/usr/include/stdio.h": "libc6-dev",
    "/usr/share/keyrings/debian-archive-keyring.gpg": "debian-archive-keyring",
}
_FREE_GIB_NEEDED = 8


def require_root() -> None:
    if os.geteuid() != 0:
        raise _unsuitable(
            ["root: `sudo -s`, and activate the virtual environment again. Ansible needs root there too"]
        )


def require_suitable_host() -> None:
    require_root()
    if missing := _missing_features():
        raise _unsuitable(missing)


def install_tools(progress: Progress) -> None:
    packages = [package for tool, package in _PACKAGE_BY_TOOL.items() if not shutil.which(tool)]
    packages += [package for file, package in _PACKAGE_BY_FILE.items() if not Path(file).exists()]
    if packages:
        progress(f"Installing on this machine: {', '.join(packages)}")
        run("apt-get", "update")
        run("apt-get", "install", "--yes", "--no-install-recommends", *packages)


def _missing_features() -> list[str]:
    if not shutil.which("apt-get"):
        return ["a Debian or Ubuntu host: apt-get was not found"]
    missing = []
    if subprocess.run(
        ["unshare", "--mount", "--net", "--pid", "--fork", "true"], capture_output=True
    ).returncode:
        missing.append("the right to create namespaces: use a real or virtual machine, not a container")
    if not cgroups.usable():
        missing.append("a writable cgroup2 hierarchy under /sys/fs/cgroup")
    if shutil.disk_usage(layout.STATE.parent).free < _FREE_GIB_NEEDED * 2**30:
        missing.append(f"{_FREE_GIB_NEEDED} GiB free under {layout.STATE.parent}")
    return missing


def _unsuitable(missing: list[str]) -> LabError:
    needs = "".join(f"\n  - {need}" for need in missing)
    return LabError(
        f"The lab needs:{needs}\n"
        "`rackwright lab exec` still works here: it runs one command on simulated GPUs, without root."
    )
