"""What was seen of the machine around the cards."""

import hashlib
import json
import math
from typing import Literal

from qual.measurements.base import Problem
from qual.record import Record

DiskKind = Literal["nvme", "sata", "virtual", "other"]  # `sata` takes in SAS disks and RAID volumes


class PciGpu(Record):
    """An NVIDIA GPU as the kernel lists it, whether or not the driver can reach it."""

    bus_id: str
    pci_id: str
    slot: str | None = None
    driver: str | None = None  # vfio-pci for a card that is set aside for a virtual machine


class Board(Record):
    """What a vendor asks for in a return request. Only root can read the serial numbers."""

    vendor: str | None = None
    name: str | None = None
    serial: str | None = None
    system_vendor: str | None = None
    system_name: str | None = None
    system_serial: str | None = None
    bios_version: str | None = None
    bios_date: str | None = None


class Cpu(Record):
    model: str | None = None
    cores: int  # online, over all sockets
    threads: int


class Dimm(Record):
    locator: str | None = None
    size_mib: int | None = None
    part_number: str | None = None
    serial: str | None = None


class Disk(Record):
    """A fixed, local disk."""

    name: str
    kind: DiskKind
    size_bytes: int
    model: str | None = None
    serial: str | None = None


class Port(Record):
    """A wired network port with a device behind it: no bridge, bond, VLAN or tunnel."""

    name: str
    up: bool
    speed_mbps: int | None = None
    pci_id: str | None = None
    usb: bool = False  # such as the link to the BMC, which comes and goes


class Host(Record):
    boot_id: str | None = None
    gpus: list[PciGpu] = []  # in bus order
    board: Board = Board()
    virtual_machine: bool = False
    cpu: Cpu | None = None
    memory_mib: int | None = None  # MemTotal: what firmware and kernel leave of the installed size
    dimms: list[Dimm] | None = None
    disks: list[Disk] | None = None
    ports: list[Port] | None = None

    @property
    def hardware_fingerprint(self) -> str:
        """Changes when a part does, and not with a reboot, a kernel, a cable or a device's name.

        Only root sees the DIMMs, so compare fingerprints that were taken with the same rights.
        """
        parts = [
            self.cpu and [self.cpu.model, self.cpu.cores],
            self.memory_mib and _memory_class_mib(self.memory_mib),
            sorted(f"{dimm.size_mib} {dimm.part_number} {dimm.serial}" for dimm in self.dimms or []),
            sorted(f"{disk.size_bytes} {disk.model} {disk.serial}" for disk in self.disks or []),
            sorted(port.pci_id or "" for port in self.ports or [] if not port.usb),
        ]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _memory_class_mib(memory_mib: int) -> int:
    """Up to the next of ..., 256, 320, 384, 448, 512, 640, ... GiB. MemTotal lies a little under one."""
    step = 1 << max(0, memory_mib.bit_length() - 3)
    return math.ceil(memory_mib / step) * step


class Smart(Record):
    """One disk's own account of its health. The counts are over its whole life."""

    disk: str
    model: str | None = None
    serial: str | None = None
    firmware: str | None = None
    passed: bool | None = None
    critical_warning: int | None = None  # NVMe's bit mask
    failing_attributes: list[str] = []
    failed_self_test: bool = False
    media_errors: int | None = None  # data that could not be recovered
    reallocated_sectors: int | None = None
    pending_sectors: int | None = None
    cable_errors: int | None = None
    life_used_percent: int | None = None
    temperature_celsius: int | None = None
    power_on_hours: int | None = None
    problem: Problem | None = None


class Transfer(Record):
    """One direction of one fio job."""

    moved_bytes: int
    mb_per_second: float
    iops: float


class DiskTest(Record):
    folder: str | None = None
    filesystem: str | None = None
    fio_version: str | None = None
    write: Transfer | None = None
    verified_bytes: int | None = None
    sequential_read: Transfer | None = None
    random_read: Transfer | None = None
    problem: Problem | None = None  # of kind `error` for damaged data or an I/O error


class Stream(Record):
    """One direction of iperf3, by the receiver's count."""

    gbps: float
    retransmits: int | None = None


class NetworkTest(Record):
    server: str | None = None
    interface: str | None = None
    link_mbps: int | None = None  # of the port under that interface
    sent: Stream | None = None
    received: Stream | None = None
    waited_seconds: float = 0  # for the server to be free
    problem: Problem | None = None
