"""What a bundle says of itself."""

import json
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from qual.errors import InputError, RackwrightError
from qual.user_files import read_limited

MANIFEST = "bundle.json"
CHECKSUMS = "SHA256SUMS"  # for `sha256sum --check`, where Rackwright is not installed yet
MAX_MANIFEST_BYTES = 16 << 20
UNFINISHED = "unfinished"
FOLDERS = ("packages", "indexes", "images", "wheels")
COPY_AGAIN = "Copy the bundle again, or mend it with `rackwright bundle DIR` on a machine with internet."

_LET_READ = "Let this user read the bundle."
# Names that FAT and exFAT keep as they are.
FileName = Annotated[str, Field(pattern=rf"^(({'|'.join(FOLDERS)})/)?[A-Za-z0-9][A-Za-z0-9_.+-]*$")]


class File(BaseModel, frozen=True):
    size_bytes: int
    sha256: str


class Image(BaseModel, frozen=True):
    """Each blob is a list of parts, since FAT holds no file of 4 GiB."""

    source_sha256: str  # of the registry's manifest, to see whether the tag has moved
    config: list[FileName]
    layers: list[list[FileName]]

    @property
    def parts(self) -> list[str]:
        return [part for blob in (self.config, *self.layers) for part in blob]


class Stock(BaseModel, frozen=True):
    """What there is for machines of one platform and architecture."""

    repositories: list[str]
    index: FileName
    packages: dict[str, FileName]  # by NAME=VERSION
    wheels: dict[str, FileName]  # by NAME==VERSION
    images: dict[str, Image]

    def file_names(self) -> Iterator[str]:
        yield from (self.index, *self.packages.values(), *self.wheels.values())
        for image in self.images.values():
            yield from image.parts


class Manifest(BaseModel, frozen=True):
    format: Literal[1] = 1
    release: str
    collected_on: date
    stocks: dict[str, Stock]  # by `kind_of`
    files: dict[FileName, File]

    @model_validator(mode="after")
    def _every_file_has_a_checksum(self) -> Self:
        if any(name not in self.files for stock in self.stocks.values() for name in stock.file_names()):
            raise ValueError("a file has no checksum")
        return self

    def text(self) -> str:
        return self.model_dump_json(indent=1) + "\n"

    def checksums(self, own_sha256: str) -> str:
        sums = {MANIFEST: own_sha256} | {name: file.sha256 for name, file in self.files.items()}
        return "".join(f"{sha256}  {name}\n" for name, sha256 in sums.items())


def kind_of(platform: str, architecture: str) -> str:
    return f"{platform} on {architecture}"


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        path.stat()
        raw = read_limited(path, MAX_MANIFEST_BYTES, if_unreadable=_LET_READ, if_larger=COPY_AGAIN)
        content = json.loads(raw)
        if isinstance(content, dict) and isinstance(content.get("format"), int) and content["format"] > 1:
            raise InputError(f"{path}: a later Rackwright wrote it. Use that one, or collect with this one.")
        return Manifest.model_validate(content)
    except (FileNotFoundError, NotADirectoryError):
        raise _absence(folder) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. {_LET_READ}") from None
    except (ValueError, RecursionError):
        raise RackwrightError(f"{path} is damaged. {COPY_AGAIN}") from None


def _absence(folder: Path) -> RackwrightError:
    if (folder / UNFINISHED).is_dir():
        return RackwrightError(
            f"{folder}: its collection did not finish. Run `rackwright bundle` on it again, which resumes."
        )
    if any((folder / name).is_dir() for name in FOLDERS):
        return RackwrightError(f"{folder / MANIFEST} is missing. {COPY_AGAIN}")
    cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder on this machine"
    return InputError(f"{folder}: {cause}. Name the folder that `rackwright bundle` wrote.")
