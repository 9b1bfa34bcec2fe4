"""What the parsers share. Every repeat in a pattern is bounded, so that any line takes linear time."""

import re

from qual.words import printable

# With or without its function, in the spellings of NVML, sysfs and Xid lines.
ADDRESS = r"(?<![0-9a-f])[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}(?:\.[0-7])?"
# Lines further apart than this are not of one occurrence.
NEARBY_LINES = 50

_ADDRESS = re.compile(ADDRESS, re.IGNORECASE)
_QUOTE_CHARACTERS = 400


def bus_id_in(text: str) -> str | None:
    """The first PCI address, as sysfs spells it."""
    found = _ADDRESS.search(text)
    if not found:
        return None
    domain, _, rest = found[0].lower().partition(":")
    return f"{int(domain, 16):04x}:{rest}" + ("" if "." in rest else ".0")


def same_device(one: str | None, other: str | None) -> bool:
    """A card's audio and USB controllers are further functions of its device."""
    return bool(one and other and one.partition(".")[0] == other.partition(".")[0])


def quote(line: str, keep_from: int = 0) -> str:
    """Short, on one line, and with nothing that could steer a terminal."""
    start = max(0, keep_from - _QUOTE_CHARACTERS // 4)
    return printable(" ".join(line[start : start + _QUOTE_CHARACTERS].split()))
