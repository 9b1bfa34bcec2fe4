"""Two Ethernet ports, and the virtual interfaces that every node has beside them."""

from pathlib import Path

from rackwright.lab.simulator import identity
from rackwright.lab.simulator.host import pci
from rackwright.lab.simulator.host.files import link, write_values
from rackwright.lab.simulator.node import SimulatedHost

_ETHERNET, _LOOPBACK = 1, 772


def write_interfaces(host: SimulatedHost, root: Path, seed: str) -> None:
    virtual = root / "sys/devices/virtual/net"
    _write_interface(root, virtual / "lo", {"type": _LOOPBACK, "operstate": "unknown"})
    # A bridge with a container on it claims 10 Gb/s.
    _write_interface(root, virtual / "docker0", {"type": _ETHERNET, "operstate": "up", "speed": 10000})
    for number, (device, gbps) in enumerate(zip(pci.ETHERNET, host.network_gbps, strict=True)):
        folder = device.folder(root) / f"net/eno{number + 1}np{number}"
        state = (
            {"operstate": "up", "speed": round(gbps * 1000)} if gbps else {"operstate": "down", "speed": -1}
        )
        mac = f"02:{identity.fingerprint(seed, folder.name)[:5].hex(':')}"
        _write_interface(root, folder, {"type": _ETHERNET, "address": mac, "carrier": int(gbps > 0), **state})
        link(folder / "device", device.folder(root))


def _write_interface(root: Path, folder: Path, values: dict[str, object]) -> None:
    write_values(folder, values)
    link(root / "sys/class/net" / folder.name, folder)
