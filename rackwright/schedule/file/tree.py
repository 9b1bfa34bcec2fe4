"""YAML or JSON as dictionaries, lists and text, with the line of each part.

A scalar stays text until the schema says what it is. YAML's own guesses would turn a job named `no` into
false, 010 steps into 8, and 18:00 into 1080.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from qual.errors import InputError
from qual.user_files import decode, read_limited
from qual.words import printable

MAX_BYTES = 8 << 20
MAX_VALUES = 500_000  # with each alias counted as all that it stands for
_MAX_DEPTH = 16
_NULLS = ("", "~", "null", "Null", "NULL")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_SURROGATE_PAIR = re.compile(r"(?<!\\)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)
_CURE_BY_CHARACTER = {
    "\t": "Indent with spaces, not tabs.",
    "```": "Remove the lines of backticks around it.",
    "\xa0": "Retype the non-breaking spaces.",
    "\N{LEFT DOUBLE QUOTATION MARK}": "Retype the curly quotes as plain ones.",
}

Keys = tuple[str | int, ...]


class Mistake(NamedTuple):
    line: int
    message: str  # cause and cure
    path: Path | None = None  # if it is in another file than the schedule


@dataclass
class Part:
    value: Any
    line: int
    parts: dict[str | int, "Part"] = field(default_factory=dict)
    size: int = 1

    def line_of(self, *keys: str | int) -> int:
        """Of the innermost part that is there."""
        return self.parts[keys[0]].line_of(*keys[1:]) if keys and keys[0] in self.parts else self.line


class _RefusalError(Exception):
    """With a line and a message. Nothing after it can be read."""


def read_tree(path: Path) -> tuple[Part, list[Mistake]]:
    text = _text_of(path)
    try:
        builder = _Builder(yaml.parse(text, _LOADER))
        return builder.document(), builder.mistakes
    except _RefusalError as error:
        line, message = error.args
    except yaml.MarkedYAMLError as error:
        line, message = _syntax_mistake(error, text)
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        message = f"it holds the control character U+{error.character:04X}. Remove it."
    raise InputError(printable(f"{path}:{line}: {message}"))


def _text_of(path: Path) -> str:
    cure = "Name a schedule file, in YAML or JSON."
    text = decode(
        read_limited(path, MAX_BYTES, if_unreadable=cure, if_larger="Plan fewer jobs at once."), path
    )
    if text.lstrip().startswith("{"):  # JSON allows two things that YAML does not
        return _SURROGATE_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), text.replace("\t", " "))
    return text


def _syntax_mistake(error: yaml.MarkedYAMLError, text: str) -> tuple[int, str]:
    last = error.problem_mark.line if error.problem_mark else 0
    first = error.context_mark.line if error.context_mark else last
    near = "".join(text.splitlines()[max(last - 1, 0) : last + 1])
    cure = next(
        (cure for character, cure in _CURE_BY_CHARACTER.items() if character in near),
        "Check the indentation, brackets and quotes"
        + (f" from line {first + 1} on." if first < last else "."),
    )
    return last + 1, f"it is not valid YAML or JSON ({error.problem}). {cure}"


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self.mistakes: list[Mistake] = []
        self._events = events
        self._anchors: dict[str, Part] = {}
        self._values = 0

    def document(self) -> Part:
        parts = (self._part(each, 0) for each in self._events if isinstance(each, yaml.NodeEvent))
        filled = (part for part in parts if part.value is not None)
        first = next(filled, Part(None, 1))
        if second := next(filled, None):
            raise _RefusalError(second.line, "a second document begins here. Remove the `---` above it.")
        return first

    def _part(self, event: Any, depth: int) -> Part:
        line = event.start_mark.line + 1
        if depth > _MAX_DEPTH:
            raise _RefusalError(line, f"it nests more than {_MAX_DEPTH} deep. A schedule needs four levels.")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line)
        before = self._values
        self._count(1, line)
        if isinstance(event, yaml.ScalarEvent):
            part = Part(None if not event.style and event.value in _NULLS else event.value, line)
        else:
            inner = []
            while not isinstance(each := next(self._events), yaml.CollectionEndEvent):
                inner.append(self._part(each, depth + 1))
            if isinstance(event, yaml.SequenceStartEvent):
                part = Part([each.value for each in inner], line, dict(enumerate(inner)))
            else:
                part = self._mapping(inner, line)
        part.size = self._values - before
        if event.anchor:
            self._anchors[event.anchor] = part
        return part

    def _alias(self, name: str, line: int) -> Part:
        if name not in self._anchors:
            raise _RefusalError(line, f"no anchor &{name} is complete before *{name}. Define it further up.")
        part = self._anchors[name]
        self._count(part.size, line)
        return Part(part.value, line, part.parts, part.size)

    def _count(self, values: int, line: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            cause = f"it holds more than {MAX_VALUES:,} values, with its aliases written out"
            raise _RefusalError(line, f"{cause}. Make it smaller.")

    def _mapping(self, inner: list[Part], line: int) -> Part:
        own: dict[str | int, Part] = {}
        merged: dict[str | int, Part] = {}
        for key, part in zip(inner[::2], inner[1::2], strict=True):
            sources = list(part.parts.values()) if isinstance(part.value, list) else [part]
            if not isinstance(key.value, str):
                self.mistakes.append(Mistake(key.line, "a key is not a word. Write it as `key: value`."))
            elif key.value == "<<" and all(isinstance(each.value, dict) for each in sources):
                for source in sources:
                    merged = source.parts | merged
            elif key.value in own:
                cause = f"{key.value[:60]!r} is given twice, first on line {own[key.value].line}"
                self.mistakes.append(Mistake(key.line, f"{cause}. Remove or rename one."))
            else:
                own[key.value] = Part(part.value, key.line, part.parts)
        parts = merged | own
        return Part({name: part.value for name, part in parts.items()}, line, parts)
