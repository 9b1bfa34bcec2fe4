"""Collecting container images with skopeo, which needs neither Docker nor root."""

import hashlib
import json
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from qual.errors import InputError, UnavailableError
from rackwright.bundle.folder import Folder
from rackwright.bundle.manifest import Image
from rackwright.bundle.tools import Progress, ToolError, run
from rackwright.bundle.verify import measure


def refuse_digests(images: Iterable[str]) -> None:
    for image in images:
        if "@" in image:
            raise InputError(
                f"{image}: Docker knows an image by its digest only after a pull from its registry. "
                "Name it by a tag in the inventory; the bundle's checksums pin its content."
            )


def collect_image(
    folder: Folder, image: str, architecture: str, insecure_registries: Collection[str], progress: Progress
) -> Image:
    skopeo = ("skopeo", "--override-os=linux", f"--override-arch={architecture}")
    checks_tls = str(image.partition("/")[0] not in insecure_registries).lower()
    try:
        source = run(*skopeo, "inspect", "--raw", f"--tls-verify={checks_tls}", f"docker://{image}")
        source_sha256 = hashlib.sha256(f"{architecture} {source}".encode()).hexdigest()
        if kept := _kept(folder, image, source_sha256):
            return kept
        progress(f"Fetching {image}")
        # The layers that an interrupted copy left in this layout are not fetched again.
        layout = folder.workshop("images")
        copy = ("copy", "--quiet", "--retry-times=2", f"--src-tls-verify={checks_tls}")
        run(*skopeo, *copy, f"docker://{image}", f"oci:.:{source_sha256}", cwd=layout)
        manifest = json.loads(run(*skopeo, "inspect", "--raw", f"oci:.:{source_sha256}", cwd=layout))
    except ToolError as error:
        raise UnavailableError(
            f"{image} could not be fetched: {error}. Check its name and this machine's network; a private "
            "registry needs `skopeo login`. Then run the command again, which resumes."
        ) from None
    config = _blob(layout, manifest["config"])
    if (found := json.loads(config.read_bytes()).get("architecture")) != architecture:
        raise InputError(f"{image} is built for {found}, not {architecture}. Name another in the inventory.")
    blobs = [config, *(_blob(layout, layer) for layer in manifest["layers"])]
    parts = [folder.copy_in_parts(f"images/{blob.name[:32]}", blob) for blob in blobs]
    return Image(source_sha256=source_sha256, config=parts[0], layers=parts[1:])


def _kept(folder: Folder, name: str, source_sha256: str) -> Image | None:
    if not folder.earlier:
        return None
    for stock in folder.earlier.stocks.values():
        image = stock.images.get(name)
        if image and image.source_sha256 == source_sha256:
            sound = all(folder.keep(part, folder.earlier.files[part]) for part in image.parts)
            return image if sound else None
    return None


def _blob(layout: Path, descriptor: dict[str, Any]) -> Path:
    """Skopeo takes a layer that is already there on trust, even one that a power cut has cut short."""
    path = layout / "blobs" / str(descriptor["digest"]).replace(":", "/")
    if measure(path).sha256 != path.name:
        path.unlink()
        raise UnavailableError(f"{path} was damaged. Run the command again, which fetches it anew.")
    return path
