"""The order of a run."""

import contextlib
import platform
import signal
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from importlib import metadata
from typing import Any, Protocol

from qual import numbering, plan
from qual.checks import disk, network, smart
from qual.checks.cpu import CpuBurn
from qual.checks.host import describe_host
from qual.checks.kernel_log import LogWatch
from qual.hardware import aer
from qual.measurements import Interruption, LoadStep, Measurements, Problem
from qual.run.agent import Agent
from qual.run.between_cards import BetweenCards
from qual.run.crew import IMPORT_SECONDS, NVML_SECONDS, START_SECONDS, Crew, StoppedError
from qual.run.limits import Limits
from qual.run.state import State
from qual.run.sweep import Sweep
from qual.settings import RunSettings
from qual.worker import Worker

_STEPS_BEGIN_AFTER_SECONDS = 0.3  # for the request to reach every worker
_MEMORY_SECONDS_PER_GIB_AND_ROUND = 0.1  # at a tenth of an RTX 4090's bandwidth


class Watcher(Protocol):
    def step(self, measurements: Measurements) -> None:
        """A step begins; `measurements.unfinished_step` names it."""

    def tick(self, measurements: Measurements) -> None:
        """A moment has passed."""


def _versions() -> dict[str, str]:
    versions = {"Linux": platform.release(), "Python": platform.python_version()}
    for package in ("rackwright", "nvidia-ml-py", "cuda-bindings", "nvmath-python", "numpy"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


class Run:
    def __init__(
        self,
        node: str,
        settings: RunSettings,
        watcher: Watcher,
        state: State,
        agent: Agent,
        interruption: Interruption | None,
    ) -> None:
        self._seen = Measurements(
            node=node,
            started_at=datetime.now(UTC).replace(microsecond=0),
            settings=settings,
            versions=_versions(),
            interruption=interruption,
        )
        self._settings, self._watcher, self._state = settings, watcher, state
        self._started = time.monotonic()
        self._children = contextlib.ExitStack()
        self._crew = Crew(self._seen, self._tick, self._children)
        self._limits = Limits(self._seen, self._crew, state, agent)
        self._log: LogWatch | None = None
        self._errand_worker: Worker | None = None

    @contextlib.contextmanager
    def catching_signals(self) -> Iterator[None]:
        """A signal only asks for a stop, so that limits are restored and the report is written whole."""

        def note(number: int, _frame: object) -> None:
            self._seen.stopped_by = signal.Signals(number).name

        wanted = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        # One that is ignored stays so: under nohup, a soak outlives its terminal.
        before = {n: signal.signal(n, note) for n in wanted if signal.getsignal(n) is not signal.SIG_IGN}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def measure(self) -> Measurements:
        try:
            with self._children:
                try:
                    self._survey()
                    self._test_cards()
                    self._limits.restore()  # now: others wait for the watts, and the host's tests are slow
                    self._test_host()
                finally:
                    if self._log:  # what is logged later may come of killing the workers
                        self._log.poll()
            self._seen.unfinished_step = None
        except StoppedError:
            pass
        except OSError as error:
            cure = "Check the host's free memory, disk space and process limits, and run again."
            step = self._seen.unfinished_step or ""
            self._seen.problems.append(Problem(kind="crash", step=step, cause=str(error), cure=cure))
        finally:
            self._limits.restore()
            self._read_the_kernels_errors()
            self._state.unmark()
        self._seen.seconds = round(time.monotonic() - self._started, 1)
        return self._seen

    def _begin(self, step: str) -> None:
        self._seen.unfinished_step = step
        self._seen.seconds = round(time.monotonic() - self._started, 1)
        self._state.mark(self._seen)
        self._watcher.step(self._seen)

    def _tick(self) -> None:
        if self._seen.stopped_by:
            raise StoppedError
        if self._log:
            self._log.poll()
            for gpu in self._crew.cards:
                if gpu.bus_id and self._log.lost(gpu.bus_id):
                    self._crew.expect_little_of(gpu)
        self._watcher.tick(self._seen)

    def _in_a_worker(self, seconds: float, job: str | Callable[..., object], *arguments: object) -> Any:
        """For the machine as a whole. None where the job met a problem."""
        if self._errand_worker is None:
            self._errand_worker = self._crew.new_worker()
        worker = self._errand_worker
        worker.ask(job, *arguments)
        self._crew.wait([worker], seconds)
        if not isinstance(worker.answer, Problem):
            return worker.answer
        self._seen.problems.append(worker.answer.at(self._seen.unfinished_step))
        self._dismiss_errand_worker()
        return None

    def _dismiss_errand_worker(self) -> None:
        if self._errand_worker:
            self._errand_worker.kill()
        self._errand_worker = None

    def _survey(self) -> None:
        seen, root = self._seen, self._settings.host_root
        self._begin("survey")
        seen.host = self._in_a_worker(IMPORT_SECONDS, describe_host, root)
        if seen.host and seen.host.gpus:  # first, since asking a sick card can itself log an Xid
            self._watch_log()
        self._limits.undo_a_killed_runs()
        if survey := self._in_a_worker(NVML_SECONDS, "survey", self._settings.deadline_seconds):
            seen.driver_version, seen.gpus = survey.driver_version, survey.gpus
            seen.versions["CUDA driver API"] = survey.cuda_version
        self._dismiss_errand_worker()  # a card's thread may hang in it
        if seen.gpus and not self._log:
            self._watch_log()
        seen.gpus = numbering.numbered(seen)
        self._limits.note_what_is_still_left()
        self._limits.note_what_is_expected()
        for gpu in seen.gpus:
            if gpu.bus_id:
                gpu.aer_before = aer.read_link(root, gpu.bus_id)

    def _watch_log(self) -> None:
        self._log = LogWatch(self._settings.host_root)
        self._seen.kernel_log = self._log.log

    def _test_cards(self) -> None:
        settings, crew = self._settings, self._crew
        if not numbering.disabled_cards_are_known(self._seen):
            return
        for gpu in self._seen.enabled_gpus:
            if not gpu.problems and (settings.allow_busy or not plan.other_users(gpu)):
                crew.take_on(gpu)
        between = BetweenCards(self._seen, crew) if len(crew.cards) > 1 else None
        borrows = self._seen.agent_installed and not settings.observe
        steps: dict[str, Callable[[], None]] = {
            **({"full_power": lambda: self._limits.wait_for_full_power(self._tick)} if borrows else {}),
            "limit": self._limits.hold_for_the_run,
            "start": self._start_cuda,
            "gemm": lambda: self._load("gemm", settings.gemm_seconds),
            "on_card": self._copy_on_card,
            "host_copies": self._copy_with_host,
            "burn": lambda: self._load("burn", settings.burn_seconds),
            "cpu_burn": self._burn_with_cpu,
            "steps": self._step_the_load,
            **({} if settings.observe else {"sweep": Sweep(self._seen, crew, self._limits).run}),
            "memory": self._test_memory,
        }
        for name, step in steps.items():
            if crew.cards:
                self._begin(name)
                step()
        if between and len(between.sound_cards) > 1:
            self._begin("peer_copy")
            between.copy()
        if between and settings.nccl:
            self._begin("all_reduce")
            between.all_reduce()
        if any(gpu.counters_before for gpu in self._seen.gpus):
            self._begin("counters")
            self._read_counters_again()

    def _read_counters_again(self) -> None:
        """Also of cards that left the run: an uncorrectable memory error ends the work that meets it."""
        crew = self._crew
        left = [
            gpu
            for gpu in self._seen.gpus
            if gpu.counters_before and not (crew.has(gpu) or gpu.needs_a_restart)
        ]
        for gpu in left:
            crew.take_on(gpu)
            crew.ask(gpu, "take_card", gpu.uuid)
        list(crew.answers(left, NVML_SECONDS))
        for gpu, counted in crew.ask_all(NVML_SECONDS, "read_counters"):
            gpu.counters_after = counted

    def _start_cuda(self) -> None:
        crew = self._crew
        for gpu, counted in crew.ask_all(NVML_SECONDS, "read_counters"):
            gpu.counters_before = counted
        crew.tell_all(IMPORT_SECONDS, "load_libraries")
        for gpu, (reference, versions) in crew.ask_all(START_SECONDS, "start", self._settings.gemm_size):
            gpu.reference = reference
            self._seen.versions |= versions

    def _load(self, step: LoadStep, seconds: float, origin: float | None = None) -> None:
        request = ("load", step, seconds, self._settings.allow_busy, origin)
        for gpu, load in self._crew.ask_all(seconds + 1, *request, reporting=True):
            gpu.loads[step], gpu.unfinished_load = load, None

    def _copy_on_card(self) -> None:
        seconds = plan.copy_seconds(self._settings)
        for gpu, copy in self._crew.ask_all(seconds, "copy_on_card", self._settings.buffer_bytes):
            gpu.copies["on_card"] = copy

    def _copy_with_host(self) -> None:
        """One card at a time: cards can share a switch, and all share the host's memory."""
        for card in self._crew.cards:
            self._crew.ask(card, "copy_with_host", self._settings.buffer_bytes)
            for gpu, copies in self._crew.answers([card], plan.copy_seconds(self._settings)):
                gpu.copies["host_to_card"], gpu.copies["card_to_host"] = copies

    def _burn_with_cpu(self) -> None:
        seconds = self._settings.cpu_burn_seconds
        cpu = CpuBurn(seconds)
        self._children.callback(cpu.child.kill)
        deadline = time.monotonic() + seconds + NVML_SECONDS + self._settings.deadline_seconds
        self._load("cpu_burn", seconds)
        if not self._crew.cards:  # hours of a soak may be left, with no card to load
            cpu.child.kill()
            return
        while cpu.child.exit_code(wait_seconds=0.2) is None and time.monotonic() < deadline:
            self._tick()
        self._seen.cpu_load = cpu.result()
        cpu.child.kill()

    def _step_the_load(self) -> None:
        self._load("steps", self._settings.step_seconds, time.monotonic() + _STEPS_BEGIN_AFTER_SECONDS)

    def _test_memory(self) -> None:
        crew, rounds = self._crew, self._settings.effort.memory_rounds
        for gpu in crew.cards:
            cap_mib = plan.memory_cap_mib(self._settings, gpu)
            crew.ask(gpu, "test_memory", cap_mib and cap_mib << 20, rounds, self._settings.allow_busy)
        largest_gib = max(gpu.memory_mib or 0 for gpu in crew.cards) / 1024
        seconds = START_SECONDS + (rounds + 2) * largest_gib * _MEMORY_SECONDS_PER_GIB_AND_ROUND
        for gpu, result in crew.answers(crew.cards, seconds):
            gpu.memory = result

    def _test_host(self) -> None:
        seen, settings = self._seen, self._settings
        if seen.driver_version is None:
            return
        if host := seen.host:
            self._begin("disk")
            seen.disk = self._in_a_worker(disk.longest_seconds(settings), disk.measure_disk, settings, host)
            seen.smart = (
                self._in_a_worker(smart.longest_seconds(settings), smart.read_smart, settings.host_root, host)
                or []
            )
        if settings.iperf_server:
            self._begin("network")
            seen.network = self._in_a_worker(
                network.longest_seconds(settings), network.measure_network, settings
            )

    def _read_the_kernels_errors(self) -> None:
        for gpu in self._seen.gpus:
            if gpu.bus_id:
                gpu.aer_after = aer.read_link(self._settings.host_root, gpu.bus_id)
        if self._log:
            self._log.finish()
