"""What the control host serves of a bundle, and what a machine must know to fetch its part."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rackwright.bundle.manifest import Manifest

_BATCH_BYTES = 1 << 30  # waits in the login's home, and is what an interruption costs


def served_sizes_bytes(manifest: Manifest) -> dict[str, int]:
    """Wheels go over SSH, as they do without a bundle."""
    served = ("indexes/", "packages/", "images/")
    return {name: file.size_bytes for name, file in manifest.files.items() if name.startswith(served)}


def batches(sizes_bytes: Mapping[str, int]) -> Iterator[list[str]]:
    batch: list[str] = []
    batch_bytes = 0
    for name, size_bytes in sizes_bytes.items():
        if batch and batch_bytes + size_bytes > _BATCH_BYTES:
            yield batch
            batch, batch_bytes = [], 0
        batch.append(name)
        batch_bytes += size_bytes
    if batch:
        yield batch


def described(manifest: Manifest, names: Iterable[str]) -> list[dict[str, Any]]:
    return [{"name": name, **manifest.files[name].model_dump()} for name in names]


def delivery(folder: Path, manifest: Manifest, kind: str, url: str) -> dict[str, Any]:
    """The arguments of the plugins bundle_source, image and runtime_archives."""
    stock = manifest.stocks[kind]
    return {
        "index": {"url": url, "file": described(manifest, [stock.index])[0]},
        "wheels": {requirement: str(folder / name) for requirement, name in stock.wheels.items()},
        "images": {
            name: {
                "url": url,
                "config": described(manifest, image.config),
                "layers": [described(manifest, layer) for layer in image.layers],
            }
            for name, image in stock.images.items()
        },
    }
