"""An image as the archive that `docker load` takes, made while it is downloaded."""

import json
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .download import chunks

Blob = Sequence[Mapping[str, Any]]  # its parts


def archive(url: str, image: str, config: Blob, layers: Sequence[Blob]) -> Iterator[bytes]:
    for name, parts in {_name(blob): blob for blob in (config, *layers)}.items():
        size_bytes = sum(part["size_bytes"] for part in parts)
        yield _header(name, size_bytes)
        for part in parts:
            yield from chunks(url, part)
        yield bytes(-size_bytes % tarfile.BLOCKSIZE)
    # Last, since Docker loads nothing without it: by now every checksum has matched.
    entry = {"Config": _name(config), "RepoTags": [tagged(image)], "Layers": list(map(_name, layers))}
    manifest = json.dumps([entry]).encode()
    yield _header("manifest.json", len(manifest)) + manifest
    yield bytes(-len(manifest) % tarfile.BLOCKSIZE + 2 * tarfile.BLOCKSIZE)


def tagged(image: str) -> str:
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"


def _name(blob: Blob) -> str:
    return str(blob[0]["name"]).rpartition("/")[2]


def _header(name: str, size_bytes: int) -> bytes:
    entry = tarfile.TarInfo(name)
    entry.size = size_bytes
    return entry.tobuf()
