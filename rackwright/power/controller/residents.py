"""Credentials of the programs that share the control host with the CA: the gateway and Prometheus.

Neither can fetch a certificate, so root keeps theirs in files that they read in place.
"""

from collections.abc import Collection
from pathlib import Path
from urllib.parse import quote

from rackwright.files import read_if_present, write_atomically
from rackwright.power.certificates import (
    Key,
    create_key,
    holder_of,
    is_good,
    key_id,
    read_certificate,
    read_key,
    regroup_key,
    server_names_of,
    time_left,
    to_pem,
)
from rackwright.power.controller.authority import SIGN_AHEAD, load_authority
from rackwright.power.controller.certified import Certified
from rackwright.power.tls import Credentials, Identity

_SUBFOLDER = "local"


def credentials(folder: Path, identity: Identity) -> Credentials:
    """`folder`, here and below, is the CA's."""
    name = f"{identity.role}-{quote(identity.name, safe='')}"
    return Credentials.in_folder(folder / _SUBFOLDER, name)._replace(ca=folder / "ca.pem")


def certify(folder: Path, identity: Identity, server_names: Collection[str], group_id: int) -> bool:
    """Make what is missing, and a new key in place of a revoked one. Returns whether anything changed."""
    load_authority(folder)  # with no CA, make nothing
    own, mode = credentials(folder, identity), 0o600 if group_id == -1 else 0o640
    own.key.parent.mkdir(exist_ok=True)
    own.key.parent.chmod(0o755)  # whatever root's umask is
    key = _working_key(folder, own) or create_key(own.key, mode=mode, group_id=group_id)
    regrouped = regroup_key(own.key, group_id)
    held_pem = read_if_present(own.certificate)
    held = read_certificate(held_pem)
    if held and is_good(held_pem, key, own.ca.read_bytes()) and server_names_of(held) == set(server_names):
        return regrouped
    _issue(folder, key, identity, server_names)
    return True


def renew(folder: Path) -> list[str]:
    """Replace what will soon expire, or has while the host was off. Returns the holders."""
    renewed = []
    for path in sorted((folder / _SUBFOLDER).glob("*.pem")):
        held = read_certificate(path.read_bytes())
        if held is None or time_left(held) > SIGN_AHEAD or (holder := holder_of(held)) is None:
            continue
        if key := _working_key(folder, credentials(folder, holder)):
            _issue(folder, key, holder, server_names_of(held))
            renewed.append(" ".join(holder))
    return renewed


def _working_key(folder: Path, own: Credentials) -> Key | None:
    key = read_key(own.key)
    return key if key and key_id(key.public_key()) not in Certified(folder).revoked_keys() else None


def _issue(folder: Path, key: Key, identity: Identity, server_names: Collection[str]) -> None:
    certificate = load_authority(folder).issue(key.public_key(), identity, server_names)
    Certified(folder).record(certificate)
    write_atomically(credentials(folder, identity).certificate, to_pem(certificate))
