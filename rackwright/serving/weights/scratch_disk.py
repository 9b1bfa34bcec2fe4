"""Formats a blank disk, and mounts it. Every reason to refuse is looked for before the first change."""

import re
from pathlib import Path

from . import mounts
from .disk_probe import Disk, DiskError, first_data_offset, probe, run
from .source import printable, size_text

# Under any other name, such as nvme0n1, the next boot may offer another disk.
STABLE_FOLDERS = (Path("/dev/disk/by-id"), Path("/dev/disk/by-path"))
LABEL = "rackwright-data"
MOUNT_OPTIONS = "noatime,nosuid,nodev"
_OUR_MARK = "x-rackwright.scratch"
# A dead disk does not stop the boot, and a live one is there before the engines start.
_FSTAB_OPTIONS = f"{MOUNT_OPTIONS},nofail,x-systemd.device-timeout=30s,x-systemd.before=docker.service"
_KEEP_OR_ERASE = (
    "To keep what is on it, unset scratch_disk_device, mount it yourself and set serving_dir. "
    "To give it up, erase all of it yourself, as with `blkdiscard --zeroout`, and run again."
)


def _stable_names(of: Path | None = None) -> str:
    links = sorted(link for folder in STABLE_FOLDERS for link in folder.glob("*"))
    names = [str(link) for link in links if "-part" not in link.name and of in (None, link.resolve())]
    return ", ".join(names[:12]) or "none"


def _device_named(name: str) -> Path:
    link = Path(name)
    if link.parent not in STABLE_FOLDERS:
        raise DiskError(
            f"such a name can move to another disk. Give one in {' or '.join(map(str, STABLE_FOLDERS))}. "
            f"Today, this one has: {_stable_names(of=link.resolve())}."
        )
    if not link.exists():
        raise DiskError(
            f"the node has no such disk. Check the name, and the disk. It has: {_stable_names()}."
        )
    return link.resolve()


def is_ours(disk: Disk) -> bool:
    is_plain_ext4 = disk.signatures == ("ext4",) and not disk.parts
    return is_plain_ext4 and disk.tags.get("LABEL") == LABEL and "UUID" in disk.tags


def objection_to(disk: Disk, path: Path) -> str | None:
    if disk.kind != "disk":
        return f"it is no whole disk, but of type {disk.kind}. Name a whole one, or set serving_dir instead."
    if disk.is_read_only or not disk.size_bytes:
        return "it is read-only, or has no size. Check the disk, and the kernel log."
    if is_ours(disk):
        if disk.mounted_at and str(path) not in disk.mounted_at:
            place = printable(disk.mounted_at[0])
            return f"it is mounted at {place}, not {path}. Unmount it, or set scratch_disk_path to that."
        return None
    signs = {
        "is in use as": disk.mounted_at,
        "is divided into or held by": disk.parts,
        "has the signature of": disk.signatures or [disk.tags[key] for key in disk.tags if "TYPE" in key],
    }
    if found := [f"{sign} {printable(', '.join(names))}" for sign, names in signs.items() if names]:
        return (
            f"it is not blank: it {', and '.join(found)}. Check that it is the right disk. {_KEEP_OR_ERASE}"
        )
    return None


def _gives_way(line: str, uuid: str, path: Path) -> bool:
    """An earlier scratch disk at another path may hold people's files, so it stays mounted."""
    mount = mounts.parse_mount(line) if _OUR_MARK in line else None
    return mount is not None and (mount.device == f"UUID={uuid}" or mount.path == path)


def fstab_with(fstab: str, uuid: str, path: Path) -> str:
    """Our line for this disk or this path gives way. Anyone else's stays, even for this disk."""
    others = [line for line in fstab.splitlines() if not _gives_way(line, uuid, path)]
    for mount in filter(None, map(mounts.parse_mount, others)):
        is_this_disk = mount.device in (f"UUID={uuid}", f"LABEL={LABEL}", f"/dev/disk/by-uuid/{uuid}")
        if is_this_disk and mount.path == path:
            return fstab
        if mount.path == path:
            raise DiskError(
                f"{mounts.FSTAB} has {printable(mount.device)} at {path}. "
                "Remove that line, or set scratch_disk_path to another folder."
            )
    ours = f"UUID={uuid} {path} ext4 {_FSTAB_OPTIONS},{_OUR_MARK} 0 2"
    return fstab if ours in fstab.splitlines() else "\n".join([*others, ours, ""])


def _format(device: Path) -> str:
    # Discarding would gain nothing on a blank disk.
    run("mkfs.ext4", "-q", "-m", "0", "-E", "nodiscard", "-L", LABEL, device)
    if not is_ours(disk := probe(device)):
        raise DiskError("it shows no file system after it was formatted. Check the disk, and the kernel log.")
    return disk.tags["UUID"]


def provide(name: str, mount_point: str, dry_run: bool) -> list[str]:
    """What was done, or would be: some of format, fstab and mount."""
    if not re.fullmatch(r"(/\w[\w.+-]*)+/?", mount_point, re.ASCII):
        raise DiskError(
            f"scratch_disk_path is {printable(mount_point)}. Give a plain full path, as /scratch."
        )
    device, path = _device_named(name), Path(mount_point)
    disk = probe(device)
    if objection := objection_to(disk, path):
        raise DiskError(objection)
    if not disk.mounted_at and (objection := mounts.objection_to_mount_point(path)):
        raise DiskError(f"{objection}, or set scratch_disk_path to another folder.")
    fstab, uuid = mounts.read_table(mounts.FSTAB), disk.tags.get("UUID", "unformatted")
    due = {
        "format": not is_ours(disk),
        "fstab": fstab_with(fstab, uuid, path) != fstab,
        "mount": not disk.mounted_at,
    }
    if due["format"] and (offset := first_data_offset(device, disk.size_bytes)) is not None:
        raise DiskError(
            f"it is not blank: it has no signature, but holds data {size_text(offset)} from its start. "
            f"Check that it is the right disk. {_KEEP_OR_ERASE}"
        )
    if not dry_run:
        uuid = _format(device) if due["format"] else uuid
        # Before the mount: should that fail, this line keeps weights off the disk below.
        if due["fstab"]:
            mounts.write_fstab(fstab_with(mounts.read_table(mounts.FSTAB), uuid, path))
        if due["mount"]:
            path.mkdir(mode=0o755, parents=True, exist_ok=True)
            run("mount", "-t", "ext4", "-o", MOUNT_OPTIONS, device, path)
    return [step for step, is_due in due.items() if is_due]
