"""The report that goes to the buyer."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from qual.errors import InputError, RackwrightError
from qual.files import write_atomically
from qual.report import Finding, Report
from qual.reports.templating import render
from qual.verdicts.digest import in_utc
from rackwright.provision.state import NodeState
from rackwright.shipping.records import BOOT_UNIT, Inspection, Survey, Trace
from rackwright.shipping.verification import Order, traces_text, why_soak

_NOT_IN_FIRMWARE = "The firmware gives none."
_FILES = ("acceptance.json", "acceptance.html")


class Part(BaseModel):
    kind: Literal["system", "board", "cpu", "gpu", "memory", "disk", "nic"]
    place: str | None = None
    model: str | None
    serial: str | None
    no_serial_because: str | None = None
    uuid: str | None = None
    mac: str | None = None


class SoakedGpu(BaseModel):
    index: int
    uuid: str | None
    verdict: str
    limit_watts: float | None
    burn_tflops: float | None
    memory_gb_per_second: float | None
    memory_coverage: float | None
    products_verified: int | None
    max_temperature_celsius: int | None
    burn_power_watts: float | None
    link_under_load: str | None


class Soak(BaseModel):
    verdict: str
    started_at: datetime
    load_seconds: float
    limit_watts: float
    limit_reason: str | None  # where it was under the limit that the node ships at
    gpus: list[SoakedGpu]
    findings: list[Finding]
    notes: list[str]
    not_judged: list[str]


class Acceptance(BaseModel):
    format: Literal[1] = 1
    node: str
    accepted_at: datetime
    simulated: bool
    parts: list[Part]
    versions: dict[str, str | None]
    soak: Soak
    boot_limit_watts: int
    boot_unit: str = BOOT_UNIT
    held_packages: list[str]
    handed_over: bool
    login: str
    host_keys: list[str]
    files_searched: int
    left: list[Trace]


def accept(
    soak: Report, node: NodeState, survey: Survey, inspection: Inspection, order: Order, now: datetime
) -> Acceptance:
    """`node` and `survey` are from after the reboot."""
    if reason := why_soak(soak, survey, order, now):
        raise RackwrightError(f"It has to be soaked again, because {reason}. Run again.")
    if inspection.found:
        raise RackwrightError(traces_text(inspection))
    return Acceptance(
        node=soak.node,
        accepted_at=now,
        simulated=soak.simulated,
        parts=[*_host_parts(survey), *_gpu_parts(soak, survey), *_other_parts(survey)],
        versions=_versions(soak, node, survey),
        soak=_soak(soak, order),
        boot_limit_watts=order.profile.power_limit_watts,
        held_packages=sorted(name for name, package in node.packages.items() if package.held),
        **inspection.model_dump(exclude={"found"}),
    )


def _part(serial: str | None, otherwise: str, **fields: str | None) -> Part:
    return Part.model_validate(
        {"serial": serial, "no_serial_because": None if serial else otherwise, **fields}
    )


def _joined(*words: str | None) -> str | None:
    return " ".join(filter(None, words)) or None


def _host_parts(survey: Survey) -> list[Part]:
    board, cpu = survey.host.board, survey.host.cpu
    system = _joined(board.system_vendor, board.system_name)
    return [
        _part(board.system_serial, _NOT_IN_FIRMWARE, kind="system", model=system),
        _part(board.serial, _NOT_IN_FIRMWARE, kind="board", model=_joined(board.vendor, board.name)),
        _part(
            None, "Not read.", kind="cpu", model=_joined(cpu.model, f"({cpu.cores} cores)") if cpu else None
        ),
    ]


def _gpu_parts(soak: Report, survey: Survey) -> list[Part]:
    return [
        _part(
            survey.gpu_serials.get(gpu.uuid or ""),
            "GeForce cards tell none." if "GeForce" in (gpu.name or "") else "The card tells none.",
            kind="gpu",
            place=", ".join(filter(None, [f"GPU {gpu.index}", gpu.slot, gpu.bus_id])),
            model=gpu.name,
            uuid=gpu.uuid,
        )
        for gpu in soak.gpus
    ]


def _other_parts(survey: Survey) -> list[Part]:
    ports = {port.name: port for port in survey.host.ports or []}
    dimms = [
        _part(
            dimm.serial,
            _NOT_IN_FIRMWARE,
            kind="memory",
            place=dimm.locator,
            model=_joined(f"{dimm.size_mib / 1024:g} GiB" if dimm.size_mib else None, dimm.part_number),
        )
        for dimm in survey.host.dimms or []
    ]
    disks = [
        _part(
            disk.serial,
            "The disk tells none.",
            kind="disk",
            place=disk.name,
            model=_joined(f"{disk.size_bytes / 1e9:,.0f} GB", disk.model),
        )
        for disk in survey.host.disks or []
    ]
    nics = [
        _part(
            nic.serial,
            "The port tells none.",
            kind="nic",
            place=nic.name,
            model=ports[nic.name].pci_id and f"PCI ID {ports[nic.name].pci_id}",
            mac=nic.mac,
        )
        for nic in survey.nics
    ]
    return [
        part
        for kind, parts in {"memory": dimms, "disk": disks, "nic": nics}.items()
        for part in parts or [_part(None, "None could be listed.", kind=kind, model=None)]
    ]


def _versions(soak: Report, node: NodeState, survey: Survey) -> dict[str, str | None]:
    board, toolkit = survey.host.board, node.packages.get("nvidia-container-toolkit")
    vbios = sorted({gpu.vbios_version for gpu in soak.measurements.gpus if gpu.vbios_version})
    return {
        "System": survey.system,
        "Kernel": node.running_kernel,
        "Driver": node.loaded_driver,
        "Docker": node.docker_version,
        "Container toolkit": toolkit.version if toolkit else None,
        "BIOS": _joined(board.bios_version, board.bios_date),
        "VBIOS": ", ".join(vbios) or None,
        "Tested with": ", ".join(map(" ".join, soak.measurements.versions.items())) or None,
    }


def _soak(soak: Report, order: Order) -> Soak:
    settings = soak.measurements.settings
    limit_watts = settings.power_limit_watts or 0
    reason = order.soak_reason if limit_watts == order.soak_watts else "the share that it had then"
    return Soak(
        verdict=soak.verdict,
        started_at=in_utc(soak.measurements.started_at),
        load_seconds=settings.effort.load_seconds,
        limit_watts=limit_watts,
        limit_reason=reason if limit_watts < order.profile.power_limit_watts else None,
        gpus=[
            SoakedGpu(
                burn_tflops=rate.value if (rate := gpu.rates.get("burn")) else None,
                memory_gb_per_second=rate.value if (rate := gpu.rates.get("on_card")) else None,
                **gpu.model_dump(include=set(SoakedGpu.model_fields)),
            )
            for gpu in soak.gpus
        ],
        findings=soak.findings,
        notes=soak.notes,
        not_judged=soak.not_judged,
    )


def write_acceptance(acceptance: Acceptance, folder: Path) -> None:
    page = render("acceptance", "rackwright.shipping", acceptance=acceptance, soak=acceptance.soak)
    try:
        for name, text in zip(_FILES, (f"{acceptance.model_dump_json(indent=1)}\n", page), strict=True):
            write_atomically(folder / name, text.encode())
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Make it writable, and run again.") from None


def set_aside(folder: Path, now: datetime) -> bool:
    """An earlier acceptance must not outlive a failure, nor be lost: a bench's name serves many machines."""
    earlier = [path for name in _FILES if (path := folder / name).exists()]
    try:
        for path in earlier:
            shelf = folder / "earlier" / f"until-{now:%Y%m%dT%H%M%SZ}"
            shelf.mkdir(parents=True, exist_ok=True)
            path.rename(shelf / path.name)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Make it writable, and run again.") from None
    return bool(earlier)
