"""A worker process, and the parent's handle on it. Only workers call the driver, as any call can hang."""

import math
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

from qual.children import Child
from qual.hardware.errors import GPU_EXTRA_CURE
from qual.measurements import FAULT_CURE, GpuMeasurements, Load, Problem, Sample

_CRASH_CURE = "Check that the host has free memory and run again. If it repeats, report it with report.json."


class Worker:
    """Runs one function, or method of qual.checks.bench.Bench. `answer` is its result, or a Problem.

    What it reports on the way goes straight into `gpu`, whatever becomes of the step.
    """

    def __init__(
        self, environment: Mapping[str, str] | None = None, gpu: GpuMeasurements | None = None
    ) -> None:
        self._gpu = gpu or GpuMeasurements()
        self.connection, theirs = Pipe()
        with theirs:
            self._child = Child(
                [sys.executable, "-P", "-m", "qual.worker", str(theirs.fileno())],
                # NumPy would otherwise start a thread for every core, in every worker.
                environment={"OPENBLAS_NUM_THREADS": "1", **(environment or {})},
                pass_fds=[theirs.fileno()],
            )
        self.answer: Any = None
        self.pending = False
        self.progressed_at = time.monotonic()
        self.patience_seconds = math.inf  # with no progress

    def ask(self, method: str | Callable[..., object], *arguments: object) -> None:
        self.answer, self.pending, self.progressed_at = None, True, time.monotonic()
        try:
            self.connection.send((method, arguments))
        except OSError:
            self._note_crash()

    def receive(self) -> None:
        try:
            is_answer, message = self.connection.recv()
        except (EOFError, OSError):
            self._note_crash()
            return
        if is_answer:
            self.answer, self.pending = message, False
        elif isinstance(message, Sample):
            self._gpu.samples.append(message)
        elif isinstance(message, Load):
            self._gpu.unfinished_load, self.progressed_at = message, time.monotonic()

    def _note_crash(self) -> None:
        cause = f"its worker ended with code {self._child.exit_code(wait_seconds=2)}"
        if output := self._child.last_output():
            cause += f" ({output})"
        self.answer, self.pending = Problem(kind="crash", cause=cause, cure=_CRASH_CURE), False

    def kill(self) -> None:
        self._child.kill()
        self.connection.close()


def wait_for_answers(
    workers: Sequence[Worker], seconds: float, tick: Callable[[], None], patience_seconds: float = math.inf
) -> None:
    """Give every worker an answer within `seconds`. `tick` runs often, and may raise to give up.

    A load reports its counts as it goes, so a hang early in a long one is seen after `patience_seconds`.
    Samples are no sign of life: NVML can answer while CUDA hangs.
    """
    deadline = time.monotonic() + seconds
    while pending := [worker for worker in workers if worker.pending]:
        tick()
        now = time.monotonic()
        wait([worker.connection for worker in pending], timeout=0.2)
        for worker in pending:
            while worker.pending and worker.connection.poll():
                worker.receive()
            patience = min(patience_seconds, worker.patience_seconds)
            if worker.pending and (now > deadline or now > worker.progressed_at + patience):
                worker.kill()
                cause = f"no answer within {seconds if now > deadline else patience:.0f} s"
                worker.answer, worker.pending = Problem(kind="hang", cause=cause, cure=FAULT_CURE), False


def _unforeseen(error: Exception) -> Problem:
    if isinstance(error, ImportError):
        cause = f"a Python package is missing or broken ({error})"
        return Problem(kind="unavailable", cause=cause, cure=GPU_EXTRA_CURE)
    return Problem(kind="crash", cause=f"{type(error).__name__}: {error}", cure=_CRASH_CURE)


def _serve(connection: Connection) -> None:
    lock = threading.Lock()  # the sampling thread sends too

    def send(message: object, *, is_answer: bool = False) -> None:
        with lock:
            connection.send((is_answer, message))

    bench = None
    while True:
        method, arguments = connection.recv()
        try:
            from qual.checks.bench import Bench

            bench = bench or Bench(send)
            answer = (getattr(bench, method) if isinstance(method, str) else method)(*arguments)
        except Exception as error:
            answer = (bench and bench.explain(error)) or _unforeseen(error)
        send(answer, is_answer=True)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
