"""Writing a bundle. The manifest comes last, so a folder that has one holds all that it names."""

import contextlib
import fcntl
import hashlib
import io
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from qual.errors import InputError, RackwrightError
from rackwright.bundle.manifest import CHECKSUMS, FOLDERS, MANIFEST, UNFINISHED, File, Manifest, read_manifest
from rackwright.bundle.verify import fault_of, measure

PART_BYTES = 1 << 30
_CHUNK_BYTES = 1 << 20


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.files: dict[str, File] = {}
        self.earlier: Manifest | None = None
        with contextlib.suppress(RackwrightError):
            self.earlier = read_manifest(path)

    def workshop(self, name: str) -> Path:
        """Downloads wait here for the next try, if this one is interrupted."""
        folder = self.path / UNFINISHED / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def keep(self, name: str, expected: File) -> bool:
        """Whether the file is there already, and sound. If so, it belongs to the bundle."""
        if name not in self.files and not fault_of(self.path / name, expected):
            self.files[name] = expected
        return name in self.files

    def move_in(self, name: str, source: Path) -> None:
        with source.open("rb") as stream:
            os.fsync(stream.fileno())
        self.files[name] = measure(source.replace(self.path / name))

    def write(self, name: str, content: bytes) -> None:
        self.move_in(name, self._draft(io.BytesIO(content)))

    def copy_in(self, name: str, source: Path) -> None:
        if not self.keep(name, measure(source)):
            with source.open("rb") as stream:
                self.move_in(name, self._draft(stream))

    def copy_in_parts(self, stem: str, source: Path) -> list[str]:
        count = max(1, -(-source.stat().st_size // PART_BYTES))
        names = [f"{stem}.{number:03}" for number in range(count)]
        if not all(name in self.files for name in names):  # images share layers
            with source.open("rb") as stream:
                for name in names:
                    self.move_in(name, self._draft(stream, PART_BYTES))
        return names

    def finish(self, manifest: Manifest) -> None:
        content = manifest.text().encode()
        self.write(CHECKSUMS, manifest.checksums(hashlib.sha256(content).hexdigest()).encode())
        self.write(MANIFEST, content)
        for path in [path for name in FOLDERS for path in (self.path / name).iterdir()]:
            if path.is_file() and str(path.relative_to(self.path)) not in manifest.files:
                path.unlink()
        shutil.rmtree(self.path / UNFINISHED)

    def _draft(self, source: BinaryIO, most_bytes: int = 1 << 62) -> Path:
        path = self.path / UNFINISHED / "draft"
        with path.open("wb") as draft:
            while chunk := source.read(min(_CHUNK_BYTES, most_bytes - draft.tell())):
                draft.write(chunk)
        return path


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Folder]:
    try:
        path.mkdir(parents=True, exist_ok=True)
        _refuse_other_content(path, (each.name for each in path.iterdir()))
        with contextlib.ExitStack() as stack:
            descriptor = os.open(path, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for name in (UNFINISHED, *FOLDERS):
                (path / name).mkdir(exist_ok=True)
            yield Folder(path)
    except BlockingIOError:
        raise InputError(f"{path}: another collection is writing to it. Wait for that to end.") from None
    except OSError as error:
        raise InputError(
            f"{error.filename or path}: {error.strerror}. "
            "Name a folder that you can write to, with room for twice the images. What was fetched is kept."
        ) from None


def _refuse_other_content(path: Path, names: Iterable[str]) -> None:
    """Finishing deletes what the bundle no longer needs, which must never be someone's own files."""
    visible = {name for name in names if not name.startswith(".")} - {"lost+found"}
    if visible and not (visible >= set(FOLDERS) and visible & {MANIFEST, CHECKSUMS, UNFINISHED}):
        raise InputError(f"{path}: it holds other files. Name a new folder, or an earlier bundle.")
