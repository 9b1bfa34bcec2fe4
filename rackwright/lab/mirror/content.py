"""Assembling the mirror's folder, once for each version of what goes into it."""

import hashlib
import os
import platform
import tempfile
import zipfile
from pathlib import Path

from rackwright.lab import layout
from rackwright.lab.base_image import BaseImage
from rackwright.lab.commands import Progress, cached
from rackwright.lab.mirror import apt, hub, images, packages
from rackwright.lab.simulator.build import build_libraries
from rackwright.provision.runtime import NCCL_LIBRARY, pinned_versions

MODEL = hub.CHAT_MODEL


def mirror_content(base: BaseImage, progress: Progress) -> Path:
    def build(folder: Path) -> None:
        progress("Building stand-ins for NVIDIA's packages, Grafana, the engines and the DCGM exporter")
        (folder / "system").mkdir()
        for package in base.packages.iterdir():
            os.link(package, folder / "system" / package.name)
        # gpg's agent ends by itself once its folder is gone.
        with tempfile.TemporaryDirectory() as keyring:
            apt.create_signing_key(Path(keyring))
            for name, content in _repositories().items():
                apt.build_repository(folder / name, content, Path(keyring))
        images.build_registry(folder / "v2", base.root)
        hub.build_hub(folder / "hub")
        _build_wheel(folder / "wheels", "nvidia-cublas", "nvidia/cu13/lib", "libcublas*.so.13")
        _build_wheel(folder / "wheels", NCCL_LIBRARY, "nvidia/nccl/lib", "libnccl.so.2")

    return cached(layout.CACHE / f"mirror-{_fingerprint(base)}", build)


def _repositories() -> dict[str, list[apt.Package]]:
    """Beside each version that a node should get stands a newer one that must not get in."""
    drivers = (packages.DRIVER, packages.NEWER_DRIVER)
    made_up = (packages.BROKEN_DRIVER, packages.SLOW_DRIVER)
    return {
        "system": [
            *packages.boot_tools(),
            packages.dkms(),
            packages.smartmontools(),
            *packages.kernel(packages.SHIPPED_KERNEL, "", packages.HWE),
            *packages.kernel(packages.UPDATED_KERNEL, ""),
            *packages.kernel(packages.UNLISTED_KERNEL),
            *packages.kernel(packages.HWE_KERNEL, packages.HWE),
            *(package for driver in drivers for package in packages.ubuntu_driver(driver)),
            packages.ubuntu_transition(),
        ],
        "cuda": [
            *(package for driver in (*drivers, *made_up) for package in packages.nvidia_driver(driver)),
            *packages.cuda_toolkit(),
        ],
        "toolkit": [*packages.container_toolkit("1.20.0-1"), *packages.container_toolkit("1.21.0-1")],
        "grafana": packages.grafana(),
    }


def _build_wheel(folder: Path, project: str, place: str, libraries: str) -> None:
    """Simulated libraries, packaged like the real ones, which would not work on the simulated driver."""
    name, version = project.replace("-", "_"), f"{pinned_versions()[project]}+simulated"
    tag = f"py3-none-manylinux_2_28_{platform.machine()}"
    info = f"{name}-{version}.dist-info"
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as wheel:
        for library in sorted(build_libraries().glob(libraries)):
            wheel.write(library, f"{place}/{library.name}")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {project}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n")
        wheel.writestr(f"{info}/RECORD", "")


def _fingerprint(base: BaseImage) -> str:
    digest = hashlib.sha256(
        f"{base.folder.name} {build_libraries().name} {images.VLLM_IMAGE} {images.LLAMA_CPP_IMAGE}".encode()
    )
    for source in sorted([*Path(__file__).parent.iterdir(), *layout.STAND_INS.iterdir()]):
        if source.is_file():
            digest.update(source.read_bytes())
    return digest.hexdigest()[:12]
