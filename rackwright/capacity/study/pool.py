"""Independent simulations, side by side in several processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass

from qual.errors import UnavailableError
from rackwright.bench.workloads.model import Workload
from rackwright.capacity.model.replica import Replica
from rackwright.capacity.simulation.load import Load
from rackwright.capacity.simulation.outcome import Run
from rackwright.capacity.simulation.run import Dynamic, Limits, simulate
from rackwright.power.allocation.plan import Curve
from rackwright.site.model import Site

_DYNAMIC_COSTS_TIMES = 4


@dataclass(frozen=True)
class Job:
    site: Site
    replicas: Mapping[str, Replica]
    load: Load
    limits: Limits
    seconds: float
    seed: int
    curves: Mapping[str, tuple[Curve, ...]]

    @property
    def effort(self) -> float:
        times = _DYNAMIC_COSTS_TIMES if isinstance(self.limits, Dynamic) else 1
        return times * len(self.replicas) * self.seconds

    def run(self, workload: Workload) -> Run:
        return simulate(
            self.site,
            self.replicas,
            workload,
            self.load,
            self.limits,
            seconds=self.seconds,
            seed=self.seed,
            curves=self.curves,
        )


# Gives each job's place in the list and its run, as they end.
Runner = Callable[[Sequence[Job]], Iterator[tuple[int, Run]]]

_workload: Workload  # of a worker, which is sent it once


@contextmanager
def runner(workload: Workload, processes: int) -> Iterator[Runner]:
    if processes == 1:
        yield lambda jobs: enumerate(job.run(workload) for job in jobs)
        return
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start_worker, (workload,))

    def run_all(jobs: Sequence[Job]) -> Iterator[tuple[int, Run]]:
        longest_first = sorted(range(len(jobs)), key=lambda at: -jobs[at].effort)
        try:
            with _interrupt_held():  # a worker that is still importing would answer it with a traceback
                places = {pool.submit(_work, jobs[at]): at for at in longest_first}
            for future in as_completed(places):
                yield places[future], future.result()
        except BrokenProcessPool:
            raise UnavailableError(
                "A simulating process was killed, perhaps for lack of memory. "
                "Try fewer --processes or --hours."
            ) from None

    try:
        yield run_all
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _interrupt_held() -> Iterator[None]:
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})


def _start_worker(workload: Workload) -> None:
    global _workload
    _workload = workload
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, with no traceback
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(job: Job) -> Run:
    return job.run(_workload)
