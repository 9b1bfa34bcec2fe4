"""The clients' keys. They live in files on an operator's machine, and the gateway holds only their hashes.

The gateway's record decides, so that an operator who lacks a file, or holds an old one, changes no key.
"""

import hashlib
import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from qual.errors import InputError
from qual.user_files import decode, read_limited
from rackwright.files import write_atomically
from rackwright.serving.gateway.settings import Client, usable_key

RECORD_NAME = "clients.json"
FOLDER_NAME = "keys"
_SUFFIX = ".key"
_MAX_FILE_BYTES = 4 << 10


class KeyRecord(BaseModel):
    """What the gateway knows."""

    format: int = 1
    hashes: dict[str, str] = {}  # by client
    revoked: list[str] = []  # so that an old file cannot bring its key back

    @classmethod
    def parse(cls, text: str | bytes | None) -> "KeyRecord":
        try:
            return cls() if text is None else cls.model_validate_json(text)
        except ValidationError:
            raise InputError(
                f"The gateway's {RECORD_NAME} is damaged. Delete it on the control host, and run again "
                "from the machine that holds the key files: a client without one gets a new key."
            ) from None


@dataclass(frozen=True, repr=False)
class KeyPlan:
    record: KeyRecord
    new_keys: dict[str, str]  # to be written, by client
    dead_files: list[str]  # clients whose file holds a key that no longer works
    elsewhere: list[str]  # clients whose key works, but is not on this machine

    def notes(self) -> list[str]:
        if not self.elsewhere:
            return []
        return [
            f"This machine lacks the key of {', '.join(self.elsewhere)}, which still works. Copy its file "
            f"from whoever made it, or replace it: -e gateway_replace_keys={self.elsewhere[0]}."
        ]


def hash_of(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def generate_key() -> str:
    return f"rw-{secrets.token_urlsafe(32)}"


def plan_keys(
    clients: Sequence[Client],
    before: KeyRecord,
    held: Mapping[str, str],
    replace: Collection[str] = (),
    generate: Callable[[], str] = generate_key,
) -> KeyPlan:
    """`held` are the keys in this machine's files, by client."""
    held_hashes = {name: hash_of(key) for name, key in held.items()}
    hashes, new_keys, elsewhere = {}, {}, []
    for client in clients:
        name = client.name
        if client.key is not None:
            hashes[name] = hash_of(client.key.get_secret_value())
        elif name in before.hashes and name not in replace:
            hashes[name] = before.hashes[name]
            if held_hashes.get(name) != hashes[name]:
                elsewhere.append(name)
        elif name in held and name not in replace and held_hashes[name] not in before.revoked:
            hashes[name] = held_hashes[name]
        else:
            new_keys[name] = generate()
            hashes[name] = hash_of(new_keys[name])
    _refuse_shared_keys(hashes)
    revoked = {*before.revoked, *before.hashes.values()} - set(hashes.values())
    dead_files = [name for name in held if held_hashes[name] in revoked and name not in new_keys]
    return KeyPlan(
        KeyRecord(hashes=dict(sorted(hashes.items())), revoked=sorted(revoked)),
        new_keys,
        dead_files,
        elsewhere,
    )


def _refuse_shared_keys(hashes: Mapping[str, str]) -> None:
    owners: dict[str, str] = {}
    for name, digest in hashes.items():
        if (first := owners.setdefault(digest, name)) != name:
            raise InputError(f"gateway_clients: {first} and {name} have the same key. Give each its own.")


def key_file(folder: Path, client: str) -> Path:
    return folder / f"{client}{_SUFFIX}"


def read_keys(folder: Path) -> dict[str, str]:
    return {path.stem: _read_key(path) for path in sorted(folder.glob(f"[!.]*{_SUFFIX}"))}


def _read_key(path: Path) -> str:
    cure = "Copy it again, or delete it."
    content = read_limited(path, _MAX_FILE_BYTES, if_unreadable=cure, if_larger=f"It holds no key. {cure}")
    try:
        return usable_key(decode(content, path, errors="replace"))
    except ValueError:
        raise InputError(f"{path}: it holds no key, or more than the key. {cure}") from None


def store_keys(folder: Path, plan: KeyPlan) -> None:
    try:
        for name, key in plan.new_keys.items():
            folder.mkdir(mode=0o700, exist_ok=True)
            write_atomically(key_file(folder, name), f"{key}\n", mode=0o600)
        for name in plan.dead_files:
            key_file(folder, name).unlink()
    except OSError as error:
        names = ",".join(plan.new_keys)
        cure = f"Make it writable, and run again{f' with -e gateway_replace_keys={names}' if names else ''}."
        raise InputError(f"{folder}: the keys cannot be stored ({error.strerror}). {cure}") from None
