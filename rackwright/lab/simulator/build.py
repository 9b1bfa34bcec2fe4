"""Compiles the simulated driver against NVIDIA's headers, once for each version of its sources."""

import fcntl
import hashlib
import platform
import shutil
import subprocess
import tempfile
from importlib import resources
from pathlib import Path

from qual.errors import InputError
from qual.progress import progress
from rackwright.cache import cache_folder
from rackwright.lab.simulator import kernels, layout
from rackwright.lab.simulator.headers import include_folders
from rackwright.lab.simulator.state import padded_version

DEFAULT_DRIVER_VERSION = "590.48.01"
SLOW_DRIVER_VERSION = "595.00.02"  # made up: see driver_speed() in node.c
VERSION_MARK = b"rackwright driver version: "

FLAGS = [
    *("-std=gnu11", "-O2", "-fPIC", "-fno-strict-aliasing", "-D_GNU_SOURCE"),
    *("-Wall", "-Wextra", "-Werror=implicit-function-declaration", "-Werror=incompatible-pointer-types"),
    f'-DDRIVER_VERSION="{DEFAULT_DRIVER_VERSION}"',
    f'-DSLOW_DRIVER_VERSION="{SLOW_DRIVER_VERSION}"',
    f'-DVERSION_MARK="{VERSION_MARK.decode()}"',
]
# gcc calls a function before each load and store. launch.c supplies those, so no runtime is linked.
CHECK_EVERY_ACCESS = [
    "-fsanitize=kernel-address",
    "--param=asan-instrumentation-with-call-threshold=0",
    "--param=asan-stack=0",
    "--param=asan-globals=0",
]
_NODE = ["node.c", "physics.c", "kernel_reports.c"]
_CUDA = ["device.c", "context.c", "memory.c", "copy.c", "stream.c", "module.c", "launch.c", "entry_points.c"]
_WORK = ["all_reduce.c", "gemm.c", "multiply.c", "inference.c", "cpu_kernels.o"]
LIBRARIES = {
    "libnvidia-ml.so.1": [*_NODE, "nvml_device.c", "nvml_readings.c", "nvml_errors.c"],
    "libcuda.so.1": [*_NODE, *_CUDA, "cells.c", *_WORK],
    "libcublasLt.so.13": ["cublas_lt.c"],
    "libcublas.so.13": ["cublas.c", "libcuda.so.1"],
    "libnccl.so.2": ["nccl.c", "libcuda.so.1"],
}


class BuildError(InputError):
    """This machine cannot compile the simulator."""


def build_libraries() -> Path:
    """The folder that holds the libraries, compiled now unless they are cached."""
    sources = _sources()
    recipe = repr((sorted(sources.items()), FLAGS, CHECK_EVERY_ACCESS, LIBRARIES, platform.machine()))
    cache = cache_folder() / "simulator"
    folder = cache.resolve() / hashlib.sha256(recipe.encode()).hexdigest()[:16]
    if folder.is_dir():
        return folder
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.is_dir():
                _build(sources, folder)
    except OSError as error:
        raise BuildError(
            f"{cache}: cannot build the simulated driver there: {error.strerror}. "
            "Set XDG_CACHE_HOME to a folder that you can write to."
        ) from None
    return folder


def with_driver_version(library: Path, version: str) -> bytes:
    """A copy of libnvidia-ml or libcuda that belongs to another release of the driver."""
    built_in = VERSION_MARK + padded_version(DEFAULT_DRIVER_VERSION)
    content = library.read_bytes()
    if content.count(built_in) != 1:
        raise ValueError(f"{library} is not a simulated driver library as built")
    return content.replace(built_in, VERSION_MARK + padded_version(version))


def _sources() -> dict[str, str]:
    written = Path(__file__).with_name("driver").glob("*.[ch]")
    kernel_source = (resources.files("qual") / "hardware" / "kernels.cu").read_text(encoding="utf-8")
    return {
        **{path.name: path.read_text(encoding="utf-8") for path in written},
        "layout.h": layout.c_header(),
        "cpu_kernels.c": kernels.for_cpu(kernel_source),
    }


def _build(sources: dict[str, str], folder: Path) -> None:
    compiler = _compiler()
    with (
        progress("Compiling the simulated driver"),
        tempfile.TemporaryDirectory(dir=folder.parent) as scratch,
    ):
        work = Path(scratch)
        for name, text in sources.items():
            (work / name).write_text(text, encoding="utf-8")
        _run([*compiler, *CHECK_EVERY_ACCESS, "-c", "cpu_kernels.c"], work)
        for library, inputs in LIBRARIES.items():
            linking = f"-Wl,-soname,{library},-Bsymbolic,--no-undefined"
            _run([*compiler, "-shared", linking, "-o", library, *inputs, "-lm", "-pthread"], work)
        (work / "built").mkdir()
        for library in LIBRARIES:
            (work / library).rename(work / "built" / library)
        (work / "built").rename(folder)


def _compiler() -> list[str]:
    if not shutil.which("gcc"):
        raise BuildError(
            "The simulated driver is compiled on first use, and needs gcc. Run: apt-get install gcc libc6-dev"
        )
    return ["gcc", *FLAGS, *(f"-isystem{folder}" for folder in include_folders())]


def _run(command: list[str], folder: Path) -> None:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode:
        raise BuildError(
            "gcc could not compile the simulated driver. It needs libc6-dev and the CUDA 13.0 headers.\n"
            + result.stderr.strip()
        )
