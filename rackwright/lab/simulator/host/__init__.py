"""The simulated host: the parts of /sys, /proc and /dev that describe a machine, as plain files."""

from pathlib import Path

from rackwright.lab.simulator.host import board, disks, kernel_log, network, pci, proc
from rackwright.lab.simulator.node import SimulatedNode


def write_host(node: SimulatedNode, root: Path, *, seed: str, driver_version: str | None) -> None:
    """Write the tree of a machine that has just booted. With no `driver_version`, no driver has loaded."""
    proc.write_proc(node.host, root)
    board.write_board(node, root, seed)
    pci.write_devices(node, root, driver_loaded=driver_version is not None)
    disks.write_disks(node.host, root)
    network.write_interfaces(node.host, root, seed)
    if node.host.kernel_log:
        kernel_log.write_boot_log(node, root, seed, driver_version)
