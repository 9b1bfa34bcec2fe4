"""Where each mapping and key of a YAML text begins and ends."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass
class Part:
    """`start` and `end` count characters. A block ends with its last value, before any comment."""

    kind: Literal["block", "flow", "null", "scalar", "alias", "list"]
    start: int
    end: int
    text: str = ""  # of a scalar
    entries: list[tuple["Part", "Part"]] = field(default_factory=list)  # of a block or flow mapping

    def entry(self, name: str) -> tuple["Part", "Part"] | None:
        return next((entry for entry in self.entries if entry[0].text == name), None)


def parse_tree(text: str) -> Part:
    """Raises yaml.YAMLError. Not `yaml.compose`, which gives an alias the place of its anchor."""
    # Ansible's parser takes a tab between words, and this one, whose places are in characters, does not.
    events = iter(list(yaml.parse(text.replace("\t", " "), Loader=yaml.SafeLoader)))
    first = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
    return _part(first, events) if first else Part("null", len(text), len(text))


def _part(event: Any, events: Iterator[Any]) -> Part:
    start, end = event.start_mark.index, event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        return Part("alias", start, end)
    if isinstance(event, yaml.ScalarEvent):
        is_null = event.style is None and event.value in _NULLS and not (event.anchor or event.tag)
        return Part("null" if is_null else "scalar", start, end, event.value)
    inner = []
    while not isinstance(last := next(events), yaml.CollectionEndEvent):
        inner.append(_part(last, events))
    end = last.end_mark.index if event.flow_style and last.end_mark else inner[-1].end
    if isinstance(event, yaml.SequenceStartEvent):
        return Part("list", start, end)
    entries = list(zip(inner[::2], inner[1::2], strict=True))
    return Part("flow" if event.flow_style else "block", start, end, entries=entries)
