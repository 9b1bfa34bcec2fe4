"""What the hub, a folder and the NAS have in common."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol, Self

_MAX_JSON_BYTES = 64 << 20
_MAX_QUOTED_CHARACTERS = 200


class SourceError(Exception):
    """Its text is cause and cure. The caller adds which source it is about."""


class UnreachableError(SourceError):
    """The same request may succeed later."""


@dataclass(frozen=True)
class Wanted:
    """The part of a model's entry that decides which files it needs."""

    source: str
    engine: str = "vllm"
    revision: str = "main"
    file: str | None = None
    projector: str | None = None  # llama.cpp's second file, for images
    load_format: str | None = None  # vLLM's choice among the forms of weights

    @classmethod
    def of(cls, model: Mapping[str, Any]) -> Self:
        given = {key: model[key] for key in ("source", "engine", "revision", "file") if model.get(key)}
        words = [part for word in model.get("arguments") or () for part in word.split("=", 1)]
        options = dict(pairwise(words))
        projector = options.get("--mmproj", options.get("-mm"))
        return cls(
            **given,
            projector=projector and projector.removeprefix("/model/").removeprefix("./"),
            load_format=options.get("--load-format", options.get("--load_format")),
        )

    @property
    def is_on_hub(self) -> bool:
        return not self.source.startswith("/") and ":" not in self.source


@dataclass(frozen=True)
class File:
    name: str  # its path inside the source
    size_bytes: int
    checksum: str | None = None  # "sha256:HEX", or "git:HEX" for the hash of a git blob
    modified_ns: int | None = None


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Source(Protocol):
    version: str | None  # the hub's commit

    def files(self) -> dict[str, File]: ...

    def open(self, file: File, offset: int = 0) -> AbstractContextManager[Readable]:
        """The stream may end before the file does. Open it again from there."""


def read_json(source: Source, file: File) -> dict[str, Any]:
    if file.size_bytes > _MAX_JSON_BYTES:
        raise SourceError(
            f"{file.name} is larger than {_MAX_JSON_BYTES >> 20} MiB. Check the model's source."
        )
    with source.open(file) as stream:
        content = stream.read(file.size_bytes)
    if len(content) < file.size_bytes:
        raise UnreachableError(f"{file.name} broke off while it was read. Run again.")
    if json.detect_encoding(content) != "utf-8":
        raise SourceError(
            f"{file.name} is UTF-16 or has a byte order mark, which vLLM cannot read. Save it as plain UTF-8."
        )
    try:
        value = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise SourceError(
            f"{file.name} is not valid JSON ({error}). Replace it with the model's own."
        ) from error
    if not isinstance(value, dict):
        raise SourceError(f"{file.name} holds no JSON object. Replace it with the model's own.")
    return value


def printable(text: object) -> str:
    """The start of text from outside, for a message. A bare node has no `qual.words`."""
    return "".join(each if each.isprintable() else "?" for each in str(text)[:_MAX_QUOTED_CHARACTERS])


def size_text(size_bytes: int) -> str:
    unit, scale = ("GB", 1e9) if size_bytes >= 1e9 else ("MB", 1e6) if size_bytes >= 1e6 else ("kB", 1e3)
    return f"{size_bytes / scale:,.1f} {unit}"
