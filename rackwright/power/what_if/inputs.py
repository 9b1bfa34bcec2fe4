"""The demand file, and the budgets and the time to try."""

import json
import math
import reprlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, time
from difflib import get_close_matches
from pathlib import Path

from qual.documents import parse_json_or_yaml
from qual.errors import InputError
from qual.user_files import decode, read_limited
from rackwright.power.messages import MAX_CARD_WATTS
from rackwright.power.watts import parse_watts
from rackwright.site.model import Site
from rackwright.site.problems import choices
from rackwright.site.schedule import time_of_day
from rackwright.words import listing

_MAX_DEMAND_BYTES = 8 << 20
_MAX_PROBLEMS_SHOWN = 10


def read_demand(path: Path, site: Site) -> dict[str, list[float]]:
    """The watts that each GPU wants, for every node. One that the file leaves out is idle."""
    shape = f'Write an object of nodes, as {{"{next(iter(site.nodes))}": 450}}, or a list of watts by GPU.'
    content = read_limited(
        path, _MAX_DEMAND_BYTES, if_unreadable="Give --demand a JSON file that you can read.", if_larger=shape
    )
    given = _parse(content, path, shape)
    if not isinstance(given, dict):
        raise InputError(f"{path}: it holds {'nothing' if given is None else reprlib.repr(given)}. {shape}")

    demand = {name: [0.0] * node.profile.gpu_count for name, node in site.nodes.items()}
    problems: list[str] = []
    for name, value in given.items():
        if problem := next(_problems(site, name, value), None):
            problems.append(f"{path}: {problem}")
            if len(problems) == _MAX_PROBLEMS_SHOWN:
                break
        else:
            values = value if isinstance(value, list) else [value] * len(demand[name])
            demand[name] = [float(min(each, MAX_CARD_WATTS)) for each in values]
    if problems:
        raise InputError("\n".join(problems))
    return demand


def _parse(content: bytes, path: Path, shape: str) -> object:
    """JSON alone: YAML would read 0450 as 296, and takes long to refuse a large file that is cut short."""
    if not (text := decode(content, path)).strip():
        return None
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}:{error.lineno}: not valid JSON at column {error.colno}: {error.msg}. It takes no "
            f"comments, single quotes or last commas. {shape}"
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: it is nested too deeply, or a number is too long. {shape}") from None
    return parse_json_or_yaml(content, str(path))  # which refuses a node that is given twice


def _problems(site: Site, name: str, value: object) -> Iterator[str]:
    if name not in site.nodes:
        alike = [each for each in site.nodes if each.startswith(f"{name}.")]
        alike = alike or get_close_matches(name[:253], site.nodes, n=1, cutoff=0.9)
        cure = f'Did you mean "{alike[0]}"?' if alike else f"Nodes: {listing(site.nodes)}."
        yield f"{name[:253]!r} is not a GPU node of the inventory. {cure}"
        return
    count = site.nodes[name].profile.gpu_count
    if isinstance(value, list) and len(value) != count:
        yield f"{name} has {count} GPUs, and the list has {len(value)}. Give {count} numbers, or one for all."
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, bool) or not isinstance(each, int | float) or not 0 <= each < math.inf:
            yield f"{name} wants {reprlib.repr(each)}. Give watts as a plain number, unquoted, 0 or more."


def parse_budgets(texts: Sequence[str], site: Site) -> dict[str, float]:
    budgets_watts = {}
    for text in texts:
        group, _, number = text.rpartition("=")
        if not group:
            raise InputError(f"--budget {text!r}: write a group and its watts, as rack1=15000.")
        if group not in site.groups:
            known = choices("Groups", site.groups, "power_groups")
            raise InputError(f"--budget {text!r}: there is no such group. {known}")
        if group in budgets_watts:
            raise InputError(f"--budget {text!r}: that group is given twice. Keep one.")
        try:
            budgets_watts[group] = parse_watts(number)
        except InputError as error:
            raise InputError(f"--budget: {error}") from None
    return budgets_watts


def parse_moment(text: str | None) -> datetime | time:
    try:
        return datetime.now(UTC) if text is None else time_of_day(text)
    except ValueError as error:
        raise InputError(f"--at: {error}.") from None
