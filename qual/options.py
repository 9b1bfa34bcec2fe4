"""Read what the user typed for `qual run`."""

import re
from pathlib import Path

from pydantic import ValidationError

from qual.documents import DocumentError, parse_json_or_yaml
from qual.errors import InputError, describe_invalid
from qual.hardware.nvml import normalize_bus_id
from qual.profile import NodeProfile, builtin_profiles
from qual.user_files import read_limited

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
    cure = "It should hold one node profile, as JSON or YAML in UTF-8."
    content = read_limited(
        Path(name_or_path),
        _MAX_PROFILE_BYTES,
        if_unreadable=f"Give --profile or QUAL_PROFILE a file, or a built-in name: {', '.join(builtin)}.",
        if_larger=cure,
    )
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


def read_bus_ids(text: str, profile: NodeProfile | None) -> list[str]:
    parts = [part.strip() for part in text.split(",")]
    if not all(re.fullmatch(r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]", part.lower()) for part in parts):
        raise InputError(
            f"--bus-ids {text}: not a list of PCI addresses. "
            "Give one for each GPU number, such as 0000:01:00.0,0000:41:00.0."
        )
    bus_ids = [normalize_bus_id(part) for part in parts]
    if len(set(bus_ids)) < len(bus_ids):
        raise InputError(f"--bus-ids {text}: an address is there twice. Give one for each GPU number.")
    if profile and len(bus_ids) != profile.gpu_count:
        raise InputError(
            f"--bus-ids {text}: the profile has {profile.gpu_count} GPUs. Give each an address, dead or not."
        )
    return bus_ids


def read_disabled_gpus(text: str, gpu_count: int | None) -> list[int]:
    if gpu_count is None:
        raise InputError(
            "--disabled-gpus needs to know how many cards there should be, or a missing one would pass its "
            "number on to the next. Add --profile or --bus-ids."
        )
    known = {str(number): number for number in range(gpu_count)}
    parts = {part.strip() for part in text.split(",")}
    if not parts <= set(known):
        raise InputError(
            f"--disabled-gpus {text}: not a list of GPU numbers. "
            f"Give them from 0 to {gpu_count - 1}, with commas between."
        )
    if len(parts) == gpu_count:
        raise InputError(f"--disabled-gpus {text}: that leaves no card to test. Leave at least one out.")
    return sorted(known[part] for part in parts)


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
