"""The node's parts, with the numbers that tell them from others of their kind."""

import contextlib
import hashlib
import re
from pathlib import Path

from qual.checks.host import describe_host
from qual.errors import UnavailableError
from qual.hardware.nvml import Gpu, Nvml, NvmlError
from qual.hardware.system_files import as_text, read_bytes, read_line
from rackwright.shipping.node.machine import Machine
from rackwright.shipping.records import BOOT_UNIT, Nic, Survey

_SOAK_REPORT = "/var/lib/rackwright/soak/report.json"
_VPD_NAME, _VPD_READ_ONLY = 0x82, 0x90


def survey(machine: Machine, host_root: Path) -> Survey:
    host, report = describe_host(host_root), read_bytes(machine.path(_SOAK_REPORT))
    system = re.search(r'^PRETTY_NAME="?([^"\n]+)', machine.read("/etc/os-release"), re.MULTILINE)
    try:
        with Nvml() as nvml:
            gpu_serials = {gpu.uuid: _serial(gpu) for gpu in nvml.gpus()}
    except NvmlError as error:
        raise UnavailableError(str(error)) from None
    return Survey(
        host=host,
        gpu_serials=gpu_serials,
        nics=[read_nic(host_root, port.name) for port in host.ports or [] if not port.usb],
        system=system[1] if system else None,
        boot_unit_state=machine.ask("systemctl", "is-active", BOOT_UNIT)[1],
        report_sha256=None if report is None else hashlib.sha256(report).hexdigest(),
    )


def _serial(gpu: Gpu) -> str | None:
    with contextlib.suppress(NvmlError):
        serial = gpu.serial().strip()
        return serial if serial.strip("0") else None
    return None


def read_nic(host_root: Path, name: str) -> Nic:
    """A port of a bond shows the bond's address, and keeps its own elsewhere."""
    port = host_root / "sys/class/net" / name
    mac = read_line(port / "bonding_slave/perm_hwaddr") or read_line(port / "address")
    return Nic(name=name, mac=mac, serial=_vpd_serial(read_bytes(port / "device/vpd") or b""))


def _vpd_serial(data: bytes) -> str | None:
    """PCI's vital product data is tagged blocks. The read-only one has fields of name, length and text."""
    while data and data[0] in (_VPD_NAME, _VPD_READ_ONLY):
        end = 3 + int.from_bytes(data[1:3], "little")
        fields = data[3:end] if data[0] == _VPD_READ_ONLY else b""
        while len(fields) > 3:
            if fields[:2] == b"SN":
                return as_text(fields[3 : 3 + fields[2]])
            fields = fields[3 + fields[2] :]
        data = data[end:]
    return None
