"""Lists of names, and tables. It imports next to nothing, since urgent commands need it before they act."""

import re
from collections.abc import Iterable, Iterator, Sequence

from qual.errors import InputError


def listing(names: Iterable[object], most: int = 12) -> str:
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def names_in(variable: str, given: object) -> list[str]:
    """`-e NAME=a,b` gives text, and an inventory a list."""
    words = [given] if isinstance(given, str) else [] if given is None else given
    if not (isinstance(words, list) and all(isinstance(each, str) for each in words)):
        raise InputError(f"{variable} is {given!r}. Give nodes' names, as in -e {variable}=NODE,NODE.")
    return list(dict.fromkeys(re.findall(r"[^\s,]+", " ".join(words))))


def columns(rows: Sequence[Sequence[str]], right: set[int]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = ((cell.rjust if at in right else cell.ljust)(widths[at]) for at, cell in enumerate(row))
        yield "  " + "  ".join(cells).rstrip()
