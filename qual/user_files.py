"""Read a file that a user brings, up to a stated size."""

import json
import os
from pathlib import Path

from qual.errors import InputError
from qual.words import binary_size


def read_limited(path: Path, most_bytes: int, *, if_unreadable: str, if_larger: str) -> bytes:
    """Both cures are whole sentences. A pipe works too."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            fits = size <= most_bytes
            content = (
                file.read(size + 1) if fits else b""
            )  # a buffer of `most_bytes` costs more than the read
            if len(content) > size:  # a pipe, or a file that grows
                content += file.read(most_bytes + 1 - len(content))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. {if_unreadable}") from None
    if not fits or len(content) > most_bytes:
        raise InputError(f"{path}: it is larger than {binary_size(most_bytes)}. {if_larger}")
    return content


def decode(content: bytes, place: object, *, errors: str = "strict") -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    try:
        return content.decode(json.detect_encoding(content), errors)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{place}:{line}: it is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
