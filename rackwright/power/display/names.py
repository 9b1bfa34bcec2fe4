"""Names as operators type and read them."""

from collections import Counter
from collections.abc import Collection

from qual.errors import InputError
from rackwright.words import listing


def short_names(names: Collection[str]) -> dict[str, str]:
    """Each without its domain, if that leaves no doubt. An address has no domain."""
    firsts = {name: name.partition(".")[0] for name in names}
    counts = Counter(firsts.values())
    return {name: each if counts[each] == 1 and not each.isdigit() else name for name, each in firsts.items()}


def node_named(typed: str, names: Collection[str]) -> str:
    if typed in names:
        return typed
    start = f"{typed.strip().rstrip('.').lower()}."
    found = [name for name in names if f"{name.lower()}.".startswith(start)]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"{typed}: it could be {listing(found)}. Give the whole name.")
    known = listing(short_names(names).values())
    cure = f"Nodes: {known}." if known else "It has no inventory yet: run site.yml."
    raise InputError(f"{typed}: the controller knows no such node. {cure}")


def only_group(names: Collection[str]) -> str:
    if not names:
        raise InputError("The controller has no power group. Declare one in power_groups, and run site.yml.")
    if len(names) > 1:
        raise InputError(f"There are several power groups, so name one: {listing(names)}.")
    return next(iter(names))
