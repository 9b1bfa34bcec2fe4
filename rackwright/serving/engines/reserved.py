"""Refusing the flags and variables that a user may not hand to an engine."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from qual.errors import InputError
from rackwright.site.served import Replica

KEYS = "The gateway checks the keys: list its clients in `gateway_clients`."
TOKEN = "The engine downloads nothing: put the token in `serving_hub_token`."
ADDRESS = "Engines are reached only through the gateway, which does the TLS: set `gateway_port`."
NAME = "A model is served under its key in `serving_models`."
MONITORED = "Monitoring and draining read the engine's metrics."


def use(*keys: str) -> str:
    return f"Set the model's {' and '.join(f'`{key}`' for key in keys)} instead."


_VARIABLES = {
    "HF_TOKEN": TOKEN,
    "HUGGING_FACE_HUB_TOKEN": TOKEN,
    "CUDA_VISIBLE_DEVICES": use("gpus"),
    "NVIDIA_VISIBLE_DEVICES": use("gpus"),
}


@dataclass(frozen=True)
class Reserved:
    """Each key is one or more names, parted by spaces. Its value is the cure."""

    flags: Mapping[str, str]
    variables: Mapping[str, str]
    uses_argparse: bool  # which takes --flag=value, abbreviations, and a value joined to a one-letter flag


def cures_by_name(cures: Mapping[str, str]) -> dict[str, str]:
    return {name: cure for names, cure in cures.items() for name in names.split()}


def refuse_reserved(replica: Replica, reserved: Reserved) -> None:
    """The error never repeats a value, which may be a secret."""
    for complaint in _argument_complaints(replica.model.arguments, reserved):
        raise InputError(f"model {replica.name}: `arguments` {complaint}")
    cures = _VARIABLES | cures_by_name(reserved.variables)
    for name, value in replica.model.environment.items():
        if name in cures:
            raise InputError(f"model {replica.name}: `environment` may not set {name}. {cures[name]}")
        if not value.isprintable():
            raise InputError(f"model {replica.name}: `environment` must give {name} one line of plain text.")


def _argument_complaints(words: tuple[str, ...], reserved: Reserved) -> Iterator[str]:
    cures = cures_by_name(reserved.flags)
    for position, word in enumerate(words, 1):
        if "\0" in word:
            yield f"has a null character in item {position}. Remove it."
        match = re.match(r"(\s*)(--?[A-Za-z][\w-]*)(.?)", word, re.ASCII | re.DOTALL)
        if not match:
            if position == 1 or word == "--":
                yield f"has no flag as item {position}. Write it as [--flag, value, --other-flag]."
            continue
        indent, typed, follower = match.groups()
        if flag := _flag_meant(typed, cures, reserved.uses_argparse):
            yield f"may not hold {flag}, in any spelling. {cures[flag]}"
        elif indent or follower.isspace() or (follower == "=" and not reserved.uses_argparse):
            yield f"needs a flag and its value as two items, without spaces: [{typed}, VALUE]."


def _flag_meant(typed: str, flags: Mapping[str, str], uses_argparse: bool) -> str | None:
    typed = typed.replace("_", "-")
    if typed in flags:
        return typed
    if not uses_argparse:
        return None
    return next((flag for flag in flags if flag.startswith(typed) or flag == typed[:2]), None)
