"""Reads the keys and values at the start of a GGUF file, and nothing after them."""

import struct
from typing import Any

from .source import Readable

MAX_HEADER_BYTES = 128 << 20  # the largest vocabularies take about 15 MB
MAX_ARRAY_ITEMS = 1024  # enough for a figure for each layer
MAX_TEXT_BYTES = 1024

_NUMBER_FORMATS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_MAX_KEYS = 10_000


class GgufError(ValueError):
    """Its text completes a sentence that starts with the file's name."""


class _Reader:
    def __init__(self, stream: Readable) -> None:
        self._stream, self._left_bytes = stream, MAX_HEADER_BYTES

    def require_room(self, size_bytes: int) -> None:
        if size_bytes > self._left_bytes:
            raise GgufError(f"is damaged: its header claims more than {MAX_HEADER_BYTES >> 20} MiB")

    def take(self, size_bytes: int) -> bytes:
        self.require_room(size_bytes)
        self._left_bytes -= size_bytes
        content = self._stream.read(size_bytes)
        if len(content) < size_bytes:
            raise GgufError("ends in the middle of its header")
        return content

    def integer(self, size_bytes: int) -> int:
        return int.from_bytes(self.take(size_bytes), "little")

    def text(self) -> bytes:
        return self.take(self.integer(8))

    def number_bytes(self, kind: int, count: int) -> bytes:
        if kind not in _NUMBER_FORMATS:
            raise GgufError(f"is damaged: its header has a value of type {kind}")
        return self.take(count * struct.calcsize(f"<{_NUMBER_FORMATS[kind]}"))

    def numbers(self, kind: int, count: int) -> list[Any]:
        content = self.number_bytes(kind, count)
        return list(struct.unpack(f"<{count}{_NUMBER_FORMATS[kind]}", content))


def _entry(reader: _Reader) -> dict[str, Any]:
    key, kind = reader.text()[:MAX_TEXT_BYTES].decode(errors="replace"), reader.integer(4)
    if kind == _STRING:
        text = reader.text()
        return {key: text.decode(errors="replace")} if len(text) <= MAX_TEXT_BYTES else {}
    if kind != _ARRAY:
        return {key: reader.numbers(kind, 1)[0]}
    kind, count = reader.integer(4), reader.integer(8)
    if kind == _STRING:
        reader.require_room(8 * count)  # for their lengths alone
        for _ in range(count):
            reader.text()
    elif count > MAX_ARRAY_ITEMS:
        reader.number_bytes(kind, count)
    else:
        return {key: reader.numbers(kind, count)}
    return {f"{key}.length": count}


def read_header(stream: Readable) -> dict[str, Any]:
    """Long texts are left out. Of a long array, or one of texts, only `KEY.length` is kept."""
    start = stream.read(4)
    if start == b"vers":
        raise GgufError("is only a pointer that git left in place of the file (`git lfs pull` fetches it)")
    if start != b"GGUF":
        raise GgufError("is not a GGUF file")
    reader = _Reader(stream)
    if (version := reader.integer(4)) not in (2, 3):
        raise GgufError(f"is of GGUF version {version}, and only 2 and 3 are known")
    _tensor_count, key_count = reader.integer(8), reader.integer(8)
    if key_count > _MAX_KEYS:
        raise GgufError(f"is damaged: its header claims {key_count} keys")
    return {key: value for _ in range(key_count) for key, value in _entry(reader).items()}
