"""The two archives that a node runs Rackwright from: these sources, and wheels for its Python.

Each is named by a hash of what goes into it, so a change of sources ships no wheels again.
"""

import fcntl
import hashlib
import io
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import qual
import rackwright
from qual.errors import InputError, UnavailableError
from rackwright.cache import cache_folder
from rackwright.collection import collection_root

INSTALL_ROOT = "/opt/rackwright"

# Named one by one: pip would resolve dependencies for this machine's Python, not for the node's.
BASE_LIBRARIES = (
    *(
        "aiohappyeyeballs",
        "aiohttp",
        "aiosignal",
        "attrs",
        "frozenlist",
        "idna",
        "multidict",
        "propcache",
        "yarl",
    ),
    *("annotated-types", "pydantic", "pydantic-core", "typing-extensions", "typing-inspection"),
    *("annotated-doc", "markdown-it-py", "mdurl", "pygments", "rich", "shellingham", "typer"),
    *("cffi", "cryptography", "jinja2", "markupsafe", "nvidia-ml-py", "pycparser", "pyyaml"),
    *("numpy", "prometheus-client", "tzdata", "websockets"),
)
GPU_LIBRARIES = (
    *("cuda-bindings", "cuda-core", "cuda-pathfinder", "nvidia-cublas", "nvidia-cuda-nvrtc"),
    "nvmath-python",
)
NCCL_LIBRARY = "nvidia-nccl-cu13"
COMMANDS = {
    "qual": "qual",
    "rackwright-agent": "rackwright.agent",
    "rackwright-controller": "rackwright.power.controller",
    "rackwright-gateway": "rackwright.serving.gateway",
    "rackwright-serving": "rackwright.serving.replicas",
    "rackwright-slurm": "rackwright.slurm",
}

# Not on the path.
_ROLES_PROGRAMS = {
    "backup": "rackwright.backup",
    "identify": "rackwright.provision.identify",
    "ship": "rackwright.shipping.node",
}
_INSTALLER = "pip"  # nodes run it from its wheel
_NEWEST_GLIBC_MINOR = 39  # Ubuntu 24.04


@dataclass(frozen=True)
class Target:
    python: str
    architecture: str
    gpu: bool
    nccl: bool = False


def requirements(target: Target, wheel_folder: Path | None = None) -> list[str]:
    """The wheels that must be fetched, as NAME==VERSION."""
    pins, own = pinned_versions(), _wheels_in(wheel_folder)
    return [f"{name}=={pins[name]}" for name in _library_names(target) if name not in own]


def libraries_archive(
    target: Target, wheel_folder: Path | None = None, bundled: Mapping[str, Path] | None = None
) -> Path:
    """A wheel in `wheel_folder` is shipped in place of the one that pip would fetch for its project.

    `bundled` has a wheel for each requirement. The name is the same without it, so a change of source
    ships and restarts nothing.
    """
    own = [wheel for name, wheel in _wheels_in(wheel_folder).items() if name in _library_names(target)]
    due = requirements(target, wheel_folder)
    own_stamps = [(wheel.name, wheel.stat().st_size, wheel.stat().st_mtime_ns) for wheel in own]

    def fill(archive: tarfile.TarFile) -> None:
        fetched = download(due, target).values() if bundled is None else [bundled[each] for each in due]
        for wheel in [*fetched, *own]:
            archive.add(wheel, wheel.name)

    return _cached_archive("libraries", repr((target, due, own_stamps)).encode(), fill)


def _library_names(target: Target) -> tuple[str, ...]:
    names = (_INSTALLER, *BASE_LIBRARIES, *(GPU_LIBRARIES if target.gpu else ()))
    return (*names, NCCL_LIBRARY) if target.nccl else names


def release_archive(libraries_hash: str) -> Path:
    files = _sources() | {
        f"bin/{name}": _launcher(module, libraries_hash)
        for name, module in (COMMANDS | _ROLES_PROGRAMS).items()
    }

    def fill(archive: tarfile.TarFile) -> None:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755 if name.startswith("bin/") else 0o644
            archive.addfile(entry, io.BytesIO(content))

    return _cached_archive("releases", repr(sorted(files.items())).encode(), fill)


def _sources() -> dict[str, bytes]:
    folders = [Path(package.__file__ or "").parent for package in (qual, rackwright)]
    files = {path.relative_to(folder.parent): path for folder in folders for path in folder.rglob("*")}
    return {
        str(name): path.read_bytes()
        for name, path in files.items()
        if path.is_file() and not any(part in ("__pycache__", "lab") or part[0] == "." for part in name.parts)
    }


def _launcher(module: str, libraries_hash: str) -> bytes:
    # With the link resolved, a running program stays on its release when the link is switched.
    return (
        "#!/bin/sh\n"
        'launcher=$(readlink -f "$0")\n'
        'export PYTHONPATH="${launcher%/bin/*}" PYTHONSAFEPATH=1\n'
        f'exec {INSTALL_ROOT}/libraries/{libraries_hash}/bin/python -m {module} "$@"\n'
    ).encode()


def pinned_versions() -> dict[str, str]:
    pins = re.findall(r"^([\w.-]+)==(\S+)", (collection_root() / "constraints.txt").read_text(), re.MULTILINE)
    return {_project(name): version for name, version in pins}


def _project(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _wheels_in(folder: Path | None) -> dict[str, Path]:
    if folder is None:
        return {}
    if not folder.is_dir():
        raise InputError(f"node_runtime_wheel_folder: {folder} is not a folder. Correct it, or leave it out.")
    return {_project(wheel.name.partition("-")[0]): wheel.resolve() for wheel in sorted(folder.glob("*.whl"))}


def download(pins: list[str], target: Target) -> Mapping[str, Path]:
    """By project."""
    if not pins:
        return {}
    pins_hash = hashlib.sha256(repr((target, pins)).encode()).hexdigest()[:16]
    folder = cache_folder() / "wheels" / pins_hash
    if folder.is_dir():
        return _wheels_in(folder)
    # pip takes each glibc version literally, and adds no older ones.
    systems = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(_NEWEST_GLIBC_MINOR, 16, -1))]
    partial = folder.with_suffix(".partial")
    command = [
        *(sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"),
        *(f"--dest={partial}", "--implementation=cp", f"--python-version={target.python}"),
        *(f"--platform={system}_{target.architecture}" for system in systems),
    ]
    result = subprocess.run([*command, *pins], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode:
        reason = result.stderr.strip().rpartition("\n")[2]
        raise UnavailableError(
            f"pip could not fetch the wheels for Python {target.python} on {target.architecture}: {reason} "
            "Give this machine access to a package index, or see docs/reference/offline.md."
        )
    return _wheels_in(partial.rename(folder))


def _cached_archive(kind: str, recipe: bytes, fill: Callable[[tarfile.TarFile], None]) -> Path:
    path = cache_folder() / kind / f"{hashlib.sha256(recipe).hexdigest()[:16]}.tar"
    path.parent.mkdir(parents=True, exist_ok=True)
    # Ansible asks for all nodes at once, each in a process of its own.
    with (path.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                with tarfile.open(Path(scratch, path.name), "w") as archive:
                    fill(archive)
                Path(scratch, path.name).rename(path)
    return path
