"""A run or a sweep: each load is replayed beside the controller's readings, judged and saved in turn."""

import asyncio
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from qual.errors import InputError
from qual.progress import progress
from rackwright.bench import sentences
from rackwright.bench.boundary import Boundary
from rackwright.bench.endpoint import Endpoint, Offer
from rackwright.bench.load import Load
from rackwright.bench.measurements import Measurements, Request
from rackwright.bench.replay import replay
from rackwright.bench.report import BenchReport, Raw, Subject, Terms, WorkloadRecord, judge
from rackwright.bench.storage import ResultFolder
from rackwright.bench.sweep import Result, result_of
from rackwright.bench.telemetry import StatusSource, sampling
from rackwright.bench.workloads.model import Workload


@dataclass(frozen=True)
class Target:
    endpoint: Endpoint
    # These come with an inventory.
    controller: StatusSource | None = None
    boundary: Boundary | None = None
    contexts_tokens: Sequence[int | None] = ()  # of the model, on each node


class Runner:
    def __init__(
        self,
        target: Target,
        workload: Workload,
        loads: Sequence[Load],
        terms: Terms,
        folder: ResultFolder | None,
        say: Callable[[str], None],
    ) -> None:
        self._target, self._workload, self._loads, self._terms = target, workload, loads, terms
        self._folder, self._say, self._record = folder, say, WorkloadRecord.of(workload)
        self._stop = asyncio.Event()
        self.unsaved: InputError | None = None

    def unmeasured(self, why: str) -> BenchReport:
        nothing = Raw(measurements=Measurements((), time.time(), 0, 0))
        return self._judge(self._loads[0], nothing).model_copy(update={"reason": why})

    async def measure(self, offer: Offer) -> Result:
        """SIGINT and SIGTERM end it at once, with what it has."""
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._stop.set)
        for note in self._workload.notes:
            self._say(note)
        points = []
        for load in self._loads:
            self._say(f"Replaying with {sentences.load_text([load])}. Ctrl-C keeps the figures.")
            points.append(self._judge(load, await self._replay(load, offer)))
            result = result_of(points, [each.users for each in self._loads if each.users])
            self._save(result)
            # More users would not help a server that answers nobody.
            if self._stop.is_set() or self.unsaved or (points[-1].failed and not points[-1].succeeded):
                break
        return result

    async def _replay(self, load: Load, offer: Offer) -> Raw:
        target = self._target
        async with sampling(target.controller) if target.controller else nullcontext() as telemetry:
            if telemetry and telemetry.misses:
                self._say(f"Warning: power cannot be read. {telemetry.misses[0].why}")
            with progress("No request has ended yet") as show:
                # With no salt given, each point gets a new one, and nothing from the cache of the last.
                measurements = await replay(
                    target.endpoint, self._workload, load, offer=offer, stop=self._stop, on_end=_Tally(show)
                )
        return Raw(measurements=measurements, telemetry=telemetry, boundary=target.boundary)

    def _judge(self, load: Load, raw: Raw) -> BenchReport:
        endpoint = self._target.endpoint
        subject = Subject(url=endpoint.url, model=endpoint.model, workload=self._record, load=load)
        return judge(subject, raw, self._terms)

    def _save(self, result: Result) -> None:
        """A disk that has filled must not cost the figures, which can still be printed."""
        try:
            if self._folder:
                self._folder.write(result)
        except InputError as error:
            self.unsaved = error


@dataclass
class _Tally:
    show: Callable[[str], None]
    ended: int = 0
    failed: int = 0
    first_cause: str = ""

    def __call__(self, request: Request) -> None:
        self.ended += 1
        if request.failure:
            self.failed += 1
            self.first_cause = self.first_cause or f", first with {request.failure.value}: {request.detail}"
        self.show(f"{self.ended:,} ended, {self.failed:,} failed{self.first_cause}")
