"""Pydantic's complaints, reworded for someone who is editing an inventory."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from types import UnionType
from typing import Any, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from qual.profile import NodeProfile
from rackwright.site.model import Circuit, Group
from rackwright.site.problems import Problem
from rackwright.site.served import Model
from rackwright.words import listing

_TABLES = {
    "power_circuits": dict[str, Circuit],
    "power_groups": dict[str, Group],
    "node_profiles": dict[str, NodeProfile],
    "serving_models": dict[str, Model],
}
_LISTS = {
    "periods": '[{start: "22:00", end: "06:00", budget_watts: 20000}]',
    "power_gpu_teams": "[[0, 1], [2, 3]], one inner list for each team",
    "gpus": "[0, 1], or [[0, 1], [2, 3]] for two replicas",
    "node_disabled_gpus": "[2]",
    "arguments": "[--seed, 1], one entry for each word",
}
_MAPPINGS = {
    "power_circuits": "{L1: {volts: 230, amps: 32}}",
    "power_groups": "{rack1: {budget_watts: 17000}}",
    "power_feeds": "{A: L1, B: L2}, with the circuit of each supply",
}
_MAX_QUOTED_CHARACTERS = 60


def explain(error: ValidationError, node: str | None = None) -> Iterator[Problem]:
    """`error` comes from a model whose fields are inventory variables."""
    details = error.errors()
    misspelt_in = {detail["loc"][:-1] for detail in details if detail["type"] == "extra_forbidden"}
    parents = {detail["loc"][:depth] for detail in details for depth in range(len(detail["loc"]))}
    for detail in details:
        if detail["type"] == "too_short" and detail["loc"] in parents:
            continue  # only because its items were refused
        # A misspelt key is also a missing one, and that is one mistake.
        if detail["type"] != "missing" or detail["loc"][:-1] not in misspelt_in:
            yield Problem(detail["loc"], _sentence(detail), node)


def _sentence(detail: ErrorDetails) -> str:
    path = detail["loc"]
    where, parent = (".".join(map(str, keys)) for keys in (path, path[:-1]))
    if path[0] == "serving_models" and path[2:3] == ("environment",):  # may hold a secret: never quoted
        return f"{where} is not valid. Write {{NAME: value}}, with names of letters, digits and _."
    match detail["type"]:
        case "invalid_key" if type(detail["input"]) is int:  # {watts: 17,500} has the key 500
            return f"{parent} has a number where a key should be. Write numbers with no comma, as 17500."
        case "extra_forbidden":
            return f'{parent} has an unknown key "{path[-1]}". {_key_cure(path)}'
        case "missing":
            return f"{where} is missing. Add it."
        case "value_error":
            return f"{where}: {str(detail['ctx']['error']).rstrip('.')}."
        case _:
            return f"{where} is {_quoted(detail['input'])}. {_value_cure(detail, where)}."


def _key_cure(path: Sequence[str | int]) -> str:
    if ":" in str(path[-1]):
        return "Put a space after the colon."
    keys = _keys_at(path[:-1])
    alike = get_close_matches(str(path[-1]).lower(), keys, n=1)
    return f'Did you mean "{alike[0]}"?' if alike else f"Keys: {listing(keys)}."


def _value_cure(detail: ErrorDetails, where: str) -> str:
    value = detail["input"]
    match detail["type"]:
        case "dict_type" | "model_type" if isinstance(value, str) and value.startswith("{"):
            return "That is a text, not a mapping. In an INI file, quote each word, as in \"{'A': 'L1'}\""
        case "dict_type" | "model_type":
            form = "{key: value, ...}" + (", or {} with no key" if value is None else "")
            return f"Write it as a mapping: {_MAPPINGS.get(where, form)}"
        case "tuple_type" | "too_short" if (name := _last_name(detail["loc"])) in _LISTS:
            return f"Write {name} as a list: {_LISTS[name]}"
        case "float_parsing" | "int_parsing":
            return f"Write a plain number, with no unit or comma{_without_unit(value, where)}"
        case "string_type" if isinstance(value, bool):
            return "YAML reads yes, no, on and off so. Give a name or a text, and put such a word in quotes"
        case _:
            return detail["msg"].replace("Input", "It", 1)


def _without_unit(value: object, where: str) -> str:
    """So that nobody corrects `3 kW` to 3."""
    found = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]{1,2})?) ?(k?)w", str(value).strip().lower())
    return (
        f": {float(found[1]) * (1000 if found[2] else 1):.10g}" if found and where.endswith("watts") else ""
    )


def _keys_at(path: Sequence[str | int]) -> list[str]:
    """Those that the structure at a variable and its keys may have."""
    kind: Any = _TABLES[str(path[0])]
    for key in path[1:]:
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            kind = kind.model_fields[str(key)].annotation
        else:
            kind = get_args(kind)[get_origin(kind) is dict]
        if get_origin(kind) in (Union, UnionType):
            kind = get_args(kind)[0]
    return list(kind.model_fields)


def _last_name(path: Sequence[str | int]) -> str:
    return next(key for key in reversed(path) if isinstance(key, str))


def _quoted(value: object) -> str:
    text = "empty" if value is None else repr(value)
    return text if len(text) <= _MAX_QUOTED_CHARACTERS else text[:_MAX_QUOTED_CHARACTERS] + "..."
