"""The ways into the node, and handing them to the buyer."""

import base64
import glob
import hashlib
import os
import re
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from qual.errors import RackwrightError
from rackwright.extras.authorized_keys import keys_in
from rackwright.shipping.node.machine import Machine, read, rewrite
from rackwright.shipping.records import Trace

_HOST_KEYS = "/etc/ssh/ssh_host_*_key"


def fingerprints(text: str) -> list[str]:
    """As ssh-keygen prints them."""
    return [f"{kind} SHA256:{_digest(body.rstrip('='))}" for kind, body in keys_in(text)]


def _digest(body: str) -> str:
    key = base64.b64decode(f"{body[: len(body) - (len(body) % 4 == 1)]}==")  # also of one that is cut short
    return base64.b64encode(hashlib.sha256(key).digest()).decode().rstrip("=")


def host_keys(machine: Machine) -> list[str]:
    return fingerprints("\n".join(map(read, sorted(machine.root.glob(f"{_HOST_KEYS[1:]}.pub")))))


def _key_files(machine: Machine) -> Iterator[Path]:
    return machine.matching(
        *(f"{glob.escape(each.home)}/.ssh/authorized_keys*" for each in machine.own_accounts())
    )


def _with_a_password(machine: Machine) -> list[str]:
    """A locked account still has its hash."""
    hashes = dict(re.findall(r"^([^:\n]+):([^:\n]*)", machine.read("/etc/shadow"), re.MULTILINE))
    return [each.name for each in machine.own_accounts() if hashes.get(each.name, "").strip("!*")]


def sites_ways_in(machine: Machine, buyer_keys: Sequence[str]) -> Iterator[Trace]:
    buyers = fingerprints("\n".join(buyer_keys))
    for path in _key_files(machine):
        if keys := [key for key in fingerprints(read(path)) if key not in buyers]:
            yield Trace(place=machine.place(path), what=f"the builder can log in with {', '.join(keys)}")
    for name in _with_a_password(machine):
        yield Trace(place="/etc/shadow", what=f"{name} has the password that the builder gave it")


def hand_over(machine: Machine, buyer_keys: Sequence[str]) -> None:
    """The site's keys go last, so that a run which stops before then can be repeated."""
    login = next((each for each in machine.own_accounts() if each.name == machine.login), None)
    if login is None:
        raise RackwrightError(
            f"{machine.login} is not in /etc/passwd, so no buyer could use it. Log in with a local account."
        )
    if login.uid:
        rewrite(machine.path("/etc/sudoers.d/90-buyer"), f'"{login.name}" ALL=(ALL) NOPASSWD: ALL\n', 0o440)
    key_file = machine.path(login.home) / ".ssh/authorized_keys"
    theirs = "".join(f"{key}\n" for key in buyer_keys)

    def authorize(keys: str) -> None:
        key_file.parent.mkdir(mode=0o700, exist_ok=True)
        rewrite(key_file, keys, 0o600)
        for path in (key_file.parent, key_file):
            os.chown(path, login.uid, login.gid)

    authorize(f"{read(key_file).rstrip()}\n{theirs}")
    _renew_identity(machine)
    for name in _with_a_password(machine):
        machine.run("usermod", "--password=*", name)
    machine.remove("/etc/shadow-", "/var/backups/shadow*")
    machine.remove(*(glob.escape(machine.place(path)) for path in _key_files(machine) if path != key_file))
    authorize(theirs)


def _renew_identity(machine: Machine) -> None:
    """The site may have made the host keys, and an image gives all its machines one ID."""
    with tempfile.TemporaryDirectory(dir=machine.path("/etc/ssh")) as scratch:
        made = Path(scratch, "etc/ssh")
        made.mkdir(parents=True)
        machine.run("ssh-keygen", "-A", "-f", scratch)
        machine.remove(f"{_HOST_KEYS}*")
        for key in made.iterdir():
            key.replace(machine.path("/etc/ssh") / key.name)
    machine.run("systemctl", "try-reload-or-restart", "ssh.service")
    machine_id = f"{uuid.uuid4().hex}\n"
    for path in machine.matching("/etc/machine-id", "/var/lib/dbus/machine-id"):
        if not path.is_symlink():
            rewrite(path, machine_id)
