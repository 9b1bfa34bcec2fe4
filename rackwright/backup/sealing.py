"""The backup's file: JSON around a Fernet token, whose key scrypt makes from the passphrase."""

import base64
import hashlib
import json
import os
import re
import secrets
import unicodedata
import zlib
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from qual.errors import InputError
from qual.user_files import decode, read_limited
from rackwright.backup.content import Content
from rackwright.files import write_atomically

PASSPHRASE_VARIABLE = "RACKWRIGHT_BACKUP_PASSPHRASE"
MIN_PASSPHRASE_CHARACTERS = 12
MAX_PASSPHRASE_BYTES = 2**16
MAX_BYTES = 2**30
_KIND = "rackwright-backup"
_SCRYPT_COST = 2**17  # 128 MiB. Format 1 fixes it, so that no file can ask for more.
_UNCHANGED = "Nothing was changed."


def read_passphrase(file: str) -> str:
    """From the file if one is named, else from the environment."""
    text = _text_in(file) if file else os.environ.get(PASSPHRASE_VARIABLE, "")
    # Editors add line ends, and systems differ in how they spell an accent or a space.
    passphrase = unicodedata.normalize("NFKC", text.strip())
    if len(passphrase) < MIN_PASSPHRASE_CHARACTERS:
        raise InputError(
            f"A backup needs a passphrase of {MIN_PASSPHRASE_CHARACTERS} characters or more. "
            f"Name a file that holds it in backup_passphrase_file, or export {PASSPHRASE_VARIABLE}."
        )
    return passphrase


def _text_in(file: str) -> str:
    path, place = Path(os.path.expanduser(file)), "backup_passphrase_file"  # noqa: PTH111 - that raises
    cure = "Name a file that holds only the passphrase."
    try:
        content = read_limited(path, MAX_PASSPHRASE_BYTES, if_unreadable=cure, if_larger=cure)
    except InputError as error:  # without the name: someone may have put the passphrase itself there
        raise InputError(place + str(error).removeprefix(str(path))) from None
    return re.sub(r"\r\n?", "\n", decode(content, place))


def write_backup(target: Path, content: Content, passphrase: str) -> Path:
    """`target` is a new file, or a folder in which it gets the time for a name."""
    path = target / f"rackwright-{content.created_at:%Y%m%dT%H%M%SZ}.backup" if target.is_dir() else target
    # The earlier one may hold the only copy of a CA that has been lost since.
    if path.exists() or path.is_symlink():
        raise InputError(f"{path}: it exists, and a backup replaces no file. Name a new one, or a folder.")
    salt = secrets.token_hex(16)
    token = _cipher(passphrase, salt).encrypt(content.packed()).decode()
    fields = {"format": 1, "kind": _KIND, "salt": salt, "sha256": _checksum(salt, token), "token": token}
    try:
        write_atomically(path, json.dumps(fields, indent=1) + "\n", mode=0o600)
    except OSError as error:
        raise InputError(f"{path}: cannot write it ({error.strerror}). Check its folder.") from None
    read_backup(path, passphrase)
    return path


def read_backup(path: Path, passphrase: str) -> Content:
    salt, token = _salt_and_token(path)
    try:
        return Content.unpacked(_cipher(passphrase, salt).decrypt(token))
    except InvalidToken:
        raise InputError(
            f"{path}: the passphrase is not the one that it was made with. {_UNCHANGED}"
        ) from None
    except (ValueError, zlib.error):
        raise InputError(
            f"{path}: this release cannot read what is in it. Use the one that wrote it. {_UNCHANGED}"
        ) from None


def _salt_and_token(path: Path) -> tuple[str, str]:
    cure = "Name the backup's file in backup_file."
    raw = read_limited(path, MAX_BYTES, if_unreadable=cure, if_larger=cure)
    try:
        fields = json.loads(raw)
    except (ValueError, RecursionError):
        fields = None
    if not (isinstance(fields, dict) and fields.get("kind") == _KIND):
        if _KIND.encode() not in raw[:100]:
            raise InputError(f"{path}: it is no backup. Name a file that backup.yml wrote. {_UNCHANGED}")
        fields = {}
    if fields.get("format", 1) != 1:
        raise InputError(f"{path}: it has format {fields['format']!r:.20}, not 1. Upgrade Rackwright.")
    salt, token = str(fields.get("salt")), str(fields.get("token"))
    # Only to tell damage from a wrong passphrase: the token authenticates itself.
    if fields.get("sha256") != _checksum(salt, token):
        raise InputError(f"{path}: it is damaged or cut short. Use another copy of it. {_UNCHANGED}")
    return salt, token


def _checksum(salt: str, token: str) -> str:
    return hashlib.sha256((salt + token).encode(errors="replace")).hexdigest()


def _cipher(passphrase: str, salt: str) -> Fernet:
    secret = passphrase.encode(errors="surrogateescape")
    return Fernet(base64.urlsafe_b64encode(Scrypt(salt.encode(), 32, _SCRYPT_COST, 8, 1).derive(secret)))
