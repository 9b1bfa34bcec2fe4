"""Telling a misspelling of one of our variables from a variable that is the user's own."""

from collections.abc import Collection
from difflib import SequenceMatcher, get_close_matches
from itertools import takewhile
from pathlib import Path

import yaml

# How alike a name with one of our prefixes must be. `node_` is also used by node_exporter and Node.js.
_LIKENESS_BY_PREFIX = {"power": 0.8, "node": 0.88}
_ROLES = ("power_agent", "power_controller", "node_runtime")
_LONG_REST = 12
LOGIN_VARIABLES = ("ansible_host", "ansible_port", "ansible_user")


def role_variables(collection: Path) -> set[str]:
    return {
        name
        for spec in collection.glob("roles/*/meta/argument_specs.yml")
        for entry_point in yaml.safe_load(spec.read_text(encoding="utf-8"))["argument_specs"].values()
        for name in entry_point.get("options") or {}
    }


def intended_variable(name: str, known: Collection[str]) -> str | None:
    """The known variable that `name` is a slip for, if any."""
    if name in known or name.startswith("_"):
        return None
    if name.startswith("ansible_"):  # there are too many of these for more than the plainest slips
        near = (each for each in LOGIN_VARIABLES if _within_slips(name, each, 1))
        return next((each for each in near if name != f"{each}s"), None)
    plain = name.lower().replace("-", "_")
    for candidate in get_close_matches(plain, known, cutoff=0.75):
        # Words that both begin with say nothing: every variable of a role has them.
        shared = _shared_words(plain, candidate)
        if _within_slips(plain, candidate, 2 if len(candidate) - len(shared) >= _LONG_REST else 1):
            return candidate
        likeness = _LIKENESS_BY_PREFIX.get(plain.partition("_")[0])
        if likeness and shared not in _ROLES and SequenceMatcher(None, plain, candidate).ratio() >= likeness:
            return candidate
    return None


def _shared_words(one: str, other: str) -> str:
    pairs = zip(one.split("_")[:-1], other.split("_")[:-1], strict=False)
    return "_".join(word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _within_slips(typed: str, meant: str, slips: int) -> bool:
    """A slip is one character added, dropped or changed, or two neighbours swapped."""
    while typed and meant and typed[0] == meant[0]:
        typed, meant = typed[1:], meant[1:]
    if typed == meant or not slips:
        return typed == meant
    rests = [(typed[1:], meant), (typed, meant[1:]), (typed[1:], meant[1:])]
    if typed[:2] == meant[:2][::-1]:
        rests.append((typed[2:], meant[2:]))
    return any(_within_slips(*rest, slips - 1) for rest in rests)
