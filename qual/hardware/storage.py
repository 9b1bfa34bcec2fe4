"""The fixed disks, and what is mounted."""

import re
from pathlib import Path, PurePosixPath

from qual.hardware.system_files import (
    ancestry,
    as_text,
    entries,
    on_usb,
    read_bytes,
    read_line,
    read_lines,
    read_number,
)
from qual.measurements.host import Disk, DiskKind

_SECTOR_BYTES = 512  # the unit of `size`, whatever the disk's own
# By name, which leaves out loop, md, dm and zram devices, and NVMe's hidden paths such as nvme0c0n1.
_KINDS: dict[str, DiskKind] = {
    r"nvme\d+n\d+": "nvme",
    r"sd[a-z]+": "sata",
    r"x?vd[a-z]+": "virtual",
    r"mmcblk\d+": "other",
}


def _is_remote(block: Path, root: Path) -> bool:
    """Over iSCSI, Fibre Channel or NVMe over Fabrics."""
    device = block / "device"
    controllers = [device, *(each for each in entries(device) or [] if re.fullmatch(r"nvme\d+", each.name))]
    return any(read_line(each / "transport") in ("tcp", "rdma", "fc", "loop") for each in controllers) or any(
        re.match(r"session\d|rport-", name) for name in ancestry(block, root)
    )


def _disk(block: Path, root: Path) -> Disk | None:
    kind = next((kind for pattern, kind in _KINDS.items() if re.fullmatch(pattern, block.name)), None)
    sectors, device = read_number(block / "size"), block / "device"
    if not (kind and sectors) or read_number(block / "removable") or read_line(device / "type") == "SD":
        return None
    if on_usb(block, root) or _is_remote(block, root):
        return None
    # SCSI's page of the serial number begins with a header of four bytes.
    serial = read_line(device / "serial") or as_text((read_bytes(device / "vpd_pg80") or b"")[4:])
    model = read_line(device / "model")
    return Disk(name=block.name, kind=kind, size_bytes=sectors * _SECTOR_BYTES, model=model, serial=serial)


def read_disks(root: Path) -> list[Disk] | None:
    blocks = entries(root / "sys/block")
    return [disk for block in blocks if (disk := _disk(block, root))] if blocks else None


def read_mounts(root: Path) -> dict[PurePosixPath, str]:
    """The type of file system at each mount point. A later mount hides an earlier one."""
    mounts = {}
    for line in read_lines(root / "proc/mounts"):
        if len(fields := line.split(" ")) >= 3:
            point = re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), fields[1])
            mounts[PurePosixPath(point)] = fields[2]
    return mounts
