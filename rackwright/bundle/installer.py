"""What installs Rackwright itself with no package index."""

import base64
import contextlib
import hashlib
import io
import os
import zipfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import qual
import rackwright
from rackwright.collection import collection_root
from rackwright.provision.runtime import Target, pinned_versions

SCRIPT = Path(__file__).with_name("install.sh")


def release() -> str:
    return metadata.version("rackwright")


def installer_requirements(target: Target) -> list[str]:
    """Pip would judge the markers by this machine's Python, not by the target's."""
    environment = {"extra": "", "python_version": target.python, "python_full_version": f"{target.python}.0"}
    names = ["rackwright"]
    for name in names:  # which grows meanwhile
        with contextlib.suppress(metadata.PackageNotFoundError):
            for need in map(Requirement, metadata.requires(name) or ()):
                applies = not need.marker or need.marker.evaluate(environment)
                if applies and canonicalize_name(need.name) not in names:
                    names.append(canonicalize_name(need.name))
    pins = pinned_versions()
    return [f"{name}=={pins.get(name) or metadata.version(name)}" for name in sorted(names[1:])]


def own_wheel() -> tuple[str, bytes]:
    """Its name and content. Packed from the running sources, since an installed copy cannot be built."""
    distribution, info = metadata.distribution("rackwright"), f"rackwright-{release()}.dist-info"
    folders = {package.__name__: Path(package.__file__ or "").parent for package in (qual, rackwright)}
    folders["ansible_collections/rackwright/fleet"] = collection_root()
    files = {f"{top}/{name}": data for top, path in folders.items() for name, data in _files(path).items()}
    for name in ("METADATA", "entry_points.txt"):
        files[f"{info}/{name}"] = (distribution.read_text(name) or "").encode()
    files[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as wheel:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)  # with no time, so that the same sources give the same wheel
            entry.external_attr = (0o100755 if data.startswith(b"#!") else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return f"rackwright-{release()}-py3-none-any.whl", buffer.getvalue()


def _files(folder: Path) -> dict[str, bytes]:
    # In a checkout, the collection's folders are links.
    paths = [Path(parent, name) for parent, _, names in os.walk(folder, followlinks=True) for name in names]
    return {
        str(name): (folder / name).read_bytes()
        for name in sorted(path.relative_to(folder) for path in paths)
        if not any(part == "__pycache__" or part.startswith(".") for part in name.parts)
    }


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
