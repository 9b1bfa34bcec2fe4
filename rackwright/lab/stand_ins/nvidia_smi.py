#!/usr/bin/python3
"""Stand-in for nvidia-smi: CSV queries, and setting limits and persistence. It asks the simulated NVML."""

import argparse
import ctypes
import sys
from collections.abc import Callable

NVML = ctypes.CDLL("libnvidia-ml.so.1")
NVML.nvmlErrorString.restype = ctypes.c_char_p
NOT_SUPPORTED = 3
PCI_BUS_ID_OFFSET = 36  # of busId in nvmlPciInfo_t

Gpu = ctypes.c_void_p


class NvmlError(Exception):
    pass


class ProcessInfo(ctypes.Structure):
    _fields_ = (("pid", ctypes.c_uint), ("used_bytes", ctypes.c_ulonglong), ("instances", ctypes.c_uint * 2))


def call(function: str, *arguments: object) -> None:
    if code := getattr(NVML, f"nvml{function}")(*arguments):
        raise NvmlError("N/A" if code == NOT_SUPPORTED else NVML.nvmlErrorString(code).decode())


def number(function: str, *arguments: object) -> int:
    value = ctypes.c_uint()
    call(function, *arguments, ctypes.byref(value))
    return value.value


def text(function: str, *arguments: object, offset: int = 0) -> str:
    buffer = ctypes.create_string_buffer(128)
    call(function, *arguments, buffer, len(buffer))
    return buffer.raw[offset:].split(b"\0")[0].decode()


def handle(index: int) -> Gpu:
    gpu = Gpu()
    call("DeviceGetHandleByIndex_v2", index, ctypes.byref(gpu))
    return gpu


def process_ids(gpu: Gpu) -> list[int]:
    processes = (ProcessInfo * 64)()
    count = ctypes.c_uint(len(processes))
    call("DeviceGetComputeRunningProcesses_v3", gpu, ctypes.byref(count), processes)
    return [process.pid for process in processes[: count.value]]


def lowest_limit_milliwatts(gpu: Gpu) -> int:
    lowest = ctypes.c_uint()
    number("DeviceGetPowerManagementLimitConstraints", gpu, ctypes.byref(lowest))
    return lowest.value


FIELDS: dict[str, Callable[[Gpu], str]] = {
    "index": lambda gpu: str(number("DeviceGetIndex", gpu)),
    "name": lambda gpu: text("DeviceGetName", gpu),
    "uuid": lambda gpu: text("DeviceGetUUID", gpu),
    "pci.bus_id": lambda gpu: text("DeviceGetPciInfo_v3", gpu, offset=PCI_BUS_ID_OFFSET),
    "driver_version": lambda _: text("SystemGetDriverVersion"),
    "persistence_mode": lambda gpu: "Enabled" if number("DeviceGetPersistenceMode", gpu) else "Disabled",
    "power.draw": lambda gpu: f"{number('DeviceGetPowerUsage', gpu) / 1000:.2f} W",
    "power.limit": lambda gpu: f"{number('DeviceGetPowerManagementLimit', gpu) / 1000:.2f} W",
    "power.min_limit": lambda gpu: f"{lowest_limit_milliwatts(gpu) / 1000:.2f} W",
}


def field(name: str, gpu: Gpu, units: bool) -> str:
    try:
        value = FIELDS[name](gpu)
    except NvmlError as error:
        return f"[{error}]"
    return value if units else value.removesuffix(" W")


def serve(gpu: Gpu, options: argparse.Namespace) -> None:
    if options.power_limit is not None:
        call("DeviceSetPowerManagementLimit", gpu, int(options.power_limit * 1000))
    elif options.persistence_mode is not None:
        call("DeviceSetPersistenceMode", gpu, options.persistence_mode)
    elif options.query_compute_apps:
        for process_id in process_ids(gpu):
            print(process_id)
    else:
        units = "nounits" not in options.format
        print(", ".join(field(name, gpu, units) for name in options.query_gpu.split(",")))


def main() -> int:
    parser = argparse.ArgumentParser(prog="nvidia-smi", allow_abbrev=False)
    parser.add_argument("--query-gpu", default=",".join(FIELDS))
    parser.add_argument("--query-compute-apps", choices=["pid"])
    parser.add_argument("--format", default="csv,noheader")
    parser.add_argument("-i", "--id", type=int)
    parser.add_argument("-pl", "--power-limit", type=float)
    parser.add_argument("-pm", "--persistence-mode", type=int, choices=[0, 1])
    options = parser.parse_args()
    if unknown := set(options.query_gpu.split(",")) - set(FIELDS):
        parser.error(f'Field "{unknown.pop()}" is not a valid field to query.')
    if code := NVML.nvmlInit_v2():
        print(f"Failed to initialize NVML: {NVML.nvmlErrorString(code).decode()}")
        return int(code)
    exit_code = 0
    for index in range(number("DeviceGetCount_v2")) if options.id is None else [options.id]:
        try:
            serve(handle(index), options)
        except NvmlError as error:
            print(f"Unable to use GPU{index}: {error}")
            exit_code = 15
    return exit_code


if __name__ == "__main__":
    sys.exit(main())
