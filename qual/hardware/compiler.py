"""Compile kernels.cu with NVRTC, which needs neither a GPU nor a CUDA toolkit."""

import functools
from importlib import resources
from typing import Any

from cuda.bindings import nvrtc

from qual.hardware.errors import GPU_EXTRA_CURE, SetUpError


def _call(function: Any, *arguments: object) -> Any:
    try:
        status, *values = function(*arguments)
    except RuntimeError as error:  # the bindings load the library at their first call
        raise SetUpError("the NVRTC library cannot be loaded", GPU_EXTRA_CURE) from error
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise SetUpError(f"NVRTC failed with {status.name}", GPU_EXTRA_CURE)
    return values[0] if len(values) == 1 else values


def version() -> str:
    major, minor = _call(nvrtc.nvrtcVersion)
    return f"{major}.{minor}"


def supported_architectures() -> list[int]:
    return list(_call(nvrtc.nvrtcGetSupportedArchs))


@functools.cache
def compile_kernels(architecture: int) -> bytes:
    """A cubin for sm_<architecture>. Never PTX, which a driver older than NVRTC refuses."""
    supported = supported_architectures()
    if architecture not in supported:
        raise SetUpError(
            f"NVRTC {version()} cannot compile for this card's sm_{architecture}",
            f"Qualification needs a card from sm_{min(supported)} to sm_{max(supported)}.",
        )
    source = resources.files("qual.hardware").joinpath("kernels.cu").read_bytes()
    # NVRTC's cache lives in the driver and in the home folder; a compile this small needs neither.
    options = [f"--gpu-architecture=sm_{architecture}".encode(), b"--no-cache"]
    program = _call(nvrtc.nvrtcCreateProgram, source, b"kernels.cu", 0, [], [])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = _read(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
            text = log.rstrip(b"\0\n").decode(errors="replace")
            raise SetUpError(f"NVRTC {version()} cannot compile the kernels: {text}", GPU_EXTRA_CURE)
        return _read(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _read(program: object, get_size: Any, get: Any) -> bytes:
    buffer = b" " * _call(get_size, program)  # the bindings fill a bytes object in place
    _call(get, program, buffer)
    return bytes(buffer)
