"""Whether a host is on, as a filter."""

from collections.abc import Callable
from typing import Any

from rackwright.retirement.rules import sign_of_life


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"sign_of_life": sign_of_life}
