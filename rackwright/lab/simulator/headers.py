"""NVIDIA's headers: from the `lab` extra where it is installed, and otherwise fetched once."""

import platform
import shutil
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path

from qual.progress import progress
from rackwright.cache import cache_folder
from rackwright.provision.runtime import Target, download, pinned_versions

HEADER_BY_WHEEL = {
    "nvidia-nvml-dev": "nvml.h",
    "nvidia-cuda-runtime": "cuda.h",
    "nvidia-cublas": "cublas_v2.h",
    "nvidia-cuda-crt": "crt/host_defines.h",
    "nvidia-cuda-cccl": "nv/target",
}


def include_folders() -> list[str]:
    folders = []
    for wheel, header in HEADER_BY_WHEEL.items():
        paths = [path for path in _installed(wheel) or _fetched(wheel) if path.endswith(f"/{header}")]
        folders += [min(paths, key=len).removesuffix(f"/{header}")] if paths else []
    return list(dict.fromkeys(folders))


def _installed(wheel: str) -> list[str]:
    try:
        return [str(file.locate()) for file in metadata.files(wheel) or []]
    except metadata.PackageNotFoundError:
        return []


def _fetched(wheel: str) -> list[str]:
    pin = f"{wheel}=={pinned_versions()[wheel]}"
    folder = cache_folder() / "headers" / pin
    if not folder.is_dir():
        with progress(f"Fetching NVIDIA's headers from {pin}"):
            (file,) = download([pin], Target("3.12", platform.machine(), gpu=False)).values()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, zipfile.ZipFile(file) as archive:
            archive.extractall(
                Path(scratch, pin), [name for name in archive.namelist() if "/include/" in name]
            )
            Path(scratch, pin).rename(folder)
        shutil.rmtree(file.parent)  # cuBLAS's wheel is 400 MB
    return [str(path) for path in folder.rglob("*")]
