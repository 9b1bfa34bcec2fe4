"""A model on its way into the store.

Each file is named by a hash of its description, so a later run resumes only the very same file.
It loses the suffix .part once it is verified and on the disk.
"""

import hashlib
import os
import shutil
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import astuple
from pathlib import Path
from typing import BinaryIO

from rackwright.files import write_atomically
from rackwright.serving.weights.source import File, Source, SourceError, UnreachableError, size_text
from rackwright.serving.weights.store import RECORD, Stored, key_of

_BLOCK_BYTES = 4 << 20
_FILES_AT_ONCE = 4
_TRIES_WITHOUT_PROGRESS = 3


def _is_intact(path: Path, file: File) -> bool:
    if path.stat().st_size != file.size_bytes:
        return False
    if not file.checksum:
        return True
    kind, _, expected = file.checksum.partition(":")
    start = hashlib.sha256() if kind == "sha256" else hashlib.sha1(b"blob %d\0" % file.size_bytes)
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: start).hexdigest() == expected


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Draft:
    def __init__(self, folder: Path, files: Sequence[File]) -> None:
        self._folder, self._files, self._stopped = folder, files, threading.Event()
        self._tree = folder / "tree"
        folder.mkdir(exist_ok=True)
        shutil.rmtree(self._tree, ignore_errors=True)
        # Without a checksum, nothing could vouch for what a power cut left of a part.
        useful = {*map(self._done, files), *(self._part(file) for file in files if file.checksum)}
        for path in set(folder.iterdir()) - useful:
            path.unlink()

    def _done(self, file: File) -> Path:
        return self._folder / key_of(*astuple(file))

    def _part(self, file: File) -> Path:
        return self._done(file).with_suffix(".part")

    def _missing(self) -> list[File]:
        return [file for file in self._files if not self._done(file).exists()]

    @property
    def missing_bytes(self) -> int:
        begun = [self._part(file) for file in self._missing() if self._part(file).exists()]
        return sum(file.size_bytes for file in self._missing()) - sum(part.stat().st_size for part in begun)

    def share_with(self, earlier: Iterable[Stored]) -> None:
        """A file that an earlier version has too is linked, and takes no more room."""
        for stored in earlier:
            for file in self._missing():
                if stored.has(file) and _is_intact(stored.folder / file.name, file):
                    self._done(file).hardlink_to(stored.folder / file.name)

    def fill(self, source: Source, say: Callable[[str], object]) -> None:
        with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
            copies = {pool.submit(self._copy, source, file): file for file in self._missing()}
            try:
                for copy in as_completed(copies):
                    copy.result()
                    say(f"{copies[copy].name}: {size_text(copies[copy].size_bytes)} copied")
            finally:
                self._stopped.set()

    def _copy(self, source: Source, file: File) -> None:
        part = self._part(file)
        was_begun = part.exists()
        with part.open("ab") as target:
            self._complete(source, file, target)
            os.fchmod(target.fileno(), 0o644)
            target.flush()
            os.fsync(target.fileno())
        if self._stopped.is_set():
            return
        if _is_intact(part, file):
            part.rename(self._done(file))
            return
        part.unlink()
        if not was_begun:
            raise UnreachableError(
                f"{file.name} arrived with another size or checksum than the source lists. "
                "Run again; if it repeats, suspect the mirror or proxy, then the node's memory and disk."
            )
        self._copy(source, file)

    def _complete(self, source: Source, file: File, target: BinaryIO) -> None:
        fruitless_tries = 0
        while (offset := target.tell()) < file.size_bytes and not self._stopped.is_set():
            failure: SourceError = UnreachableError(f"{file.name} ends early. Run again, which resumes it.")
            try:
                with source.open(file, offset) as stream:
                    while target.tell() <= file.size_bytes and not self._stopped.is_set():
                        if not target.write(stream.read(_BLOCK_BYTES)):
                            break
            except UnreachableError as error:
                failure = error
            fruitless_tries = 0 if target.tell() > offset else fruitless_tries + 1
            if fruitless_tries == _TRIES_WITHOUT_PROGRESS:
                raise failure

    def publish(self, folder: Path, record: bytes) -> None:
        """One rename makes it appear, after all of it is on the disk."""
        for file in self._files:
            (self._tree / file.name).parent.mkdir(parents=True, exist_ok=True)
            (self._tree / file.name).hardlink_to(self._done(file))
        write_atomically(self._tree / RECORD, record)
        for inner in self._tree.glob("**/"):
            inner.chmod(0o755)
            _sync(inner)
        self._tree.rename(folder)
        _sync(folder.parent)
        shutil.rmtree(self._folder)
