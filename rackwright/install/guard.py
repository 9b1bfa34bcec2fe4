"""Runs in Ubuntu's installer before anything is written, and chooses the disk. It imports nothing of ours.

The image's own configuration matches no disk. Only this program puts one there, so if it fails, or does not
run, nothing is erased.

Usage: guard.py JOB.json /autoinstall.yaml
"""

import glob
import json
import re
import subprocess
import sys
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

NO_DISK = "NO-DISK-UNTIL-THE-GUARD-HAS-RUN"
# The label of an installed system's /boot, followed by when its image was made. udev reads it with no mount.
STAMP_PREFIX = "rw-"
_SERIALS = ("ID_SERIAL", "ID_SERIAL_SHORT", "ID_SCSI_SERIAL")
# Their members share one UUID.
_MEMBERS = ("linux_raid_member", "zfs_member", "btrfs")

Device = Mapping[str, str]


class Job(NamedTuple):
    node: str
    serial: str
    interface: str  # empty with DHCP
    made_at: int
    expires_at: int


class RefusedError(Exception):
    pass


def parse_devices(database: str) -> list[Device]:
    """Of `udevadm info --export-db`."""
    return [dict(re.findall(r"^E: (\w+)=(.*)$", entry, re.MULTILINE)) for entry in database.split("\n\n")]


def choose_disk(job: Job, devices: Sequence[Device], ports: Collection[str], now: float) -> str:
    """The ID_SERIAL of the one disk that may be erased."""
    if now > job.expires_at:
        raise RefusedError("This image has expired. Make a new one, or correct this machine's clock.")
    disks = [each for each in devices if each.get("DEVTYPE") == "disk" and each.get("ID_SERIAL")]
    found = [disk for disk in disks if _plain(job.serial) in map(_plain, _serials(disk))]
    if len(found) != 1:
        present = ", ".join(disk["ID_SERIAL"] for disk in disks) or "none"
        raise RefusedError(
            f"{len(found)} disks have the serial {job.serial}. Boot this image on {job.node}, "
            f"or set install_os_disk_serial to one of: {present}."
        )
    disk = found[0]
    parts = [each for each in devices if f"{each.get('DEVPATH')}/".startswith(f"{disk['DEVPATH']}/")]
    if any(part.get("ID_FS_TYPE") == "iso9660" for part in parts):
        raise RefusedError(f"{job.serial} holds an installer's image. Name the disk to install on.")
    groups = {_group_of(part) for part in parts} - {None}
    if sharing := [
        each.get("DEVNAME", "") for each in devices if each not in parts and _group_of(each) in groups
    ]:
        raise RefusedError(
            f"{job.serial} is in an array or volume group with {', '.join(sharing)}, which the installer "
            "would destroy too. Take it out of that first."
        )
    stamps = (re.fullmatch(rf"{STAMP_PREFIX}(\d+)", part.get("ID_FS_LABEL", "")) for part in parts)
    if any(stamp and int(stamp[1]) >= job.made_at for stamp in stamps):
        raise RefusedError(
            "This image, or a newer one, has installed this disk. Remove the image, and reboot."
        )
    if job.interface and job.interface not in ports:
        raise RefusedError(
            f"No port is {job.interface}. Set install_os_interface to one of: {', '.join(ports)}."
        )
    return disk["ID_SERIAL"]


def _serials(disk: Device) -> list[str]:
    """An older udev, such as that of the system being replaced, puts no NVMe namespace in ID_SERIAL."""
    without_namespace = disk["ID_SERIAL"].removesuffix(f"_{disk.get('ID_NSID')}")
    return [without_namespace, *(disk.get(key, "") for key in _SERIALS)]


def _plain(serial: str) -> str:
    return "_".join(serial.lower().split())


def _group_of(device: Device) -> str | None:
    return device.get("ID_FS_UUID") if device.get("ID_FS_TYPE") in _MEMBERS else device.get("VG_UUID")


def _with_volume_groups(devices: Sequence[Device]) -> list[Device]:
    """udev does not know them."""
    report = subprocess.check_output(
        ["pvs", "--readonly", "--noheadings", "-o", "pv_name,vg_uuid"], text=True
    )
    groups = dict(re.findall(r"^ *(\S+) +(\S+) *$", report, re.MULTILINE))
    return [
        {**each, "VG_UUID": groups[each["DEVNAME"]]} if each.get("DEVNAME") in groups else each
        for each in devices
    ]


def _ports(devices: Sequence[Device]) -> list[str]:
    """Their names and MAC addresses."""
    names = [each["INTERFACE"] for each in devices if each.get("SUBSYSTEM") == "net"]
    files = [Path("/sys/class/net", name, "address") for name in names]
    return names + [file.read_text().strip() for file in files if file.exists()]


def main(job_file: str, config_file: str) -> None:
    job = Job(**json.loads(Path(job_file).read_text())["job"])
    subprocess.run(["udevadm", "settle"], check=True)
    devices = parse_devices(subprocess.check_output(["udevadm", "info", "--export-db"], errors="replace"))
    try:
        serial = choose_disk(job, _with_volume_groups(devices), _ports(devices), time.time())
    except RefusedError as error:
        sys.exit(f"Rackwright erased nothing. {error}")
    # The installer reads its configuration again after this, and takes the serial as a pattern.
    config = Path(config_file)
    config.write_text(
        config.read_text().replace(f"serial: {NO_DISK}", f"serial: {json.dumps(glob.escape(serial))}")
    )
    print(f"Rackwright installs {job.node} on {serial}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
