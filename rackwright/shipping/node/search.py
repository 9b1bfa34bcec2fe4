"""Searching the node's files for the site's addresses and secrets, and for anything like a credential."""

import contextlib
import fnmatch
import os
import re
from collections.abc import Iterator
from pathlib import Path

from qual.hardware.storage import read_mounts
from rackwright.shipping.marks import address_pattern
from rackwright.shipping.node.logins import fingerprints
from rackwright.shipping.node.machine import Machine
from rackwright.shipping.records import SiteMarks, Trace

SEARCHED = ("/etc", "/home", "/opt", "/root", "/srv", "/usr/local", "/var")
MAX_FILE_BYTES = 4 << 20
# Programs and what packages keep of themselves. Docker is asked instead.
_PASSED_OVER = (
    *("/opt/rackwright", "/usr/local/cuda*", "/var/cache/apt/archives", "/var/cache/man"),
    *(f"/var/lib/{name}" for name in ("containerd", "dkms/nvidia", "docker", "dpkg", "snapd")),
)
# Each is made on the machine, and means nothing to the site.
_MACHINES_OWN_KEYS = (
    *("/etc/ssh/ssh_host_*_key", "/etc/ssl/private/ssl-cert-snakeoil.key"),
    *("/var/lib/dkms/mok.key", "/var/lib/shim-signed/mok/MOK.priv", "/var/lib/fwupd/pki/secret.key"),
)
_LOCAL_FILE_SYSTEMS = ("btrfs", "ext2", "ext3", "ext4", "f2fs", "vfat", "xfs", "zfs")
# Like compiled programs, they are full of examples. Only the site's own marks count there.
_LIBRARIES = ("*/site-packages/*", "*/dist-packages/*", "*/node_modules/*")
_LIKE_A_CREDENTIAL = {
    "a private key": re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\n)+[\w+/-]{7}"),
    "a hub token": re.compile(r"hf_[A-Za-z0-9]{34}\b"),
    "a URL with a password": re.compile(r"^[^#;\n]*?://[^\s/:@]+:[^\s/@$]+@\w", re.MULTILINE),
}


def _is(place: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch.fnmatchcase(place, pattern) for pattern in patterns)


def unsearched_disks(machine: Machine) -> list[str]:
    return [
        str(point)
        for point, kind in read_mounts(machine.root).items()
        if kind in _LOCAL_FILE_SYSTEMS
        and str(point) != "/"
        and not any(point.is_relative_to(each) for each in (*SEARCHED, "/boot", "/usr", "/run", "/dev"))
    ]


def files(machine: Machine) -> Iterator[Path]:
    """It never walks into a NAS."""
    remote = {
        str(point) for point, kind in read_mounts(machine.root).items() if kind not in _LOCAL_FILE_SYSTEMS
    }
    waiting = [machine.path(place) for place in SEARCHED]
    while waiting:
        path = waiting.pop()
        place = machine.place(path)
        if place in remote or _is(place, _PASSED_OVER) or machine.is_kept(path) or path.is_symlink():
            continue
        with contextlib.suppress(FileNotFoundError):
            if path.is_dir():
                waiting += path.iterdir()
            elif path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
                yield path


def search(machine: Machine, marks: SiteMarks) -> tuple[list[Trace], int]:
    """What was found, and in how many files it looked."""
    pattern, traces, count = address_pattern(marks.addresses), [], 0
    own_keys = tuple(f"{each.home}/.ssh/authorized_keys" for each in machine.own_accounts())  # see logins.py

    def finding(place: str, text: str) -> str | None:
        if name := next((name for secret, name in marks.secrets.items() if secret in text), None):
            return f"the secret in {name}"
        if "/authorized_keys" in place and not place.startswith(own_keys) and fingerprints(text):
            return "a way to log in"
        lowered = f"{place}\n{text}".lower()
        if any(address in lowered for address in marks.addresses) and pattern.search(lowered):
            return "an address of the site"
        if "\0" in text or _is(place, (*_MACHINES_OWN_KEYS, *_LIBRARIES)):
            return None
        return next((what for what, form in _LIKE_A_CREDENTIAL.items() if form.search(text)), None)

    for path in files(machine):
        with contextlib.suppress(FileNotFoundError):
            text, count = path.read_bytes().decode(errors="replace"), count + 1
            if what := finding(machine.place(path), text):
                traces.append(
                    Trace(place=os.fsencode(machine.place(path)).decode(errors="replace"), what=what)
                )
    return sorted(traces, key=lambda trace: trace.place), count
