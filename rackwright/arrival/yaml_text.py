"""Adding hosts to the text of a YAML or JSON inventory, in its own style. No I/O.

It splices text in. A YAML library that keeps comments would still respell the lines that it loads and dumps.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rackwright.arrival.yaml_tree import Part, parse_tree

Hosts = Mapping[str, Mapping[str, Any]]  # each one's variables

_PLAIN = re.compile(r"[A-Za-z_][\w.-]*|\d+(\.\d+){3}", re.ASCII)
_YAML_WORDS = ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
_TEMPLATE = re.compile(r"\{[{%#]|^#jinja2:")
_LINE_END = re.compile(r"\r\n|\r|\n")
_NOT_A_MAPPING = {"alias": "an alias", "list": "a list", "scalar": "text"}


class UneditableError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


def flow_entry(name: str, value: Any) -> str:
    """One line, as `node07: {power_feeds: {A: L1}}`. Text stays text: no number, boolean or template."""
    return f"{_word(name)}:" + (f" {_flow(value)}" if value not in ({}, None) else "")


def _word(text: str) -> str:
    is_plain = _PLAIN.fullmatch(text) and text.lower() not in _YAML_WORDS
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _flow(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_word(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, str):
        return ("!unsafe " if _TEMPLATE.search(value) else "") + _word(value)
    return json.dumps(value)


def _json_value(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json_value(item) for item in value]
    return {"__ansible_unsafe": value} if isinstance(value, str) and _TEMPLATE.search(value) else value


class InventoryText:
    """Raises yaml.YAMLError if it is not YAML."""

    def __init__(self, text: str) -> None:
        self.text, self.root = text, parse_tree(text)
        self._newline = found[0] if (found := _LINE_END.search(text)) else "\n"
        self._is_json = self.root.kind == "flow" and text[self.root.start + 1 :].lstrip().startswith('"')
        nested = [value for _, value in self.root.entries if value.kind == "block"]
        self._step = " " * (len(self._indent(nested[0])) - len(self._indent(self.root)) if nested else 2)

    def groups(self) -> Iterator[tuple[tuple[str, ...], Part]]:
        """The keys that lead to each place where a group is written, and what is written there."""
        left: list[tuple[tuple[str, ...], Part]] = [((), self.root)]
        while left:
            path, groups = left.pop(0)
            for key, group in groups.entries:
                yield (*path, key.text), group
                if children := group.entry("children"):
                    left.append(((*path, key.text, "children"), children[1]))

    def with_hosts(self, hosts_by_group: Mapping[tuple[str, ...], Hosts]) -> str:
        """Each group is given by the keys that lead to it. Keys that are missing are added."""
        deepest_first = sorted(hosts_by_group, key=len, reverse=True)
        splices = [
            each for path in deepest_first for each in self._add((*path, "hosts"), hosts_by_group[path])
        ]
        pieces, done = [], 0
        for splice in sorted(splices, key=lambda each: each.start):
            pieces += [self.text[done : splice.start], splice.text]
            done = splice.end
        return "".join(pieces) + self.text[done:]

    def _add(self, path: Sequence[str], hosts: Hosts) -> list[_Splice]:
        parent, key, part = None, None, self.root
        while path and (entry := part.entry(path[0])):
            parent, (key, part), path = part, entry, path[1:]
        if part.kind in _NOT_A_MAPPING:
            cause = (
                f"{key.text if key else 'it'} is {_NOT_A_MAPPING[part.kind]}, to which no host can be added"
            )
            raise UneditableError(self._line_number(key or part), cause)
        if path and (merge := part.entry("<<")):
            raise UneditableError(self._line_number(merge[0]), f"a new key {path[0]} could hide a merged one")
        if part.kind == "block":
            in_blocks = not path and any(value.kind == "block" for _, value in part.entries[-3:])
            indent = self._indent(part)
            return [self._lines_after(part.end, indent, self._block_lines(path, hosts, in_blocks))]
        if parent is None and part.kind == "null":
            return [self._lines_after(part.end, "", self._block_lines(path, hosts))]
        if key and parent and parent.kind == "block" and self._is_empty(part):
            blank_start = len(self.text[: part.start].rstrip(" \t"))
            lines = self._lines_after(
                part.end, self._indent(parent) + self._step, self._block_lines(path, hosts)
            )
            return [_Splice(blank_start, part.end, ""), lines] if part.end > part.start else [lines]
        entries = self._flow_entries(path, hosts)
        if key and part.kind == "null":
            return [_Splice(key.end, max(key.end, part.end), f": {{{', '.join(entries)}}}")]
        return self._into_flow(part, entries)

    def _is_empty(self, part: Part) -> bool:
        return part.kind == "null" or "".join(self.text[part.start : part.end].split()) == "{}"

    def _block_lines(self, path: Sequence[str], hosts: Hosts, in_blocks: bool = False) -> list[str]:
        if path:
            return [f"{_word(path[0])}:", *(self._step + line for line in self._block_lines(path[1:], hosts))]
        if not in_blocks:
            return [flow_entry(name, variables) for name, variables in hosts.items()]
        return [
            line
            for name, variables in hosts.items()
            for line in [f"{_word(name)}:", *(self._step + flow_entry(*each) for each in variables.items())]
        ]

    def _flow_entries(self, path: Sequence[str], hosts: Hosts) -> list[str]:
        nested: Mapping[str, Any] = hosts
        for key in reversed(path):
            nested = {key: nested}
        if self._is_json:
            return [f"{json.dumps(key)}: {json.dumps(_json_value(value))}" for key, value in nested.items()]
        return [f"{_word(key)}: {_flow(value)}" for key, value in nested.items()]

    def _into_flow(self, mapping: Part, entries: Sequence[str]) -> list[_Splice]:
        closing = mapping.end - 1
        if not mapping.entries:
            return [_Splice(closing, closing, ", ".join(entries))]
        key, value = mapping.entries[-1]
        end = value.end
        if value.start == end and self.text[end - 1] != ":":  # a key alone, as in {a, b}
            end = key.end
        comma = " ," if self.text[end - 1] == ":" else ","
        before_key = self.text[self._line_start(key.start) : key.start]
        indent = before_key[: len(before_key) - len(before_key.lstrip())] + self._step * bool(
            before_key.strip()
        )
        if not _LINE_END.search(self.text, end, closing):
            gap = " " if before_key.strip() else self._newline + indent
            return [_Splice(end, end, comma + gap + f",{gap}".join(entries))]
        if trailing := re.match(r"(\s|#[^\r\n]*[\r\n])*,", self.text[end:closing]):
            if not _LINE_END.search(self.text, end + trailing.end(), closing):
                return [_Splice(closing, closing, ", ".join(entries))]
            return [self._lines_after(end + trailing.end(), indent, [f"{entry}," for entry in entries])]
        lines = [f"{entry}," for entry in entries[:-1]] + [entries[-1]]
        return [_Splice(end, end, comma), self._lines_after(end, indent, lines)]

    def _lines_after(self, position: int, indent: str, lines: Sequence[str]) -> _Splice:
        """Below the line of `position`, and below the comments that are indented to go with it."""
        at = position if position == self._line_start(position) else self._line_end(position)
        while self.text.startswith(indent, at) and self.text[at : self._line_end(at)].lstrip().startswith(
            "#"
        ):
            at = self._line_end(at)
        if at == self._line_start(at):
            return _Splice(at, at, "".join(indent + line + self._newline for line in lines))
        return _Splice(at, at, "".join(self._newline + indent + line for line in lines))

    def _indent(self, block: Part) -> str:
        start = block.entries[0][0].start if block.entries else block.start
        return " " * len(self.text[self._line_start(start) : start].lstrip("\ufeff"))

    def _line_start(self, position: int) -> int:
        return max(self.text.rfind("\n", 0, position), self.text.rfind("\r", 0, position)) + 1

    def _line_end(self, position: int) -> int:
        """Past its line end."""
        return found.end() if (found := _LINE_END.search(self.text, position)) else len(self.text)

    def _line_number(self, part: Part) -> int:
        return len(_LINE_END.findall(self.text, 0, part.start)) + 1
