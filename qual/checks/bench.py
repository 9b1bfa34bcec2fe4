"""What a worker process can be asked to do: one method a step."""

import os
import time
from collections.abc import Callable

from qual import plan
from qual.checks import counters, survey, sweep, telemetry
from qual.hardware.errors import CudaError, SetUpError
from qual.hardware.nvml import ErrorKind, Gpu, Nvml, NvmlError
from qual.measurements import (
    BUSY_CURE,
    FAULT_CURE,
    Copy,
    Load,
    LoadStep,
    MemoryTest,
    Problem,
    Reference,
    Sample,
    Survey,
    SweepLoad,
    SweepPoint,
)
from qual.measurements.all_reduce import AllReduceResult
from qual.measurements.health import CardCounters
from qual.settings import RunSettings

_LIMIT_FOLLOWS_SECONDS = 0.5


class BusyError(Exception):
    """Someone else began to use the card during the run."""


class Bench:
    """CUDA's modules are imported late: the survey and the limits work without the `gpu` extra."""

    def __init__(self, report: Callable[[Sample | Load], None]) -> None:
        self._report = report
        self._gpu: Gpu | None = None

    def survey(self, patience_seconds: float) -> Survey:
        return survey.survey(Nvml().__enter__(), patience_seconds)

    def take_card(self, uuid: str) -> float | None:
        """Gives the limit in force.

        NVML stays open: without persistence mode, the driver forgets a limit when its last user leaves.
        """
        self._gpu = Nvml().__enter__().by_uuid(uuid)
        return telemetry.optional(self._gpu.enforced_limit_watts)

    def restore_limit(self, uuid: str, watts: float) -> float | None:
        self.take_card(uuid)
        if self.gpu.power_limit_watts() != watts:
            self.gpu.set_power_limit(watts)
        return telemetry.optional(self.gpu.power_limit_watts)

    def change_limit(self, watts: float, set_it: bool) -> tuple[float | None, Problem | None]:
        """The limit in force once it has followed, or why it could not be set."""
        try:
            if set_it:
                self.gpu.set_power_limit(watts)
        except NvmlError as error:
            if error.kind is ErrorKind.lost:
                raise
            return None, survey.nvml_problem(error)
        until = time.monotonic() + _LIMIT_FOLLOWS_SECONDS
        while (
            limit := telemetry.optional(self.gpu.enforced_limit_watts)
        ) != watts and time.monotonic() < until:
            time.sleep(0.05)
        return limit, None

    @property
    def gpu(self) -> Gpu:
        assert self._gpu, "take_card comes first"
        return self._gpu

    def load_libraries(self) -> None:
        """A step of its own, so that a slow disk is not taken for a hanging card."""
        import qual.checks.gemm  # noqa: F401

    def start(self, gemm_size: int) -> tuple[Reference, dict[str, str]]:
        from qual.checks.gemm import GemmLoad
        from qual.hardware import compiler
        from qual.hardware.cuda import Device

        self._device = Device(self.gpu.uuid)
        self._gemm = GemmLoad(self._device, gemm_size)
        return self._gemm.make_reference(), {"cuBLAS": self._gemm.blas.version(), "NVRTC": compiler.version()}

    def load(self, step: LoadStep, seconds: float, allow_busy: bool, origin: float | None = None) -> Load:
        """Given an origin on the monotonic clock, it comes in bursts that are timed from there."""
        if not allow_busy:
            self._require_sole_use()
        before = telemetry.optional(self.gpu.slowdown_nanoseconds)
        # An average over a second would hide the steps.
        draw_watts = self.gpu.instant_draw_watts if origin else None
        with telemetry.sampling(self.gpu, step, seconds, self._report, draw_watts):
            if origin is None:
                load = self._gemm.run(seconds, self._report)
            else:
                load = self._gemm.run_bursts(origin, plan.bursts(seconds), self._report)
        after = telemetry.optional(self.gpu.slowdown_nanoseconds)
        load.slowdown_seconds = telemetry.slowdown_seconds(before, after)
        self._report(load)  # a newcomer spoils the rate, and excuses no wrong value
        if not allow_busy:
            self._require_sole_use()
        return load

    def sweep_point(self, load: SweepLoad, asked_watts: float, settings: RunSettings) -> SweepPoint:
        from qual.checks.copies import keep_copying

        seconds = settings.sweep_seconds

        def work() -> Load | float | None:
            if load == "compute":
                return self._gemm.run(seconds, self._report)
            return keep_copying(self._device, settings.buffer_bytes, seconds)

        point = sweep.measure_point(self.gpu, load, asked_watts, seconds, work)
        if not settings.allow_busy:
            self._require_sole_use()
        return point

    def test_memory(self, most_bytes: int | None, rounds: int, allow_busy: bool) -> MemoryTest:
        """The last step with this context: the GEMM gives up its memory for it."""
        from qual.checks.memory import measure_memory

        if not allow_busy:
            self._require_sole_use()
        self._gemm.close()
        result = measure_memory(self._device, most_bytes, rounds)
        self._device.close()  # in exclusive compute mode, a neighbour could not otherwise copy here
        return result

    def read_counters(self) -> CardCounters:
        return counters.read_card(self.gpu)

    def _require_sole_use(self) -> None:
        # Counted, because inside a container NVML may know this process by another pid.
        users = [process for process in telemetry.optional(self.gpu.processes) or [] if process.compute]
        if len(users) > 1:
            raise BusyError(", ".join(str(user) for user in users if user.pid != os.getpid()))

    def copy_on_card(self, size_bytes: int) -> Copy:
        from qual.checks.copies import copy_on_card

        return copy_on_card(self._device, size_bytes)

    def copy_with_host(self, size_bytes: int) -> tuple[Copy, Copy]:
        from qual.checks.copies import copy_with_host

        return copy_with_host(self._device, size_bytes)

    def start_driver(self, visible_devices: str) -> None:
        """For the worker that copies between cards, which is started before it is known which."""
        from qual.hardware import cuda

        os.environ["CUDA_VISIBLE_DEVICES"] = visible_devices
        cuda.visible_devices()

    def copy_to_peer(self, uuid: str, peer_uuid: str, size_bytes: int) -> tuple[bool, Copy]:
        from qual.checks.copies import copy_between_cards
        from qual.hardware.cuda import Device

        self.take_card(uuid)
        sender, receiver = Device(uuid), Device(peer_uuid)
        direct = sender.enable_peer_access(receiver) and receiver.enable_peer_access(sender)
        result = copy_between_cards(sender, receiver, size_bytes)
        sender.close()
        receiver.close()
        return direct, result

    def all_reduce(self, uuids: list[str], size_bytes: int) -> AllReduceResult:
        from qual.checks.all_reduce import all_reduce
        from qual.hardware.cuda import Device

        return all_reduce([Device(uuid) for uuid in uuids], size_bytes)

    def explain(self, error: Exception) -> Problem | None:
        """Cause and cure of a step's failure; None for an error that nobody foresaw."""
        if isinstance(error, NvmlError):
            return survey.nvml_problem(error)
        if isinstance(error, BusyError):
            return Problem(kind="busy", cause=f"{error} began to use the card", cure=BUSY_CURE)
        if not isinstance(error, CudaError | SetUpError):
            return None
        try:
            if self._gpu:  # CUDA's errors do not tell a lost card from any other trouble
                self._gpu.temperature_celsius()
        except NvmlError as probe:
            if probe.kind is ErrorKind.lost:
                return survey.nvml_problem(probe)
        if isinstance(error, SetUpError):
            return Problem(kind="unavailable", cause=error.cause, cure=error.cure)
        return Problem(kind="error", cause=str(error), cure=FAULT_CURE)
