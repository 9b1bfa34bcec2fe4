"""The .deb files of both sides of a change, kept on the node so that neither way needs a network."""

import hashlib
from collections.abc import Collection, Mapping
from pathlib import Path

from ..files import write_atomically
from ..packages.database import names_text
from ..packages.errors import PackageError

Version = tuple[str, str]  # a package's name, and its version


def versions_of(wanted: Mapping[str, str | None]) -> list[Version]:
    return [(name, version) for name, version in wanted.items() if version]


def versions_text(versions: Collection[Version]) -> str:
    return names_text(map("=".join, versions))


class Store:
    """A file's name ends in its SHA-256, so no index can fall out of step with the folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find(self, version: Version) -> Path | None:
        files = (each for each in self.folder.glob("*.deb") if _stem_of(each) == _stem(version))
        return next((each for each in files if each.stem.endswith(_sha256(each))), None)

    def missing(self, versions: Collection[Version]) -> list[Version]:
        return [each for each in versions if not self.find(each)]

    def files(self, versions: Collection[Version]) -> list[Path]:
        found = {each: self.find(each) for each in versions}
        if lost := [each for each, file in found.items() if not file]:
            raise PackageError(
                f"{versions_text(lost)} is missing from {self.folder}, or damaged. "
                "Copy it from the same folder of another node, and run again."
            )
        return [file for file in found.values() if file]

    def add(self, version: Version, file: Path) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self.folder / f"{_stem(version)}_{_sha256(file)}.deb", file.read_bytes())

    def keep_only(self, versions: Collection[Version]) -> None:
        stems = set(map(_stem, versions))
        for file in list(self.folder.glob("*")):
            if _stem_of(file) not in stems:
                file.unlink()


def _stem(version: Version) -> str:
    """Apt would read what follows a colon as an architecture."""
    return "_".join(version).replace(":", "@")


def _stem_of(file: Path) -> str:
    return file.stem.rpartition("_")[0]


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
