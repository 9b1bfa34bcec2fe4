"""Removing what Rackwright put there, and the stores in which a site's logins usually lie."""

import contextlib
import glob
import json
import os

from qual.errors import RackwrightError
from rackwright.shipping.marks import address_pattern
from rackwright.shipping.node.apt_sources import clear_apt
from rackwright.shipping.node.machine import Machine, read, rewrite
from rackwright.shipping.records import BOOT_UNIT, SiteMarks

# Docker's cache of where each layer came from, which outlasts the layers.
LAYER_SOURCES = "/var/lib/docker/image/*/distribution/v2metadata-by-diffid/*/*"
_UNITS = "/etc/systemd/system"
_DOCKER_SETTINGS = "/etc/docker/daemon.json"
_SITES_DOCKER_SETTINGS = ("insecure-registries", "registry-mirrors", "proxies", "dns", "dns-search")
_IN_A_HOME = (
    *(".docker/config.json", ".cache/huggingface/token", ".cache/huggingface/stored_tokens"),
    *(".huggingface/token", ".netrc", ".git-credentials", ".config/pip/pip.conf", ".ssh/known_hosts*"),
    *(".bash_history", ".python_history", ".lesshst", ".viminfo", ".wget-hsts"),
)
# The installer's copy of its answers has the login's password hash, and may have the host key.
_LEFT_BY_THE_INSTALLER = (
    *("/var/log/installer", "/etc/cloud/cloud.cfg.d/99-installer.cfg"),
    *("/var/lib/cloud/instances", "/var/lib/cloud/instance", "/var/lib/cloud/seed"),
)


def clear(machine: Machine, marks: SiteMarks) -> None:
    """Safe to repeat. It leaves the way in that Ansible uses."""
    if machine.path("/etc/rackwright/controller").exists():
        raise RackwrightError(
            "It has a site's CA in /etc/rackwright/controller, and nothing was removed. "
            "Back that up with playbooks/backup.yml, delete the folder, and run again."
        )
    if machine.path(f"{_UNITS}/rackwright-slurmd.service").exists():
        machine.remove("/etc/munge/munge.key", "/etc/slurm/*.conf", "/etc/slurm/rackwright-*")
    _clear_units(machine)
    machine.remove("/etc/rackwright", "/var/lib/rackwright*", "/etc/tmpfiles.d/rackwright-*")
    _clear_docker(machine, marks)
    clear_apt(machine, marks)
    _clear_host_names(machine, marks)
    machine.remove(
        *(f"{glob.escape(each.home)}/{name}" for each in machine.own_accounts() for name in _IN_A_HOME)
    )
    if machine.path("/etc/cloud").is_dir():
        # Or it would take the next boot for the first, and set the machine up anew.
        machine.path("/etc/cloud/cloud-init.disabled").touch()
    machine.remove(*_LEFT_BY_THE_INSTALLER)


def _clear_units(machine: Machine) -> None:
    """Those of a node that was in the fleet once."""
    patterns = (
        f"{_UNITS}/rackwright-*",
        f"{_UNITS}/*.wants/rackwright-*",
        f"{_UNITS}/*.d/*rackwright-*.conf",
    )
    paths = [path for path in machine.matching(*patterns) if path.name != BOOT_UNIT]
    for path in paths:
        if path.parent == machine.path(_UNITS) and path.is_file():
            machine.ask("systemctl", "stop", path.name.replace("@.", "@*."))
    machine.remove(*(glob.escape(machine.place(path)) for path in paths))


def _clear_docker(machine: Machine, marks: SiteMarks) -> None:
    """An image's name holds its registry's."""
    ours = machine.run("docker", "ps", "--all", "--quiet", "--filter=label=rackwright.managed=true").split()
    if ours:
        machine.run("docker", "rm", "--force", *ours)
    for image in sites_images(machine, marks):
        machine.ask("docker", "rmi", image)  # one that someone's container uses stays, and is reported
    machine.remove(LAYER_SOURCES)
    machine.remove("/etc/docker/certs.d", f"{_DOCKER_SETTINGS}.*")
    for path in machine.matching(_DOCKER_SETTINGS):
        with contextlib.suppress(ValueError):
            settings = json.loads(read(path))
            rest = {key: value for key, value in settings.items() if key not in _SITES_DOCKER_SETTINGS}
            if rest != settings:
                rewrite(path, f"{json.dumps(rest, indent=4)}\n")


def sites_images(machine: Machine, marks: SiteMarks) -> list[str]:
    listing = machine.run("docker", "images", "--digests", "--format={{.Repository}} {{.Tag}} {{.Digest}}")
    pattern, rows = address_pattern(marks.addresses), (line.split() for line in listing.splitlines())
    return [
        f"{name}@{digest}" if tag == "<none>" else f"{name}:{tag}"
        for name, tag, digest in rows
        if pattern.search(f"//{name.partition('/')[0]}")
    ]


def _clear_host_names(machine: Machine, marks: SiteMarks) -> None:
    pattern, own_name = address_pattern(marks.addresses), machine.read("/etc/hostname").strip()

    def stays(line: str) -> bool:
        address, *names = line.partition("#")[0].split() or [""]
        is_local = not address or address.startswith(("127.", "::1", "fe00:", "ff0"))
        return own_name in names or (is_local and not pattern.search(line))

    for path in machine.matching("/etc/hosts"):
        rewrite(path, "".join(filter(stays, read(path).splitlines(keepends=True))))


def clear_logs(machine: Machine) -> None:
    """They name each mirror, and whoever logged in. Until the next boot, nothing more is logged to disk."""
    machine.run("journalctl", "--relinquish-var")
    machine.ask("systemctl", "stop", "syslog.socket", "rsyslog.service")  # where there is one
    machine.remove("/var/log/journal/*", "/var/log/**/*.gz", "/var/log/**/*.[0-9]")
    for path in machine.matching("/var/log/**/*", "/var/lib/wtmpdb/*", "/var/lib/lastlog/*"):
        if path.is_file() and not path.is_symlink():
            os.truncate(path, 0)
