"""qual's side: the code that `qual run` runs, called as it calls it."""

import statistics
from collections.abc import Callable
from typing import Any

import numpy as np

from qual.checks import copies, reference, telemetry
from qual.checks.gemm import GemmLoad
from qual.hardware import compiler
from qual.hardware.cuda import Device, visible_devices
from qual.hardware.errors import SetUpError
from qual.hardware.nvml import Gpu, Nvml
from qual.measurements import Load, Sample


class _MeteredDevice(Device):
    """Adds up the card's time between events, which in a burn is its time on products."""

    timed_seconds = 0.0

    def timed(self, enqueue: Callable[[], None]) -> Callable[[], float]:
        wait_for_seconds = super().timed(enqueue)

        def wait_and_add() -> float:
            seconds = wait_for_seconds()
            self.timed_seconds += seconds
            return seconds

        return wait_and_add


def _idle_card(nvml: Nvml, index: int | None) -> Gpu:
    visible = visible_devices()
    cards = {n: gpu for n, gpu in enumerate(nvml.slots()) if isinstance(gpu, Gpu) and gpu.uuid in visible}
    if not cards:
        raise SetUpError("CUDA shows no card", "Check CUDA_VISIBLE_DEVICES, and turn MIG off.")
    if index is not None and index not in cards:
        raise SetUpError(f"CUDA does not show GPU {index}", f"Give --gpu one of {list(cards)}.")
    gpu = cards[min(cards) if index is None else index]
    if users := [str(each) for each in telemetry.optional(gpu.processes) or [] if each.compute]:
        cause = f"{gpu.bus_id} is in use by {', '.join(users)}"
        raise SetUpError(cause, "Wait for it, or choose another card with --gpu.")
    return gpu


class Side:
    def __init__(self, index: int | None, gemm_size: int, buffer_bytes: int) -> None:
        self._gemm_size, self._buffer_bytes = gemm_size, buffer_bytes
        self._nvml = Nvml().__enter__()
        self._gpu = _idle_card(self._nvml, index)
        self._device = _MeteredDevice(self._gpu.uuid)
        self._gemm = GemmLoad(self._device, gemm_size)
        self._right = not self._gemm.make_reference().values_wrong

    def card(self) -> dict[str, str]:
        return {"name": self._gpu.name, "uuid": self._gpu.uuid, "bus_id": self._gpu.bus_id}

    def versions(self) -> dict[str, str]:
        libraries = {"qual's cuBLAS": self._gemm.blas.version(), "NVRTC": compiler.version()}
        return {"driver": self._nvml.driver_version(), **libraries}

    def seeds(self) -> tuple[int, int, int]:
        """Of the two operands and of what is copied."""
        return reference.SEED_A, reference.SEED_B, copies.PATTERN_SEED

    def all_results_right(self) -> bool:
        return self._right

    def product_is_right(self, path: str) -> bool:
        """The other side's product, against NumPy's from qual's seeds: so it had the same operands."""
        product = np.fromfile(path, dtype=np.float16).reshape(self._gemm_size, self._gemm_size)
        return not reference.check_product(product).values_wrong

    def _run(self, seconds: float) -> Load:
        load = self._gemm.run(seconds)
        self._right &= load.counts_add_up and not (load.values_different or load.values_not_finite)
        return load

    def gemm_tflops(self, seconds: float) -> float | None:
        return self._run(seconds).tflops

    def copies_gb_per_second(self) -> list[float | None]:
        """On the card, to it and from it."""
        device, size_bytes = self._device, self._buffer_bytes
        results = [copies.copy_on_card(device, size_bytes), *copies.copy_with_host(device, size_bytes)]
        self._right &= all(each.counts_add_up and not each.words_wrong for each in results)
        return [each.gb_per_second for each in results]

    def burn(self, seconds: float) -> dict[str, Any]:
        samples: list[Sample] = []
        self._device.timed_seconds = 0
        with telemetry.sampling(self._gpu, "burn", seconds, samples.append):
            load = self._run(seconds)
        draws = [each.power_watts for each in samples[len(samples) // 2 :] if each.power_watts is not None]
        return {
            "seconds": load.seconds,
            "product_seconds": self._device.timed_seconds,
            "tflops_with_verification": load.products_compared * 2 * self._gemm_size**3 / load.seconds / 1e12
            if load.counts_add_up
            else None,
            "power_watts": statistics.median(draws) if draws else None,
            "limit_watts": telemetry.optional(self._gpu.enforced_limit_watts),
        }
