"""Where in the user's files a value or a problem is. The only user of Ansible's origin tags."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ansible._internal._datatag._tags import Origin
from ansible.errors import AnsibleError

from qual.errors import InputError
from qual.words import printable
from rackwright.site.problems import Problem
from rackwright.words import listing

HostVariables = Mapping[str, Mapping[str, Any]]

_MAX_PROBLEMS_SHOWN = 20
_YAML_CURE = (
    "On this line and the one above, use only plain spaces, line up the entries of one level, "
    "and write each as `name: value` or `name:`."
)
_VAULT_CURE = "Name the file with its password in ANSIBLE_VAULT_PASSWORD_FILE."
# By words of Ansible's message, the first that match.
_CURES = {
    "duplicate mapping key": "Merge the two, or rename one.",
    "YAML parsing failed": _YAML_CURE,
    "vault password": _VAULT_CURE,
    "vault secrets": _VAULT_CURE,
    "failed to combine variables": "Write each variable as `name: value` on a line of its own, with no dash.",
    "Expected key=value": "Put quotes around a value with spaces, as in power_feeds=\"{'A': 'L1'}\".",
}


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
    return refusal_of_lines(lines)


def refusal_of_lines(lines: Sequence[str]) -> InputError:
    more = len(lines) - _MAX_PROBLEMS_SHOWN
    shown = [*lines[:_MAX_PROBLEMS_SHOWN], *([f"and {more} more problems."] if more > 0 else [])]
    return InputError("\n".join(map(printable, shown)))


def ansible_refusal(error: BaseException, fallback_place: str, cure: str) -> InputError:
    """`cure` is for the causes that have none of their own."""
    place, cause = fallback_place, ""
    link: BaseException | None = error
    while link is not None:
        if isinstance(link, InputError):
            return link
        place = origin_of(getattr(link, "obj", None)) or place
        cause = cause or " ".join(str(link).split())
        link = link.__cause__ or link.__context__
    if "undecryptable" in cause:
        cause = "the value is in a vault, and no vault password opens it"
    cure = next((own for words, own in _CURES.items() if words in cause), cure)
    return refusal_of_lines([f"{place}: {cause.rstrip('.')}. {cure}"])
