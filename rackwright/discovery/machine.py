"""A node's hardware: qual's description of it, and what a profile or an install needs beyond that."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from qual.checks.host import describe_host
from qual.hardware import smbios
from qual.hardware.system_files import entries, read_line, read_lines, read_number
from qual.measurements.host import Disk, Host, PciGpu
from qual.profile import PcieLink

_GENERATION_BY_GIGATRANSFERS = {"2.5": 1, "5": 2, "8": 3, "16": 4, "32": 5, "64": 6}
_WIDTHS = (1, 2, 4, 8, 12, 16, 32)  # a card that is off the bus reads 63 or 255
# From SMBIOS's record of a power supply.
_SUPPLY_TYPE, _SUPPLY_WATTS_AT, _SUPPLY_FLAGS_AT, _SUPPLY_IS_PRESENT = 39, 0x0C, 0x0E, 0b10
_PLAUSIBLE_SUPPLY_WATTS = range(100, 20_000)  # 0x8000 says unknown, and many boards write 0
_MOST_STACKED_DEVICES = 8


@dataclass(frozen=True)
class Card:
    bus_id: str
    pci_id: str
    best_link: PcieLink | None  # that card and slot allow. The present generation is 1 on an idle card
    width_now: int | None


@dataclass(frozen=True)
class FixedDisk:
    name: str
    gb: int
    model: str | None
    serial: str | None  # udev's ID_SERIAL where it has one, else the disk's own
    holds_root: bool


@dataclass(frozen=True)
class Machine:
    host: Host
    cards: list[Card]  # in bus order, without those that are set aside for virtual machines
    lowest_limit_watts: int | None  # that every card takes
    supplies_watts: list[int]  # empty where the firmware does not tell
    disks: list[FixedDisk]


def read_machine(root: Path, lowest_limits: str) -> Machine:
    host, under_root = describe_host(root), _disks_under_root(root)
    lowest_watts = re.findall(r"^\s*(\d{1,5}(?:\.\d+)?)\s*$", lowest_limits, re.MULTILINE)
    return Machine(
        host=host,
        cards=[_card(root, gpu) for gpu in host.gpus if gpu.driver != "vfio-pci"],
        lowest_limit_watts=max((math.ceil(float(each)) for each in lowest_watts), default=None),
        supplies_watts=_supplies_watts(root),
        disks=[_disk(root, disk, disk.name in under_root) for disk in host.disks or []],
    )


def _card(root: Path, gpu: PciGpu) -> Card:
    device = (root / "sys/bus/pci/devices" / gpu.bus_id).resolve()
    ends = _best_link(device), _best_link(device.parent)
    best = None
    if ends[0] and ends[1]:
        best = PcieLink(
            generation=min(ends[0].generation, ends[1].generation), width=min(ends[0].width, ends[1].width)
        )
    width_now = read_number(device / "current_link_width")
    return Card(gpu.bus_id, gpu.pci_id, best, width_now if width_now in _WIDTHS else None)


def _best_link(device: Path) -> PcieLink | None:
    gigatransfers = (read_line(device / "max_link_speed") or "").partition(" ")[0].removesuffix(".0")
    generation, width = (
        _GENERATION_BY_GIGATRANSFERS.get(gigatransfers),
        read_number(device / "max_link_width"),
    )
    return PcieLink(generation=generation, width=width) if generation and width and width in _WIDTHS else None


def _supplies_watts(root: Path) -> list[int]:
    present = [
        each.number(_SUPPLY_WATTS_AT, 2) or 0
        for each in smbios.read_structures(root)
        if each.type == _SUPPLY_TYPE and (each.number(_SUPPLY_FLAGS_AT, 2) or 0) & _SUPPLY_IS_PRESENT
    ]
    return present if all(watts in _PLAUSIBLE_SUPPLY_WATTS for watts in present) else []


def _disk(root: Path, disk: Disk, holds_root: bool) -> FixedDisk:
    block = root / "sys/block" / disk.name
    numbers = re.fullmatch(r"\d+:\d+", read_line(block / "dev") or "")
    udev = read_lines(root / f"run/udev/data/b{numbers[0]}") if numbers else []
    serials = [line.removeprefix("E:ID_SERIAL=") for line in udev if line.startswith("E:ID_SERIAL=")]
    serial = next(iter(serials), disk.serial or read_line(block / "serial"))
    return FixedDisk(disk.name, max(1, round(disk.size_bytes / 1e9)), disk.model, serial, holds_root)


def _disks_under_root(root: Path) -> set[str]:
    """Through partitions, LVM, encryption and RAID."""
    blocks = entries(root / "sys/block") or []
    below: dict[str, list[str]] = {}
    for block in blocks:
        below[f"mapper/{read_line(block / 'dm/name')}"] = [block.name]
        below[block.name] = [each.name for each in entries(block / "slaves") or []] or [block.name]
        below |= {each.parent.name: [block.name] for each in block.glob("*/partition")}
    mounts = [line.split(" ") for line in read_lines(root / "proc/mounts")]
    names = {fields[0].removeprefix("/dev/") for fields in mounts if fields[1:2] == ["/"]}
    for _ in range(_MOST_STACKED_DEVICES):
        names = {lower for name in names for lower in below.get(name, [])}
    return names
