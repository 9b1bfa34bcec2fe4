"""Errors that a command shows as a message and an exit code, with no traceback."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # urgent commands import this module before they act
    from pydantic import ValidationError


class RackwrightError(Exception):
    """The text names the place, the cause and the cure. It may hold several lines."""

    exit_code = 1


class InputError(RackwrightError):
    """Something that the user wrote or passed is wrong."""

    exit_code = 2


class UnavailableError(RackwrightError):
    """Something that had to be asked or measured did not answer."""

    exit_code = 3


def describe_invalid(error: "ValidationError") -> str:
    """The first few faults on one line, each with the key it is at."""
    faults = []
    for fault in error.errors()[:3]:
        key = ".".join(str(part) for part in fault["loc"])
        cause = "is not a known key" if fault["type"] == "extra_forbidden" else fault["msg"]
        faults.append((f"{key}: " if key else "") + cause.removeprefix("Value error, ").rstrip("."))
    return "; ".join(faults)
