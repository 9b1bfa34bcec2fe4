"""NCCL over several cards from one thread. It can be imported without the CUDA libraries."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from qual.hardware.errors import CudaError, SetUpError, install_cure
from qual.words import printable

if TYPE_CHECKING:
    from qual.hardware.cuda import Buffer, Device

_LIBRARY = "libnccl.so.2"
_INSTALL_CURE = f"{install_cure('NCCL', 'nccl')} NVIDIA's package libnccl2 will do too."

# From nccl.h. Its enums are ints, and a communicator and a stream are pointers.
_UINT64, _SUM = 5, 0
_SYSTEM_ERROR, _INVALID_ARGUMENT, _INVALID_USAGE = 2, 4, 5
_INT, _POINTER, _TEXT = ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p
_SIGNATURES: dict[str, tuple[type, list[type]]] = {
    "ncclGetVersion": (_INT, [ctypes.POINTER(_INT)]),
    "ncclGetErrorString": (_TEXT, [_INT]),
    "ncclGetLastError": (_TEXT, [_POINTER]),
    "ncclCommInitAll": (_INT, [ctypes.POINTER(_POINTER), _INT, ctypes.POINTER(_INT)]),
    "ncclGroupStart": (_INT, []),
    "ncclAllReduce": (_INT, [_POINTER, _POINTER, ctypes.c_size_t, _INT, _INT, _POINTER, _POINTER]),
    "ncclGroupEnd": (_INT, []),
    "ncclCommGetAsyncError": (_INT, [_POINTER, ctypes.POINTER(_INT)]),
    "ncclCommDestroy": (_INT, [_POINTER]),
}

_SHARED_MEMORY_CURE = "Make room in /dev/shm. Start a container with --shm-size=1g --ulimit memlock=-1."
_BUILD_CURE = f"Use an NCCL that was built for this card and driver. {_INSTALL_CURE}"
_SET_UP_CURE = (
    "Check the NCCL_ variables in force. A container needs /sys, and --shm-size=1g --ulimit memlock=-1. "
    "For NCCL's own account, run again with NCCL_DEBUG=INFO NCCL_DEBUG_FILE=nccl.log."
)
# Failures that come from the machine's set-up, by words of NCCL's last warning: its codes are too coarse.
_CURES = {
    "shared memory": _SHARED_MEMORY_CURE,
    "/dev/shm": _SHARED_MEMORY_CURE,
    "out of memory": "Free the cards' memory, or lower --buffer-mib.",
    "driver version is insufficient": _BUILD_CURE,
    "no kernel image": _BUILD_CURE,
    "invalid device function": _BUILD_CURE,
    "unsupported toolchain": _BUILD_CURE,
    "system not yet initialized": "Start nvidia-fabricmanager.",
    "nvmlDeviceGetHandleByIndex": "NCCL opens every card, used or not. Repair the one that does not answer.",
}

# Listed one by one: other NCCL_ variables hold addresses and paths, and a plugin's may hold anything.
_PATH_VARIABLES = (
    "NCCL_ALGO",
    "NCCL_BUFFSIZE",
    "NCCL_CUMEM_ENABLE",
    "NCCL_CUMEM_HOST_ENABLE",
    "NCCL_IB_DISABLE",
    "NCCL_IGNORE_DISABLED_P2P",
    "NCCL_MAX_NCHANNELS",
    "NCCL_MIN_NCHANNELS",
    "NCCL_NET",
    "NCCL_NVB_DISABLE",
    "NCCL_NVLS_ENABLE",
    "NCCL_P2P_DIRECT_DISABLE",
    "NCCL_P2P_DISABLE",
    "NCCL_P2P_LEVEL",
    "NCCL_P2P_READ_ENABLE",
    "NCCL_P2P_USE_CUDA_MEMCPY",
    "NCCL_PROTO",
    "NCCL_SHM_DISABLE",
    "NCCL_SHM_USE_CUDA_MEMCPY",
)
_LONGEST_VALUE = 100
_LONGEST_FILE = 1 << 16


def path_variables(
    environment: Mapping[str, str] = os.environ, system_file: Path = Path("/etc/nccl.conf")
) -> dict[str, str]:
    """The settings in force that change NCCL's path. Variables beat the user's file, which beats /etc's."""
    users_file = Path(environment.get("NCCL_CONF_FILE") or os.path.expanduser("~/.nccl.conf"))  # noqa: PTH111
    settings: dict[str, str] = {}
    for file in (users_file, system_file):
        with contextlib.suppress(OSError):
            if file.is_file():
                # As strict as NCCL, which trims nothing and takes the first line that names a variable.
                with file.open("rb") as stream:
                    lines = stream.read(_LONGEST_FILE).decode(errors="replace").split("\n")
                for name, equals, value in (line.partition("=") for line in lines):
                    if equals:
                        settings.setdefault(name, value)
    settings |= environment
    return {
        name: printable(settings[name]).strip()[:_LONGEST_VALUE]
        for name in _PATH_VARIABLES
        if name in settings
    }


def _load() -> ctypes.CDLL:
    """The library search path comes first, so that the test uses the NCCL that the machine's work does."""
    in_wheels = [Path(folder, "nvidia/nccl/lib", _LIBRARY) for folder in sys.path]
    for place in [_LIBRARY, *(str(path) for path in in_wheels if path.is_file())]:
        try:
            library = ctypes.CDLL(place)
            for name, (result, arguments) in _SIGNATURES.items():
                function = getattr(library, name)
                function.restype, function.argtypes = result, arguments
        except OSError as error:
            reason = str(error)
        except AttributeError:
            reason = f"it lacks {name}, so it is too old"
        else:
            return library
    raise SetUpError(f"NCCL cannot be loaded ({reason})", _INSTALL_CURE)


def failure(function: str, status: int, meaning: str, last_warning: str) -> CudaError | SetUpError:
    """What a status other than success means: a fault of the node, or only of how it is set up."""
    cause = f"{function} failed with {meaning.partition(' (run with')[0]}"
    if warning := printable(last_warning).strip().rstrip("."):
        cause += f": {warning}"
    if cure := next((cure for words, cure in _CURES.items() if words in warning), None):
        return SetUpError(cause, cure)
    if status in (_SYSTEM_ERROR, _INVALID_ARGUMENT, _INVALID_USAGE):
        return SetUpError(cause, _SET_UP_CURE)
    return CudaError(cause)


class Nccl:
    """Any call may change the thread's CUDA context.

    Nothing is aborted after an error: that can hang too, which would hide the error.
    """

    def __init__(self) -> None:
        self._library = _load()
        self._ranks: list[tuple[int, Device]] = []

    def _check(self, function: str, status: int) -> None:
        if status:
            texts = (self._library.ncclGetErrorString(status), self._library.ncclGetLastError(None))
            raise failure(function, status, *((text or b"").decode(errors="replace") for text in texts))

    def _call(self, function: str, *arguments: object) -> None:
        self._check(function, getattr(self._library, function)(*arguments))

    def version(self) -> str:
        code = _INT()
        self._call("ncclGetVersion", ctypes.byref(code))
        return f"{code.value // 10_000}.{code.value // 100 % 100}.{code.value % 100}"

    def connect(self, devices: Sequence["Device"]) -> None:
        """Each card's rank is its place in `devices`."""
        # The ranks find each other through a socket. All are here, so it has no business on a network.
        os.environ["NCCL_SOCKET_IFNAME"] = "=lo"
        os.environ.pop("NCCL_COMM_ID", None)
        communicators = (_POINTER * len(devices))()
        ordinals = (_INT * len(devices))(*(device.ordinal for device in devices))
        self._call("ncclCommInitAll", communicators, len(devices), ordinals)
        self._ranks = list(zip(communicators, devices, strict=True))

    def all_reduce(self, sources: Sequence["Buffer"], sums: Sequence["Buffer"]) -> None:
        """Queue, on each card's stream, the sum of all ranks' 64-bit words. It wraps, so it is exact."""
        # Outside a group, the first rank's call could wait for ranks that this thread has yet to call.
        self._call("ncclGroupStart")
        for (communicator, device), source, total in zip(self._ranks, sources, sums, strict=True):
            ends = (source.address, total.address, source.words)
            self._call("ncclAllReduce", *ends, _UINT64, _SUM, communicator, device.stream_handle)
        self._call("ncclGroupEnd")

    def wait(self) -> None:
        for communicator, device in self._ranks:
            device.make_current()
            device.wait()
            status = _INT()
            self._call("ncclCommGetAsyncError", communicator, ctypes.byref(status))
            self._check("ncclAllReduce", status.value)

    def close(self) -> None:
        for communicator, _ in self._ranks:
            self._call("ncclCommDestroy", communicator)
        self._ranks = []
