"""Read what the user typed for `qual run`."""

import re
from pathlib import Path

from pydantic import ValidationError

from qual.documents import DocumentError, parse_json_or_yaml
from qual.errors import InputError, describe_invalid
from qual.profile import NodeProfile, builtin_profiles

MAX_LIMIT_WATTS = 10_000
MAX_WAIT_SECONDS = 366 * 86_400  # a turn may lie behind several soaks
MAX_SECONDS = 30 * 24 * 3600
_SHORTEST_SOAK_SECONDS = 5
_UNIT_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 24 * 3600}
_MAX_PROFILE_BYTES = 64 << 10


def read_profile(name_or_path: str) -> NodeProfile:
    builtin = builtin_profiles()
    if name_or_path.lower() in builtin:
        return builtin[name_or_path.lower()]
    try:
        with Path(name_or_path).open("rb") as file:
            content = file.read(_MAX_PROFILE_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"--profile or QUAL_PROFILE: {name_or_path} is not built in, nor a file that can be read "
            f"({error.strerror}). Built in: {', '.join(builtin)}."
        ) from error
    cure = "It should hold one node profile, as JSON or YAML in UTF-8."
    if len(content) > _MAX_PROFILE_BYTES:
        raise InputError(f"{name_or_path}: it is larger than {_MAX_PROFILE_BYTES >> 10} KiB. {cure}")
    try:
        return NodeProfile.model_validate(parse_json_or_yaml(content, name_or_path))
    except ValidationError as error:
        raise InputError(f"{name_or_path}: {describe_invalid(error)}. {cure}") from error
    except DocumentError as error:
        raise InputError(f"{error} {cure}") from error


def read_limits_watts(text: str) -> list[float]:
    try:
        limits = [float(part) for part in text.split(",")]
    except ValueError:
        limits = []
    if not limits or not all(1 <= watts <= MAX_LIMIT_WATTS for watts in limits):
        raise InputError(
            f"--expect-limits {text}: not a list of watts from 1 to {MAX_LIMIT_WATTS}. "
            "Give one for each GPU in bus order, such as 450,450,329,329."
        )
    return limits


def read_duration_seconds(text: str) -> float:
    """Such as `90m`, `1.5 h` or `1h30m`. A bare number could mean anything."""
    part = r"\s*([0-9]{1,9}(?:\.[0-9]{1,9})?)\s*(s|min|m|h|d)\s*"
    parts = re.findall(part, text.lower()) if re.fullmatch(f"(?:{part}){{1,4}}", text.lower()) else []
    seconds = sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts)
    if not _SHORTEST_SOAK_SECONDS <= seconds <= MAX_SECONDS:
        raise InputError(
            f"--duration {text}: not a time from 5s to 30d. Give it with a unit, such as 30m or 8h."
        )
    return seconds
