"""Writing reports, and the folders that take them."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from qual.errors import InputError


def write_atomically(path: Path, content: bytes) -> None:
    """Synced too: a burn that trips the breaker must leave the report that says where it stopped."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def write_if_changed(path: Path, content: bytes) -> bool:
    with contextlib.suppress(OSError):
        if path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content:
            return False
    write_atomically(path, content)
    return True


@contextlib.contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Makes the folder."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        cause = f"the report cannot be written: {error.strerror}"
        raise InputError(f"{folder}: {cause}. Give --out a folder that you can write to.") from error


def prepare_folder(folder: Path) -> None:
    """Before a run, so that none is spent on a report that cannot be kept."""
    with writing_to(folder):
        tempfile.TemporaryFile(dir=folder).close()
