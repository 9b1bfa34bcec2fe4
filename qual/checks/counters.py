"""Error counters, read before and after the load. Cards differ in what they have, so each is probed."""

from qual.checks.telemetry import optional
from qual.hardware.nvml import Gpu
from qual.measurements.health import CardCounters, EccErrors, SparedMemory


def _ecc_errors(gpu: Gpu, *, lifetime: bool) -> EccErrors:
    return EccErrors(
        corrected=optional(lambda: gpu.ecc_errors(corrected=True, lifetime=lifetime)),
        uncorrected=optional(lambda: gpu.ecc_errors(corrected=False, lifetime=lifetime)),
    )


def _remapped_rows(gpu: Gpu) -> SparedMemory:
    correctable, uncorrectable, pending, failed = gpu.remapped_rows()
    return SparedMemory(correctable=correctable, uncorrectable=uncorrectable, pending=pending, failed=failed)


def _retired_pages(gpu: Gpu) -> SparedMemory:
    single_bit, double_bit = gpu.retired_pages()
    pending = optional(gpu.retirement_pending)
    return SparedMemory(correctable=single_bit, uncorrectable=double_bit, pending=pending)


def read_card(gpu: Gpu) -> CardCounters:
    """Raises NvmlError only for a lost card."""
    return CardCounters(
        pcie_replays=optional(gpu.pcie_replays),
        ecc_enabled=optional(gpu.ecc_enabled),
        ecc_volatile=_ecc_errors(gpu, lifetime=False),
        ecc_lifetime=_ecc_errors(gpu, lifetime=True),
        remapped_rows=optional(lambda: _remapped_rows(gpu)),
        retired_pages=optional(lambda: _retired_pages(gpu)),
    )
