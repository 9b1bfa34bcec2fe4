"""The files that turn Ubuntu's ISO into one node's unattended installer."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from qual.errors import InputError
from rackwright.install import guard
from rackwright.install.settings import MAC_ADDRESS, NodeSettings
from rackwright.install.ssh import HostKey, Login

_DAY_SECONDS = 24 * 3600
_OURS = "/cdrom/rackwright"
_HOST_KEY = "ssh_host_ed25519_key"
# The installer would fail at these only after it has erased the disk.
_SYSTEM_ACCOUNTS = re.compile(
    "adm|audio|backup|bin|cdrom|crontab|daemon|dialout|dip|disk|fax|floppy|games|input|irc|kmem|kvm|landscape|"
    "list|lp|lxd|mail|man|netdev|news|nobody|nogroup|operator|plugdev|proxy|render|root|sasl|shadow|src|sshd|"
    "messagebus|rackwright|sgx|staff|sudo|sync|sys|syslog|tape|tty|users|utmp|uucp|video|voice|www-data"
)
_GRUB = """\
set timeout=5
menuentry "Install {hostname}: erases the disk {serial}" {{
    set gfxpayload=keep
    linux /casper/vmlinuz autoinstall ---
    initrd /casper/initrd
}}
"""


@dataclass(frozen=True)
class Account:
    user: str
    keys: Sequence[str]


def account_for(login: Login, settings: NodeSettings) -> Account:
    """The one with which Ansible will log in."""
    if not re.fullmatch(r"[a-z_][a-z0-9_-]{0,31}", login.user) or _SYSTEM_ACCOUNTS.fullmatch(login.user):
        raise InputError(
            f"{login.name}: Ansible logs in as {login.user!r}, which Ubuntu's installer cannot create. "
            "Set ansible_user to a lower-case name that is no system account, such as ops."
        )
    if not (keys := settings.ssh_keys or tuple(login.public_keys())):
        raise InputError(
            f"{login.name}: no SSH public key was found, so nobody could log in. "
            "Set install_os_ssh_keys, or make a key with ssh-keygen."
        )
    return Account(login.user, keys)


def image_files(
    name: str, settings: NodeSettings, account: Account, host_key: HostKey, made_at: int
) -> dict[str, str]:
    """By their paths in the image."""
    job = guard.Job(
        node=name,
        serial=settings.disk_serial,
        interface=settings.interface if settings.address else "",
        made_at=made_at,
        expires_at=made_at + settings.image_valid_days * _DAY_SECONDS,
    )
    config = {"autoinstall": _config(settings, account, made_at)}
    return {
        "autoinstall.yaml": "#cloud-config\n" + yaml.safe_dump(config, sort_keys=False, width=10_000),
        "boot/grub/grub.cfg": _GRUB.format(hostname=settings.hostname, serial=settings.disk_serial),
        "rackwright/guard.py": Path(guard.__file__).read_text(encoding="utf-8"),
        "rackwright/job.json": json.dumps({"format": 1, "job": job._asdict()}),
        "rackwright/sudoers": f"{account.user} ALL=(ALL) NOPASSWD: ALL\n",
        # Not in the configuration, which the installer copies into its logs.
        f"rackwright/{_HOST_KEY}": host_key.private,
        f"rackwright/{_HOST_KEY}.pub": f"{host_key.public}\n",
    }


def _config(settings: NodeSettings, account: Account, made_at: int) -> dict[str, Any]:
    return {
        "version": 1,
        "early-commands": [["python3", "-I", f"{_OURS}/guard.py", f"{_OURS}/job.json", "/autoinstall.yaml"]],
        "refresh-installer": {"update": False},
        **({"network": _static_network(settings)} if settings.address else {}),
        "storage": {"layout": {"name": "lvm", "sizing-policy": "all", "match": {"serial": guard.NO_DISK}}},
        "identity": {
            "hostname": settings.hostname,
            "username": account.user,
            "password": settings.password_hash or "*",  # no password has this hash
        },
        "ssh": {"install-server": True, "allow-pw": False, "authorized-keys": list(account.keys)},
        "kernel": {"flavor": "generic"},
        "drivers": {"install": False},
        "updates": "security",
        "user-data": {"ssh_deletekeys": False},  # or the first boot replaces the host key
        "late-commands": [
            ["install", "-m", "0600", f"{_OURS}/{_HOST_KEY}", "/target/etc/ssh/"],
            ["install", "-m", "0644", f"{_OURS}/{_HOST_KEY}.pub", "/target/etc/ssh/"],
            ["install", "-m", "0440", f"{_OURS}/sudoers", "/target/etc/sudoers.d/rackwright-login"],
            f'e2label "$(findmnt --noheadings --output SOURCE /target/boot)" {guard.STAMP_PREFIX}{made_at}',
        ],
        # A reboot could start the image again. Going off also tells us that the installer is done.
        "shutdown": "poweroff",
    }


def _static_network(settings: NodeSettings) -> dict[str, Any]:
    by = "macaddress" if re.fullmatch(MAC_ADDRESS, settings.interface) else "name"
    port: dict[str, Any] = {"match": {by: settings.interface}, "addresses": [settings.address]}
    if settings.gateway:
        port["routes"] = [{"to": "default", "via": settings.gateway}]
    if settings.nameservers:
        port["nameservers"] = {"addresses": list(settings.nameservers)}
    return {"version": 2, "ethernets": {"uplink": port}}
