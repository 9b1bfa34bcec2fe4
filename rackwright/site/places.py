"""Where in the user's files a value or a problem is. The only user of Ansible's origin tags."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ansible._internal._datatag._tags import Origin
from ansible.errors import AnsibleError

from qual.errors import InputError
from rackwright.site.problems import Problem
from rackwright.words import listing

HostVariables = Mapping[str, Mapping[str, Any]]

_MAX_PROBLEMS_SHOWN = 20


def short_path(path: str) -> str:
    return str(Path(path).relative_to(Path.cwd())) if Path(path).is_relative_to(Path.cwd()) else path


def origin_of(value: object) -> str | None:
    origin = value if isinstance(value, Origin) else Origin.get_tag(value)
    if origin is None or not origin.path:
        return None
    return short_path(origin.path) + (f":{origin.line_num}" if origin.line_num else "")


def place_of(variables: Mapping[str, Any], path: Iterable[str | int]) -> str:
    """File and line of the deepest key of `path` that exists, else the host's inventory file."""
    place = short_path(str(variables.get("inventory_file") or "inventory"))
    value: Any = variables
    for step in path:
        if isinstance(value, list):
            value = dict(enumerate(value))
        keys = [key for key in value if str(key) == str(step)] if isinstance(value, Mapping) else []
        if not keys:
            break
        place = origin_of(keys[0]) or place
        try:
            value = value[keys[0]]
        except AnsibleError:
            break
        place = origin_of(value) or place
    return place


def refusal(problems: Iterable[Problem], hostvars: HostVariables, site_host: str) -> InputError:
    """One line a mistake, however many nodes have it. Site-wide variables are read at `site_host`."""
    alike: dict[str, list[Problem]] = defaultdict(list)
    for problem in problems:
        alike[problem.message].append(problem)
    lines = []
    for message, same in alike.items():
        place = place_of(hostvars[same[0].node or site_host], same[0].path)
        nodes = listing(dict.fromkeys(each.node for each in same if each.node), most=3)
        lines.append(": ".join(filter(None, [place, nodes, message])))
    if len(lines) > _MAX_PROBLEMS_SHOWN:
        lines[_MAX_PROBLEMS_SHOWN:] = [f"and {len(lines) - _MAX_PROBLEMS_SHOWN} more problems."]
    return InputError("\n".join(_defused(line) for line in lines))


def ansible_refusal(error: BaseException, fallback_place: str, cure: str) -> InputError:
    place, cause = fallback_place, ""
    link: BaseException | None = error
    while link is not None:
        place = origin_of(getattr(link, "obj", None)) or place
        cause = cause or " ".join(str(link).split())
        link = link.__cause__ or link.__context__
    return InputError(_defused(f"{place}: {cause.rstrip('.')}. {cure}"))


def _defused(line: str) -> str:
    """Spell out control characters, so that a quoted value cannot drive the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in line)
