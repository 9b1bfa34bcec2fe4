"""Lines of a YAML hosts file that are at the wrong level.

Ansible drops most of them with a warning or none, and a node that it drops draws power uncounted.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from rackwright.site.places import refusal_of_lines, short_path
from rackwright.site.sources import YAML_SUFFIXES, hosts_files, read_file
from rackwright.site.variables import known_variables

_SECTIONS = ("hosts", "vars", "children")
_MAX_DEPTH = 50


class Mistake(NamedTuple):
    line: int
    message: str


class _Entry(NamedTuple):
    name: str
    line: int
    value: yaml.Node


def refuse_misplaced_lines(sources: Sequence[str]) -> None:
    for path in (path for source in sources for path in hosts_files(Path(source))):
        if path.suffix in YAML_SUFFIXES and (found := mistakes_in(read_file(path), known_variables())):
            raise refusal_of_lines([f"{short_path(str(path))}:{line}: {message}" for line, message in found])


def mistakes_in(content: bytes, variables: Collection[str]) -> list[Mistake]:
    """None for a script, a plugin's settings or what is not YAML: those are for Ansible to judge."""
    try:
        root = None if content.startswith(b"#!") else yaml.compose(content, yaml.SafeLoader)
    except RecursionError:
        return [Mistake(1, "it is nested too deeply for an inventory. Check that it is the right file.")]
    except (yaml.YAMLError, ValueError):
        return []
    if isinstance(root, yaml.SequenceNode) and not root.flow_style:
        cure = "Begin with `gpu_nodes:`. If this is a playbook, name only the inventory's folder with -i."
        return [Mistake(root.start_mark.line + 1, f"it is a list, and an inventory is not. {cure}")]
    if root is None or any(entry.name == "plugin" for entry in _entries(root)):
        return []
    return sorted(_Outline(variables).of_groups(root, depth=0))


class _Outline:
    def __init__(self, variables: Collection[str]) -> None:
        self._variables = variables
        self._seen: set[yaml.Node] = set()  # an alias brings a part again
        self._host_shapes: set[str] = set()

    def of_groups(self, groups: yaml.Node, depth: int) -> Iterator[Mistake]:
        for name, line, value in self._new_entries(groups) if depth < _MAX_DEPTH else ():
            inside = {entry.name for entry in _entries(value)}
            if inside.intersection(("hosts", "children")) or (inside == {"vars"} and "." in name[1:]):
                yield from self._of_group(name, value, depth)
            elif name.startswith(("x-", "_", ".")):
                continue  # by custom, a place for anchors
            elif name in self._variables:
                cure = "Move it to group_vars/all.yml, beside the hosts file."
                yield Mistake(line, f"{name} is a variable, but stands where groups do. {cure}")
            elif name in _SECTIONS:
                yield Mistake(line, f"`{name}:` belongs to no group. Indent it under its group.")
            elif not depth and self._is_like_a_host(name):
                yield Mistake(line, f"{name} is read as a group. If it is a host, indent it under `hosts:`.")
            elif isinstance(value, yaml.MappingNode) or _is_empty(value):
                yield from self._of_group(name, value, depth)
            else:
                cure = "Write `hosts:` under it, and under that each host as `NAME:`, with no dash."
                yield Mistake(line, f"group {name} has no `hosts:`. {cure}")

    def _of_group(self, group: str, sections: yaml.Node, depth: int) -> Iterator[Mistake]:
        for name, line, value in self._new_entries(sections):
            if name in self._variables:
                cure = f"Indent it under `vars:`. If this only holds an anchor, name it x-{group}."
                yield Mistake(line, f"{name} is directly under group {group}. {cure}")
            elif name not in _SECTIONS:
                cure = "If it is a host, indent it under `hosts:`."
                yield Mistake(line, f'group {group} takes hosts, vars and children, not "{name}". {cure}')
            elif isinstance(value, yaml.SequenceNode):
                form = "NAME: VALUE" if name == "vars" else "NAME:"
                yield Mistake(line, f"`{name}:` of {group} is a list. Write each as `{form}`, with no dash.")
            elif isinstance(value, yaml.ScalarNode) and (" " in value.value or name == "vars"):
                if not _is_empty(value):
                    yield Mistake(line, f"`{name}:` of {group} is one text. Put `: ` after each name.")
            elif name == "hosts":
                yield from self._of_hosts(value)
            elif name == "children":
                yield from self.of_groups(value, depth + 1)

    def _of_hosts(self, hosts: yaml.Node) -> Iterator[Mistake]:
        for name, line, value in self._new_entries(hosts):
            self._host_shapes.add(_shape(name))
            if name in _SECTIONS:
                yield Mistake(line, f"`{name}:` is read as a host. Indent it only as far as `hosts:`.")
            elif name in self._variables:
                cure = "Indent it under its host, or move it under `vars:`, beside `hosts:`."
                yield Mistake(line, f"{name} is read as a host. {cure}")
            elif not (isinstance(value, yaml.MappingNode) or _is_empty(value)):
                cure = "Write them as `{ansible_host: ADDRESS, ansible_user: USER}`."
                yield Mistake(line, f"{name} may be followed only by its variables. {cure}")
            else:
                yield from self._of_host(name, value)

    def _of_host(self, host: str, variables: yaml.Node) -> Iterator[Mistake]:
        for name, line, value in self._new_entries(variables):
            can_be_a_host = _is_empty(value) or any(each.name in self._variables for each in _entries(value))
            if can_be_a_host and name not in self._variables and self._is_like_a_host(name):
                yield Mistake(
                    line, f"{name} is read as a variable of {host}. Indent it only as far as {host}."
                )

    def _new_entries(self, mapping: yaml.Node) -> list[_Entry]:
        is_new = mapping not in self._seen
        self._seen.add(mapping)
        return _entries(mapping) if is_new else []

    def _is_like_a_host(self, name: str) -> bool:
        return ("." in name and "/" not in name) or (
            bool(re.search(r"\d", name)) and _shape(name) in self._host_shapes
        )


def _entries(mapping: yaml.Node) -> list[_Entry]:
    pairs = mapping.value if isinstance(mapping, yaml.MappingNode) else []
    return [
        _Entry(key.value, key.start_mark.line + 1, value)
        for key, value in pairs
        if isinstance(key, yaml.ScalarNode) and key.value != "<<"
    ]


def _is_empty(value: yaml.Node) -> bool:
    return value.tag.endswith(":null") or not value.value


def _shape(name: str) -> str:
    return re.sub(r"\d", "0", name)
