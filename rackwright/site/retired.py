"""`retired.txt`, beside the inventory: the nodes that are no part of the site, though their lines may be.

It is a file of its own because an inventory can have any form, and a .txt because Ansible parses those not.
"""

import fcntl
import os
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

from qual.errors import InputError
from qual.user_files import decode, read_limited
from rackwright.files import write_atomically
from rackwright.site.model import NODE_NAME_PATTERN
from rackwright.site.places import short_path
from rackwright.site.sources import MAX_FILE_BYTES

FILE_NAME = "retired.txt"
_HEADING = [
    '# "format": 1',
    "# Retired nodes, which every playbook leaves out. Keep this file with the inventory.",
    "# playbooks/retire.yml adds a line, and playbooks/reinstate.yml takes it out.",
]


def retired_among(hosts: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """`hosts` are their variables, by name."""
    listed_in = cache(lambda folder: read_retired(Path(folder)))
    return [
        name
        for name, variables in hosts.items()
        if (folder := variables.get("inventory_dir")) and name in listed_in(str(folder))
    ]


def read_retired(folder: Path) -> set[str]:
    return set(filter(None, map(_name_in, _lines(folder / FILE_NAME))))


def add_retired(folder: Path, name: str, day: date) -> bool:
    def with_it(lines: list[str]) -> list[str]:
        return lines if name in map(_name_in, lines) else [*(lines or _HEADING), f"{name}  # {day}"]

    return _rewrite(folder, with_it)


def remove_retired(folder: Path, names: Collection[str]) -> bool:
    return _rewrite(folder, lambda lines: [line for line in lines if _name_in(line) not in names])


def _name_in(line: str) -> str:
    return line.partition("#")[0].strip()


def _lines(path: Path) -> list[str]:
    """One that cannot be read must not pass for an empty one, which would bring its nodes back."""
    with suppress(OSError):  # reading will say why
        if not path.exists():
            return []
    place = Path(short_path(str(path)))
    content = read_limited(
        place,
        MAX_FILE_BYTES,
        if_unreadable="While Rackwright cannot read it, it cannot tell who is retired. Check its owner.",
        if_larger="Remove the names that the inventory no longer has.",
    )
    lines = decode(content, place, errors="replace").splitlines()
    for number, line in enumerate(lines, 1):
        if (name := _name_in(line)) and not re.fullmatch(NODE_NAME_PATTERN, name):
            raise InputError(
                f"{place}:{number}: {name[:80]!r} is not a node's name. "
                "Give one name a line, and begin a remark with #."
            )
    return lines


def _rewrite(folder: Path, edit: Callable[[list[str]], list[str]]) -> bool:
    """Under a lock, since Ansible works on the nodes side by side. Returns whether it changed."""
    path = (folder / FILE_NAME).resolve()
    try:
        lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if (lines := edit(before := _lines(path))) != before:
                write_atomically(path, "".join(f"{line}\n" for line in lines))
        finally:
            os.close(lock)
    except OSError as error:
        raise InputError(
            f"{short_path(str(path))}: cannot write it ({error.strerror}). Check its folder, and run again."
        ) from None
    return lines != before
