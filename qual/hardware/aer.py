"""The kernel's counts of PCIe errors (Advanced Error Reporting), from sysfs."""

import contextlib
import re
from pathlib import Path

from qual.measurements.health import AER_SEVERITIES, AerCount, AerCounters

_ADDRESS = re.compile(r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
# Older kernels name some bits with several words.
_COUNT = re.compile(r"^(\S.*) (\d{1,20})$", re.MULTILINE)
_AER_SERVICE = "pcie002"


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="ascii", errors="replace")
    except OSError:
        return ""


def parse_count(text: str) -> AerCount | None:
    """An `aer_dev_*` file. Without its total it is no reading."""
    counts = {name.strip(): int(number) for name, number in _COUNT.findall(text)}
    total = next((name for name in counts if name.startswith("TOTAL_ERR_")), None)
    if total is None:
        return None
    return AerCount(total=counts.pop(total), by_error={name: n for name, n in counts.items() if n})


def _silencing_option(command_line: str) -> str | None:
    for word in command_line.split():
        name, _, values = word.partition("=")
        for value in values.split(","):
            if (name, value) in {("pci", "noaer"), ("pci", "nomsi"), ("pcie_ports", "compat")}:
                return f"the kernel was started with {name}={value}"
    return None


def _firmware_keeps_aer(root_port: Path) -> bool:
    """A root port has one folder for each service that the kernel runs on it."""
    with contextlib.suppress(OSError):
        services = [path.name for path in root_port.glob(f"{root_port.name}:pcie*")]
        return bool(services) and not any(name.endswith(_AER_SERVICE) for name in services)
    return False


def _path_to_root_port(root: Path, bus_id: str) -> list[Path]:
    """The device's folder, then those of the bridges above it."""
    link = root / "sys/bus/pci/devices" / bus_id
    try:
        folders = [link.resolve(strict=True)]
    except (OSError, RuntimeError):
        return [link]
    while _ADDRESS.fullmatch(folders[-1].parent.name):
        folders.append(folders[-1].parent)
    return folders


def read_link(root: Path, bus_id: str) -> list[AerCounters]:
    """The device, then its upstream port if one shows: errors in what a card sends are counted there."""
    folders = _path_to_root_port(root, bus_id)
    silenced_by = _silencing_option(_text(root / "proc/cmdline"))
    if not silenced_by and _firmware_keeps_aer(folders[-1]):
        silenced_by = "the board's firmware keeps PCIe error handling to itself"
    return [
        AerCounters(
            bus_id=folder.name,
            counts={
                severity: count
                for severity in AER_SEVERITIES
                if (count := parse_count(_text(folder / f"aer_dev_{severity}")))
            },
            silenced_by=silenced_by,
        )
        for folder in folders[:2]
    ]
