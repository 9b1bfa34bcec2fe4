"""One card through CUDA's driver API: a context, a stream, memory, events and our kernels."""

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import numpy as np
from cuda.bindings import driver
from numpy.typing import NDArray

from qual.hardware.compiler import compile_kernels
from qual.hardware.errors import CudaError, NoRoomError, SetUpError

WORD_BYTES = 8
_OLDEST_CUDA = 13_000
_THREADS_PER_BLOCK = 256
_BLOCKS_PER_MULTIPROCESSOR = 8

_UPGRADE = "Install driver 580 or later."
# Errors that come from the machine's set-up. Every other one counts against the card.
_CURES = {
    "CUDA_ERROR_OUT_OF_MEMORY": "Free its memory, or lower --gemm-size and --buffer-mib.",
    "CUDA_ERROR_NO_DEVICE": "Unset CUDA_VISIBLE_DEVICES; in a container, pass the GPUs in.",
    "CUDA_ERROR_STUB_LIBRARY": "Take the CUDA toolkit's stubs folder off the library path.",
    "CUDA_ERROR_DEVICE_UNAVAILABLE": "Stop the card's other users, and check its compute mode.",
    "CUDA_ERROR_SYSTEM_NOT_READY": "Start nvidia-fabricmanager.",
    "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH": "Reboot to load the installed driver.",
    "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE": "Take the cuda-compat libraries off the library path.",
    "CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER": _UPGRADE,
    "CUDA_ERROR_NO_BINARY_FOR_GPU": _UPGRADE,
    "CUDA_ERROR_INVALID_IMAGE": _UPGRADE,
}


def _call(function: Any, *arguments: object) -> Any:
    status, *values = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        cause = f"{function.__name__} failed with {status.name}"
        if status.name not in _CURES:
            raise CudaError(cause)
        kind = NoRoomError if status.name == "CUDA_ERROR_OUT_OF_MEMORY" else SetUpError
        raise kind(cause, _CURES[status.name])
    return values[0] if values else None


def _start_driver() -> None:
    try:
        version = _call(driver.cuDriverGetVersion)
    except RuntimeError as error:  # the bindings load the library at their first call
        raise SetUpError("the driver's libcuda.so.1 cannot be loaded", _UPGRADE) from error
    if version < _OLDEST_CUDA:
        supported = f"{version // 1000}.{version % 1000 // 10}"
        raise SetUpError(f"the driver supports CUDA {supported}, and 13.0 is needed", _UPGRADE)
    try:
        _call(driver.cuInit, 0)
    except CudaError as error:  # it concerns the whole machine, so no one card is to blame
        cure = "Check that nvidia_uvm is loaded, and look for NVRM lines in the kernel log."
        raise SetUpError(str(error), cure) from error


def visible_devices() -> dict[str, Any]:
    """CUDA's devices by NVML's spelling of their UUID. The two libraries number them differently."""
    _start_driver()
    devices = {}
    for ordinal in range(_call(driver.cuDeviceGetCount)):
        try:
            device = _call(driver.cuDeviceGet, ordinal)
            devices[f"GPU-{UUID(bytes=bytes(_call(driver.cuDeviceGetUuid, device).bytes))}"] = device
        except CudaError:
            continue  # a lost card must not hide the others
    return devices


@dataclass(frozen=True)
class Buffer:
    """Memory on a card."""

    address: int
    size_bytes: int

    @property
    def words(self) -> int:
        return self.size_bytes // WORD_BYTES

    def part(self, index: int, of: int) -> "Buffer":
        size_bytes = self.size_bytes // of
        return Buffer(self.address + index * size_bytes, size_bytes)


class Device:
    """All work goes to one stream, in order, and nothing waits unless its name says so.

    Nothing is freed after an error: a call on a broken card may hang, and the process's end frees all.
    """

    def __init__(self, uuid: str) -> None:
        devices = visible_devices()
        if uuid not in devices:
            hidden = "CUDA_VISIBLE_DEVICES" in os.environ
            cure = "Turn MIG off" + (", and check that CUDA_VISIBLE_DEVICES lists it." if hidden else ".")
            raise SetUpError("CUDA does not show this card", cure)
        self._device = devices[uuid]
        self._context = _call(driver.cuDevicePrimaryCtxRetain, self._device)
        self.make_current()
        self._stream = _call(driver.cuStreamCreate, driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
        self._multiprocessors = self._attribute("MULTIPROCESSOR_COUNT")
        major, minor = (self._attribute(f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
        self._module = _call(driver.cuModuleLoadData, compile_kernels(10 * major + minor))
        self._kernels: dict[str, object] = {}

    def _attribute(self, name: str) -> int:
        attribute = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(_call(driver.cuDeviceGetAttribute, attribute, self._device))

    @property
    def ordinal(self) -> int:
        """CUDA's number for the card, in this process."""
        return int(self._device)

    @property
    def stream_handle(self) -> int:
        return int(self._stream)

    def make_current(self) -> None:
        """Needed only when one thread turns from another card to this one."""
        _call(driver.cuCtxSetCurrent, self._context)

    def close(self) -> None:
        self.make_current()
        self.wait()
        _call(driver.cuModuleUnload, self._module)
        _call(driver.cuStreamDestroy, self._stream)
        _call(driver.cuCtxSetCurrent, driver.CUcontext(0))
        _call(driver.cuDevicePrimaryCtxRelease, self._device)

    def wait(self) -> None:
        _call(driver.cuStreamSynchronize, self._stream)

    @contextmanager
    def buffer(self, size_bytes: int) -> Iterator[Buffer]:
        self.make_current()
        address = int(_call(driver.cuMemAlloc, size_bytes))
        yield Buffer(address, size_bytes)
        self.make_current()
        self.wait()
        _call(driver.cuMemFree, address)

    @contextmanager
    def pinned_words(self, size_bytes: int) -> Iterator[NDArray[np.uint64]]:
        """Page-locked host memory, which alone copies at the link's full rate."""
        address = int(_call(driver.cuMemHostAlloc, size_bytes, 0))
        yield np.frombuffer(memoryview((ctypes.c_char * size_bytes).from_address(address)), dtype=np.uint64)
        self.wait()
        _call(driver.cuMemFreeHost, address)

    def free_bytes(self) -> int:
        self.make_current()
        return int(_call(driver.cuMemGetInfo))

    def clear(self, buffer: Buffer) -> None:
        _call(driver.cuMemsetD8Async, buffer.address, 0, buffer.size_bytes, self._stream)

    def copy(self, source: Buffer, destination: Buffer) -> None:
        _call(driver.cuMemcpyDtoDAsync, destination.address, source.address, source.size_bytes, self._stream)

    def copy_from_host(self, source: NDArray[Any], destination: Buffer) -> None:
        _call(driver.cuMemcpyHtoDAsync, destination.address, source.ctypes.data, source.nbytes, self._stream)

    def copy_to_host(self, source: Buffer, destination: NDArray[Any]) -> None:
        address = destination.ctypes.data
        _call(driver.cuMemcpyDtoHAsync, address, source.address, destination.nbytes, self._stream)

    def copy_to_peer(self, source: Buffer, peer: "Device", destination: Buffer) -> None:
        """Without peer access the driver stages this through the host."""
        ends = (destination.address, peer._context, source.address, self._context)
        _call(driver.cuMemcpyPeerAsync, *ends, source.size_bytes, self._stream)

    def enable_peer_access(self, peer: "Device") -> bool:
        """False where the pair has none, as GeForce cards with the stock driver."""
        if not _call(driver.cuDeviceCanAccessPeer, self._device, peer._device):
            return False
        self.make_current()
        (status,) = driver.cuCtxEnablePeerAccess(peer._context, 0)
        return status.name in ("CUDA_SUCCESS", "CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED")

    def wait_and_read(self, buffer: Buffer) -> NDArray[np.uint64]:
        words = np.empty(buffer.words, dtype=np.uint64)
        self.copy_to_host(buffer, words)
        self.wait()
        return words

    def launch(self, kernel: str, words: int, *arguments: Buffer | int) -> None:
        """Run an entry of kernels.cu, all of whose parameters are 64 bits wide, over `words` words."""
        if kernel not in self._kernels:
            self._kernels[kernel] = _call(driver.cuModuleGetFunction, self._module, kernel.encode())
        values = np.array([a.address if isinstance(a, Buffer) else a for a in arguments], dtype=np.uint64)
        pointers = values.ctypes.data + WORD_BYTES * np.arange(len(values), dtype=np.uint64)
        blocks = min(-(-words // _THREADS_PER_BLOCK), self._multiprocessors * _BLOCKS_PER_MULTIPROCESSOR)
        shape = (blocks, 1, 1, _THREADS_PER_BLOCK, 1, 1)
        _call(driver.cuLaunchKernel, self._kernels[kernel], *shape, 0, self._stream, pointers.ctypes.data, 0)

    def timed(self, enqueue: Callable[[], None]) -> Callable[[], float]:
        """Queue work between two events. The result, called once, waits and gives the card's seconds."""
        # A blocking event sleeps where the default spins, which leaves the CPU to its own load.
        start, stop = (
            _call(driver.cuEventCreate, driver.CUevent_flags.CU_EVENT_BLOCKING_SYNC) for _ in range(2)
        )
        _call(driver.cuEventRecord, start, self._stream)
        enqueue()
        _call(driver.cuEventRecord, stop, self._stream)

        def wait_for_seconds() -> float:
            _call(driver.cuEventSynchronize, stop)
            milliseconds = _call(driver.cuEventElapsedTime, start, stop)
            _call(driver.cuEventDestroy, start)
            _call(driver.cuEventDestroy, stop)
            return float(milliseconds) / 1000

        return wait_for_seconds
