"""The system disk and the scratch disk. A disk's file under dev/ holds what the stand-in smartctl prints."""

import json
from pathlib import Path
from typing import Any

from rackwright.lab.simulator.host import pci
from rackwright.lab.simulator.host.files import link, write_values
from rackwright.lab.simulator.node import SimulatedHost

_SECTOR_BYTES = 512
_SATA_SECTORS, _NVME_SECTORS, _EFI_SECTORS = 1_000_215_216, 3_907_029_168, 2_201_600
_SATA_MODEL, _NVME_MODEL = "SSD (simulated)", "NVMe SSD 2TB (simulated)"
_DISK_FAILING = 8  # a bit of smartctl's exit status
_RELIABILITY_DEGRADED = 4  # a bit of NVMe's critical warning


def write_disks(host: SimulatedHost, root: Path) -> None:
    _write_disk(root, root / "sys/devices/virtual/block/loop0", "7:0", 151_992)

    drive = pci.SATA.folder(root) / "ata1/host0/target0:0:0/0:0:0:0"
    write_values(drive, {"vendor": f"{'ATA':<8}", "model": f"{_SATA_MODEL:<16}"})
    (drive / "vpd_pg80").write_bytes(b"\x00\x80\x00\x14" + f"{_serial('ATA'):<20}".encode())
    _write_disk(root, drive / "block/sda", "8:0", _SATA_SECTORS, drive)
    for number, sectors in enumerate((_EFI_SECTORS, _SATA_SECTORS - _EFI_SECTORS - 4096), start=1):
        partition = drive / f"block/sda/sda{number}"
        write_values(partition, {"partition": number, "size": sectors, "dev": f"8:{number}"})
        link(root / "sys/class/block" / partition.name, partition)
    write_values(root / "dev", {"sda": _smart("sat", "ATA", _SATA_MODEL, _SATA_SECTORS, _sata_health())})

    if host.nvme:
        controller = pci.NVME.folder(root) / "nvme/nvme0"
        write_values(
            controller, {"model": f"{_NVME_MODEL:<40}", "serial": _serial("NVMe"), "transport": "pcie"}
        )
        link(controller / "device", pci.NVME.folder(root))
        _write_disk(root, controller / "nvme0n1", "259:0", _NVME_SECTORS, controller)
        answer = _smart("nvme", "NVMe", _NVME_MODEL, _NVME_SECTORS, _nvme_health(host))
        write_values(root / "dev", {"nvme0": answer, "nvme0n1": answer})


def _write_disk(root: Path, folder: Path, numbers: str, sectors: int, device: Path | None = None) -> None:
    write_values(folder, {"dev": numbers, "size": sectors, "removable": 0, "queue/rotational": 0})
    for listing in ("sys/block", "sys/class/block"):
        link(root / listing / folder.name, folder)
    if device:
        link(folder / "device", device)


def _serial(protocol: str) -> str:
    return f"SIMULATED-{protocol.upper()}"


def _smart(kind: str, protocol: str, model: str, sectors: int, health: dict[str, Any]) -> str:
    answer = {
        "json_format_version": [1, 0],
        "smartctl": {
            "version": [7, 4],
            "build_info": "(simulated)",
            "exit_status": 0 if health["smart_status"]["passed"] else _DISK_FAILING,
        },
        "device": {"type": kind, "protocol": protocol},
        "model_name": model,
        "serial_number": _serial(protocol),
        "firmware_version": "1.0",
        "user_capacity": {"blocks": sectors, "bytes": sectors * _SECTOR_BYTES},
        "logical_block_size": _SECTOR_BYTES,
        "smart_support": {"available": True, "enabled": True},
        **health,
        "temperature": {"current": 36},
        "power_cycle_count": 14,
        "power_on_time": {"hours": 120},
    }
    return json.dumps(answer, indent=2)


def _sata_health() -> dict[str, Any]:
    attributes = [(5, "Reallocated_Sector_Ct", 0), (9, "Power_On_Hours", 120), (199, "CRC_Error_Count", 0)]
    table = [
        {"id": number, "name": name, "value": 100, "worst": 100, "thresh": 10 if number == 5 else 0}
        | {"when_failed": "", "raw": {"value": raw, "string": str(raw)}}
        for number, name, raw in attributes
    ]
    return {"smart_status": {"passed": True}, "ata_smart_attributes": {"revision": 1, "table": table}}


def _nvme_health(host: SimulatedHost) -> dict[str, Any]:
    """Media errors alone leave SMART's own verdict at "passed", as on real disks."""
    warning = _RELIABILITY_DEGRADED if host.nvme_failing else 0
    return {
        "smart_status": {"passed": not warning, "nvme": {"value": warning}},
        "nvme_smart_health_information_log": {
            "critical_warning": warning,
            "temperature": 36,
            "available_spare": 100,
            "available_spare_threshold": 10,
            "percentage_used": 0,
            "data_units_read": 1_204_311,
            "data_units_written": 987_120,
            "power_cycles": 14,
            "power_on_hours": 120,
            "unsafe_shutdowns": 2,
            "media_errors": host.nvme_media_errors,
            "num_err_log_entries": host.nvme_media_errors,
            "warning_temp_time": 0,
            "critical_comp_time": 0,
        },
    }
