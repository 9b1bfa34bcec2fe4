"""NVML in watts and bus order, with its error codes classified in one place.

The power agent uses this too, so it imports only pynvml and the standard library.
"""

import contextlib
import pwd
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, Self, TypeVar

import pynvml

T = TypeVar("T")


class ErrorKind(StrEnum):
    not_supported = "not_supported"
    no_permission = "no_permission"
    no_driver = "no_driver"
    mismatch = "mismatch"
    lost = "lost"
    other = "other"


_KINDS = {
    pynvml.NVML_ERROR_NOT_SUPPORTED: ErrorKind.not_supported,
    pynvml.NVML_ERROR_FUNCTION_NOT_FOUND: ErrorKind.not_supported,
    pynvml.NVML_ERROR_NO_PERMISSION: ErrorKind.no_permission,
    pynvml.NVML_ERROR_DRIVER_NOT_LOADED: ErrorKind.no_driver,
    pynvml.NVML_ERROR_LIBRARY_NOT_FOUND: ErrorKind.no_driver,
    pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH: ErrorKind.mismatch,
    pynvml.NVML_ERROR_GPU_IS_LOST: ErrorKind.lost,
    pynvml.NVML_ERROR_RESET_REQUIRED: ErrorKind.lost,
    pynvml.NVML_ERROR_GPU_NOT_FOUND: ErrorKind.lost,
}
_CAUSES_AND_CURES = {
    ErrorKind.not_supported: ("the card or its driver does not support it", "Check the driver's version."),
    ErrorKind.no_permission: ("permission was denied", "Run as root."),
    ErrorKind.no_driver: (
        "the NVIDIA driver is not installed or not loaded",
        "Install the driver and reboot; in a container, pass the GPUs in.",
    ),
    ErrorKind.mismatch: (
        "the driver's libraries and its loaded kernel module differ in version",
        "Reboot to load the installed driver.",
    ),
    ErrorKind.lost: (
        "the card has fallen off the bus or needs a reset",
        "Power the node off, reseat the card, its riser and its power cables, and start it again.",
    ),
    ErrorKind.other: ("the driver reported an error", "Look for NVRM lines in the kernel log."),
}


class NvmlError(Exception):
    """A failed NVML call. Its text is `cause`, then `cure`.

    `gone` is set only when the driver says that the card is off the bus. Any other `lost` card may still run.
    """

    def __init__(self, kind: ErrorKind, doing: str, detail: str = "", *, gone: bool = False) -> None:
        reason, self.cure = _CAUSES_AND_CURES[kind]
        self.kind = kind
        self.gone = gone
        self.cause = f"cannot {doing}: {reason}" + (f" ({detail})" if detail else "")
        super().__init__(f"{self.cause}. {self.cure}")


def _call(doing: str, function: Callable[..., Any], *arguments: object, **options: object) -> Any:
    try:
        return function(*arguments, **options)
    except pynvml.NVMLError as error:
        kind = _KINDS.get(error.value, ErrorKind.other)
        gone = error.value == pynvml.NVML_ERROR_GPU_IS_LOST
        raise NvmlError(kind, doing, f"NVML error {error.value}", gone=gone) from error
    except UnicodeDecodeError as error:  # some drivers return garbage for a string
        raise NvmlError(ErrorKind.other, doing, "its answer is not text") from error


def normalize_bus_id(bus_id: str) -> str:
    """NVML's `00000000:9B:00.0` as sysfs spells it: `0000:9b:00.0`."""
    domain, rest = bus_id.lower().split(":", 1)
    return f"{int(domain, 16):04x}:{rest}"


def in_bus_order(cards: list[T], bus_id: Callable[[T], str | None]) -> list[T]:
    """Sort by address. A card with none keeps NVML's index, which follows the bus in practice."""
    addressed = iter(sorted(filter(bus_id, cards), key=lambda card: str(bus_id(card)).zfill(16)))
    return [next(addressed) if bus_id(card) else card for card in cards]


@dataclass(frozen=True)
class GpuProcess:
    """A process on a card. Name and owner are None where /proc does not show it."""

    pid: int
    name: str | None
    owner: str | None
    used_bytes: int | None
    compute: bool

    def __str__(self) -> str:
        return f"{self.name or 'a process'} (pid {self.pid}, owner {self.owner or 'unknown'})"


def _describe_process(pid: int, used_bytes: int | None, *, compute: bool) -> GpuProcess:
    name = owner = None
    # The name only: a command line may hold secrets.
    with contextlib.suppress(OSError, KeyError):
        status = Path(f"/proc/{pid}/status").read_text(errors="replace")
        fields = dict(line.partition(":\t")[::2] for line in status.split("\n"))
        name, uid = fields["Name"], int(fields["Uid"].split()[0])
        owner = f"uid {uid}"
        owner = pwd.getpwuid(uid).pw_name
    return GpuProcess(pid, name, owner, used_bytes, compute)


class Gpu:
    """One card. Every method raises NvmlError."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle
        pci = _call("read a card's PCI address", pynvml.nvmlDeviceGetPciInfo, handle)
        self.bus_id: str = normalize_bus_id(pci.busId)
        self.pci_id = f"{pci.pciDeviceId & 0xFFFF:04x}:{pci.pciDeviceId >> 16:04x}"
        self.uuid: str = self._read("UUID", pynvml.nvmlDeviceGetUUID)
        try:
            self.name: str = self._read("name", pynvml.nvmlDeviceGetName)
        except NvmlError:
            self.name = f"PCI device {self.pci_id}"

    def has_handle(self, handle: Any) -> bool:
        return bytes(self._handle) == bytes(handle)

    def _read(self, what: str, function: Callable[..., Any], *arguments: object) -> Any:
        return _call(f"read the {what} of GPU {self.bus_id}", function, self._handle, *arguments)

    def power_limit_watts(self) -> float:
        """The limit that was asked for."""
        return float(self._read("power limit", pynvml.nvmlDeviceGetPowerManagementLimit)) / 1000

    def enforced_limit_watts(self) -> float:
        """The limit in force, which a BMC can hold below the one asked for."""
        return float(self._read("enforced power limit", pynvml.nvmlDeviceGetEnforcedPowerLimit)) / 1000

    def default_limit_watts(self) -> float:
        return float(self._read("default limit", pynvml.nvmlDeviceGetPowerManagementDefaultLimit)) / 1000

    def limit_range_watts(self) -> tuple[float, float]:
        lowest, highest = self._read("limit range", pynvml.nvmlDeviceGetPowerManagementLimitConstraints)
        return lowest / 1000, highest / 1000

    def set_power_limit(self, watts: float) -> None:
        """Needs root. Some cards accept a limit and ignore it, so read it back."""
        doing = f"set GPU {self.bus_id} to {watts:g} W"
        _call(doing, pynvml.nvmlDeviceSetPowerManagementLimit, self._handle, round(watts * 1000))

    def power_draw_watts(self) -> float:
        """Averaged over a second on most cards since Ampere."""
        return float(self._read("power draw", pynvml.nvmlDeviceGetPowerUsage)) / 1000

    def instant_draw_watts(self) -> float:
        """Not averaged, so that it follows a change of load or limit at once."""
        (field,) = self._read(
            "power draw", pynvml.nvmlDeviceGetFieldValues, [pynvml.NVML_FI_DEV_POWER_INSTANT]
        )
        if field.nvmlReturn != pynvml.NVML_SUCCESS:
            return self.power_draw_watts()
        return float(field.value.uiVal) / 1000

    def persistence_enabled(self) -> bool:
        return bool(self._read("persistence mode", pynvml.nvmlDeviceGetPersistenceMode))

    def processes(self) -> list[GpuProcess]:
        """Compute and graphics processes, each once."""
        compute = self._read("processes", pynvml.nvmlDeviceGetComputeRunningProcesses)
        graphics = self._read("processes", pynvml.nvmlDeviceGetGraphicsRunningProcesses)
        computing = {process.pid for process in compute}
        used_bytes = {process.pid: process.usedGpuMemory for process in [*graphics, *compute]}
        return [
            _describe_process(pid, used_bytes[pid], compute=pid in computing) for pid in sorted(used_bytes)
        ]

    def compute_pids(self) -> set[int]:
        return {each.pid for each in self._read("processes", pynvml.nvmlDeviceGetComputeRunningProcesses)}

    def utilization_percent(self) -> int:
        """The share of time in which a kernel ran, over the card's last sample of up to a second."""
        return int(self._read("utilization", pynvml.nvmlDeviceGetUtilizationRates).gpu)

    def vbios_version(self) -> str:
        return str(self._read("VBIOS version", pynvml.nvmlDeviceGetVbiosVersion))

    def serial(self) -> str:
        """As on the board's label. GeForce cards do not tell it."""
        return str(self._read("serial number", pynvml.nvmlDeviceGetSerial))

    def memory_bytes(self) -> tuple[int, int]:
        """Used and total. What the driver reserves for itself is not counted as used."""
        memory = self._read("memory use", pynvml.nvmlDeviceGetMemoryInfo, pynvml.nvmlMemory_v2)
        return memory.used, memory.total

    def temperature_celsius(self) -> int:
        sensor = pynvml.NVML_TEMPERATURE_GPU
        try:
            return int(self._read("temperature", pynvml.nvmlDeviceGetTemperatureV, sensor))
        except NvmlError as error:
            if error.kind is not ErrorKind.not_supported:
                raise
        return int(self._read("temperature", pynvml.nvmlDeviceGetTemperature, sensor))

    def slowdown_temperature_celsius(self) -> int:
        threshold = pynvml.NVML_TEMPERATURE_THRESHOLD_SLOWDOWN
        return int(self._read("slowdown temperature", pynvml.nvmlDeviceGetTemperatureThreshold, threshold))

    def sm_clock_mhz(self) -> int:
        return int(self._read("SM clock", pynvml.nvmlDeviceGetClockInfo, pynvml.NVML_CLOCK_SM))

    def lock_sm_clock(self, highest_mhz: int) -> None:
        """Needs root. The card still slows down when idle. NVML has no call that reads the lock back."""
        doing = f"hold the clock of GPU {self.bus_id} to {highest_mhz} MHz"
        _call(doing, pynvml.nvmlDeviceSetGpuLockedClocks, self._handle, 0, highest_mhz)

    def release_sm_clock(self) -> None:
        _call(f"release the clock of GPU {self.bus_id}", pynvml.nvmlDeviceResetGpuLockedClocks, self._handle)

    def fan_percent(self) -> int:
        return int(self._read("fan speed", pynvml.nvmlDeviceGetFanSpeed))

    def clock_event_reasons(self) -> int:
        """A mask of why the clocks are held down; several bits can be set at once."""
        return int(self._read("clock event reasons", pynvml.nvmlDeviceGetCurrentClocksEventReasons))

    def slowdown_nanoseconds(self) -> dict[int, int]:
        """Time slowed down so far, by reason bit, for the counters that the card has."""
        bits = {269: 0x20, 270: 0x40, 271: 0x80}  # software thermal, hardware thermal, power brake
        fields = self._read("slowdown counters", pynvml.nvmlDeviceGetFieldValues, list(bits))
        return {
            bits[field.fieldId]: field.value.ullVal
            for field in fields
            if field.nvmlReturn == pynvml.NVML_SUCCESS
        }

    def link(self) -> tuple[int, int]:
        """PCIe generation and width right now. An idle card drops to Gen1 by design."""
        generation = self._read("PCIe generation", pynvml.nvmlDeviceGetCurrPcieLinkGeneration)
        return generation, self._read("PCIe width", pynvml.nvmlDeviceGetCurrPcieLinkWidth)

    def max_link(self) -> tuple[int, int]:
        """The best PCIe generation and width, already reduced to what the slot allows."""
        generation = self._read("best PCIe generation", pynvml.nvmlDeviceGetMaxPcieLinkGeneration)
        return generation, self._read("best PCIe width", pynvml.nvmlDeviceGetMaxPcieLinkWidth)

    def pcie_replays(self) -> int:
        """Packets that the card had to send again. The counter has 32 bits."""
        return int(self._read("PCIe replay counter", pynvml.nvmlDeviceGetPcieReplayCounter))

    def ecc_enabled(self) -> bool:
        current, _after_reboot = self._read("ECC mode", pynvml.nvmlDeviceGetEccMode)
        return bool(current)

    def ecc_errors(self, *, corrected: bool, lifetime: bool) -> int:
        """Over the card's life, or since the driver was loaded."""
        kind = (
            pynvml.NVML_MEMORY_ERROR_TYPE_CORRECTED
            if corrected
            else pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED
        )
        span = pynvml.NVML_AGGREGATE_ECC if lifetime else pynvml.NVML_VOLATILE_ECC
        return int(self._read("ECC errors", pynvml.nvmlDeviceGetTotalEccErrors, kind, span))

    def remapped_rows(self) -> tuple[int, int, bool, bool]:
        """Rows for correctable and for uncorrectable errors; whether one is pending, and one ever failed."""
        correctable, uncorrectable, pending, failed = self._read(
            "remapped rows", pynvml.nvmlDeviceGetRemappedRows
        )
        return correctable, uncorrectable, bool(pending), bool(failed)

    def retired_pages(self) -> tuple[int, int]:
        """Pages retired for repeated single-bit errors, and for a double-bit error."""
        single_bit, double_bit = (
            len(self._read("retired pages", pynvml.nvmlDeviceGetRetiredPages, cause))
            for cause in (
                pynvml.NVML_PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS,
                pynvml.NVML_PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR,
            )
        )
        return single_bit, double_bit

    def retirement_pending(self) -> bool:
        return bool(self._read("pending page retirement", pynvml.nvmlDeviceGetRetiredPagesPendingStatus))


class Nvml:
    """An NVML session: `with Nvml() as nvml`. Entering raises NvmlError."""

    def __enter__(self) -> Self:
        _call("start NVML", pynvml.nvmlInit)
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(pynvml.NVMLError):
            pynvml.nvmlShutdown()

    def driver_version(self) -> str:
        return str(_call("read the driver's version", pynvml.nvmlSystemGetDriverVersion))

    def cuda_version(self) -> str:
        """The newest CUDA that the driver supports, such as `13.1`."""
        version = _call("read the driver's CUDA version", pynvml.nvmlSystemGetCudaDriverVersion)
        return f"{version // 1000}.{version % 1000 // 10}"

    def count(self) -> int:
        return int(_call("count the GPUs", pynvml.nvmlDeviceGetCount))

    def by_uuid(self, uuid: str) -> Gpu:
        return Gpu(_call(f"open {uuid}", pynvml.nvmlDeviceGetHandleByUUID, uuid))

    def by_index(self, index: int, known: Gpu | None = None) -> Gpu:
        """By NVML's own order, which can change between boots. Gives `known` if it is still that card."""
        try:
            handle = _call(f"open GPU {index}", pynvml.nvmlDeviceGetHandleByIndex, index)
            return known if known and known.has_handle(handle) else Gpu(handle)
        except NvmlError as error:
            # A card that has fallen off the bus can also give "unknown error" here.
            kind = ErrorKind.lost if error.kind is ErrorKind.other else error.kind
            raise NvmlError(kind, f"open GPU {index}", gone=error.gone) from error

    def slots(self) -> list[Gpu | NvmlError]:
        """Every card in bus order, with an error in the place of one that does not answer."""
        slots: list[Gpu | NvmlError] = []
        for index in range(self.count()):
            try:
                slots.append(self.by_index(index))
            except NvmlError as error:
                slots.append(error)
        return in_bus_order(slots, lambda slot: slot.bus_id if isinstance(slot, Gpu) else None)

    def gpus(self) -> list[Gpu]:
        """The cards that answer, in PCI bus order."""
        return [slot for slot in self.slots() if isinstance(slot, Gpu)]
