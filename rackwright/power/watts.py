"""Watts as operators type them. It imports next to nothing, since urgent commands need it before they act."""

import re

from qual.errors import InputError

MAX_BUDGET_WATTS = 1_000_000_000
_WATTS = re.compile(r"([0-9]{1,10}(?:\.[0-9]+)?)\s*(kw|w)?", re.IGNORECASE | re.ASCII)
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")


def parse_watts(text: str) -> float:
    """`6,000` and `6.000` are refused: each is 6 kW to some, and to others 6 W, which stops all work."""
    match = _WATTS.fullmatch(" ".join(text.split()))
    number, is_kilowatts = (match[1], (match[2] or "").lower() == "kw") if match else ("0", False)
    if not is_kilowatts and _THOUSANDS.fullmatch(number):
        raise InputError(f"{text.strip()!r}: its point may mark thousands. Write it as 15000 or 15kW.")
    watts = round(float(number) * (1000 if is_kilowatts else 1), 6)
    if not 0 < watts <= MAX_BUDGET_WATTS:
        raise InputError(
            f"{text[:60]!r} is not a number of watts above 0 and up to 1 GW. Write it as 15000 or 15kW."
        )
    return watts
