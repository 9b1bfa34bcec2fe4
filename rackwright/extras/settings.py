"""The variables of the roles accounts, nas_mounts and cuda_toolkit. No complaint quotes what may be a key."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from itertools import permutations
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, field_validator
from pydantic_core import ErrorDetails

from qual.profile import Settings
from rackwright.site.problems import Problem
from rackwright.ssh_keys import holds_a_private_key, key_lines

LOWEST_ID, HIGHEST_ID = 500, 2**31 - 1
_NOBODY = (65534, 65535)
_SYSTEM_FOLDERS = "bin boot dev etc lib lib64 opt/rackwright proc root run sbin snap sys tmp usr var".split()  # noqa: SIM905
# These decide what a boot does while the NAS is down, or have a setting of their own.
_OUR_OPTIONS = re.compile(r"r[ow]|[bf]g|(no)?auto|defaults|nofail|_netdev|retry=.*|x-.*|comment=.*")
_EXAMPLES = {
    "accounts_users": '{alice: {ssh_keys: ["ssh-ed25519 AAAA..."]}}',
    "accounts_groups": "{research: 3000}",
    "nas_mounts_shares": '{/data: "nas.invalid:/export/data"}',
}


def _words(value: object) -> object:
    return re.findall(r"[^\s,]+", value) if isinstance(value, str) else () if value is None else value


def _or_empty(value: object) -> object:
    return {} if value in (None, "", []) else value


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z_][a-z0-9_.-]{0,31}", text):
        raise ValueError("a name has up to 32 of a-z, 0-9 and _ . - and begins with a letter. Rename it")
    return text


def _id(value: object) -> int | None:
    if value is None:
        return None
    number = int(str(value)) if re.fullmatch(r" *[0-9]{1,10} *", str(value)) else 0
    if not LOWEST_ID <= number <= HIGHEST_ID or number in _NOBODY:
        raise ValueError(f"give a whole number from {LOWEST_ID} to {HIGHEST_ID}, but not that of nobody")
    return number


def _keys(value: object) -> list[str]:
    if value is not None and not isinstance(value, str | list):
        raise ValueError("give a list of public keys, each in quotes")
    lines = []
    for number, entry in enumerate(value if isinstance(value, list) else [value or ""], 1):
        try:
            if not isinstance(entry, str):
                raise ValueError("it is not a text. Put the key in quotes")
            lines += key_lines(entry)
        except ValueError as error:
            raise ValueError(f"entry {number}: {error}") from None
    return lines


def _mount_point(text: str) -> str:
    if not re.fullmatch(r"(/\w[\w.+-]*)+/?", text, re.ASCII):
        raise ValueError("the key is the folder on the node. Give a plain full path, such as /data")
    path = PurePosixPath(text)
    if str(path) in ("/home", "/opt") or any(path.is_relative_to(f"/{each}") for each in _SYSTEM_FOLDERS):
        raise ValueError("with the NAS down, a mount there would hang the node. Choose one such as /data")
    return text


def _source(text: str) -> str:
    if text.startswith(("//", "\\\\", "smb:")):
        raise ValueError("that is an SMB share. Export the folder by NFS too, and give HOST:/PATH")
    found = re.fullmatch(r"(\w[\w.-]*|\[[0-9A-Fa-f:]+\]):(/(?!/).*)", text.strip())
    if not (found and found[2].isprintable() and found[1].isascii()):
        raise ValueError("give the export as HOST:/PATH, as `showmount -e HOST` lists it")
    return f"{found[1]}:{PurePosixPath(found[2])}"


def _option(text: str) -> str:
    if _OUR_OPTIONS.fullmatch(text):
        raise ValueError("Rackwright sets this option itself. Remove it; for ro, write read_only: true")
    if not re.fullmatch(r"\w[\w-]*(=[\w.:-]+)?", text, re.ASCII):
        raise ValueError("it is no option of nfs(5). Write them as [vers=4.1, nconnect=4]")
    return text


def _release(value: object) -> str:
    if value is None or value is False or value == "":
        return ""
    if not (found := re.fullmatch(r"([1-9][0-9])[.-]([0-9]{1,2})", str(value).strip())):
        raise ValueError('give MAJOR.MINOR, such as "13.1". Its newest update is installed')
    return f"{found[1]}.{int(found[2])}"


_Name = Annotated[str, AfterValidator(_name)]
_Id = Annotated[int | None, BeforeValidator(_id)]


class Person(Settings):
    ssh_keys: Annotated[list[str], BeforeValidator(_keys)] = Field(default_factory=list)
    uid: _Id = None
    groups: Annotated[tuple[_Name, ...], BeforeValidator(_words)] = ()
    sudo: bool = False


class Share(Settings):
    source: Annotated[str, AfterValidator(_source)]
    read_only: bool = False
    options: Annotated[tuple[Annotated[str, AfterValidator(_option)], ...], BeforeValidator(_words)] = ()


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: value if isinstance(value, Mapping) else {key: value})


class AccountSettings(Settings):
    accounts_users: Annotated[
        dict[_Name, Annotated[Person, _short_for("ssh_keys")]], BeforeValidator(_or_empty)
    ]
    accounts_groups: Annotated[dict[_Name, _Id], BeforeValidator(_or_empty)]

    @field_validator("accounts_users", "accounts_groups")
    @classmethod
    def _ids_differ(cls, entries: dict[str, Any]) -> dict[str, Any]:
        first_with: dict[int, str] = {}
        for name, entry in entries.items():
            number = entry.uid if isinstance(entry, Person) else entry
            if number and (first := first_with.setdefault(number, name)) != name:
                raise ValueError(f"{first} and {name} both have the number {number}. Give each its own")
        return entries


class NasSettings(Settings):
    nas_mounts_shares: Annotated[
        dict[Annotated[str, AfterValidator(_mount_point)], Annotated[Share, _short_for("source")]],
        BeforeValidator(_or_empty),
    ]

    @field_validator("nas_mounts_shares")
    @classmethod
    def _lie_apart(cls, shares: dict[str, Share]) -> dict[str, Share]:
        for inner, outer in permutations(shares, 2):
            if PurePosixPath(inner).is_relative_to(outer):
                raise ValueError(f"{inner} lies in {outer}. Mount them side by side")
        return {path.rstrip("/"): share for path, share in shares.items()}


class CudaSettings(Settings):
    cuda_toolkit_version: Annotated[str, BeforeValidator(_release)]


def problems_in(error: ValidationError, node: str) -> list[Problem]:
    details = error.errors()
    misspelt_in = {each["loc"][:-1] for each in details if each["type"] == "extra_forbidden"}
    return [
        Problem(tuple(step for step in each["loc"] if step != "[key]"), _sentence(each), node)
        for each in details
        if each["type"] != "missing" or each["loc"][:-1] not in misspelt_in
    ]


def _sentence(detail: ErrorDetails) -> str:
    path = [step for step in detail["loc"] if step != "[key]"]
    where = ".".join(map(_shown, path))
    match detail["type"]:
        case "value_error":
            return f"{where}: {detail['ctx']['error']}."
        case "extra_forbidden" | "invalid_key":
            keys = list((Person if path[0] == "accounts_users" else Share).model_fields)
            alike = get_close_matches(str(path[-1]).lower(), keys, n=1, cutoff=0.5)
            cure = f'Did you mean "{alike[0]}"?' if alike else f"Settings: {', '.join(keys)}."
            return f"{where} is no setting. {cure}"
        case "missing":
            return f"{where} is missing. Add it."
        case "dict_type":
            return f"{where} is not a mapping. Write it as {_EXAMPLES[str(path[0])]}."
        case _:
            return f"{where}: {detail['msg'].replace('Input', 'it', 1)}."


def _shown(step: str | int) -> str:
    """A key that was pasted in the wrong place can stand where a name should."""
    if isinstance(step, int):
        return str(step + 1)
    return step if len(step) <= 40 and not holds_a_private_key(step) else "(a long name)"
