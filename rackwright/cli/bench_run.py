"""A run of `rackwright bench`, from the first look at the server to the last saved point."""

import asyncio
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from qual.errors import InputError, UnavailableError
from qual.words import printable
from rackwright.bench import sentences
from rackwright.bench.boundary import Boundary, boundary_of
from rackwright.bench.endpoint import Endpoint, Offer, look
from rackwright.bench.load import Load
from rackwright.bench.measurements import Measurements, Request
from rackwright.bench.replay import replay
from rackwright.bench.report import BenchReport, Raw, Subject, Terms, WorkloadRecord, judge
from rackwright.bench.storage import ResultFolder
from rackwright.bench.sweep import Result, result_of
from rackwright.bench.telemetry import StatusSource, sampling
from rackwright.bench.workloads.model import Workload
from rackwright.bench.workloads.scaling import MIN_CONTEXT_TOKENS
from rackwright.bench.workloads.tracefile import MAX_TOKENS
from rackwright.cli.bench_endpoint import choose_endpoint
from rackwright.cli.bench_stored import show
from rackwright.power.display.feed import TIMEOUT_SECONDS

_PROGRESS_SECONDS = 10


@dataclass(frozen=True)
class Target:
    endpoint: Endpoint
    # These come with an inventory.
    controller: StatusSource | None = None
    boundary: Boundary | None = None
    context_tokens: int | None = None


@dataclass(frozen=True)
class Order:
    loads: Sequence[Load]
    workload_for: Callable[..., Workload]  # takes context_tokens
    context_tokens: int | None
    terms: Terms


def find_target(
    url: str | None,
    model: str | None,
    key_file: Path | None,
    ca_file: Path | None,
    sources: Sequence[str] | None,
) -> Target:
    if url is not None and not sources:
        return Target(choose_endpoint(url, model, key_file, ca_file, None))
    from rackwright.cli.bench_site import read_site
    from rackwright.cli.remote import connect_as_operator

    try:
        site, gateway = read_site(sources or [])
    except InputError as error:
        raise (
            error if sources else InputError(f"{error}\nOr name any server with --url and --model.")
        ) from None
    endpoint = choose_endpoint(url, model, key_file, ca_file, (site, gateway))
    declared = (node.models[endpoint.model] for node in site.nodes.values() if endpoint.model in node.models)
    return Target(
        endpoint,
        connect_as_operator(sources or [], TIMEOUT_SECONDS),
        boundary_of(site, endpoint.model),
        min(filter(None, (each.context_tokens for each in declared)), default=None),
    )


def run(target: Target, order: Order, out: Path | None, *, as_json: bool) -> int:
    """Returns the exit code."""
    _refuse_prices_in_vain(target, order.terms)
    folder = ResultFolder(out) if out else None
    try:
        offer, absence = asyncio.run(look(target.endpoint)), None
    except UnavailableError as error:
        offer, absence = Offer(), str(error)
    workload = order.workload_for(context_tokens=_context_tokens(order, offer, target))
    runner = _Runner(target, order, workload, offer, folder)
    result = runner.unmeasured(absence) if absence else asyncio.run(runner.measure())
    code = show(result, as_json=as_json)
    if runner.unsaved:
        raise runner.unsaved
    if folder and not absence:
        _tell(f"The report is {folder.page}")
    return code


def _refuse_prices_in_vain(target: Target, terms: Terms) -> None:
    if target.boundary is None and terms.prices.per_kwh is not None:
        raise InputError("--price-per-kwh needs the controller's readings of power. Name the site with -i.")
    if target.boundary is None and terms.prices.per_gpu_hour is not None and terms.prices.gpus is None:
        raise InputError("--price-per-gpu-hour needs a count of GPUs. Give --gpus, or name the site with -i.")


def _context_tokens(order: Order, offer: Offer, target: Target) -> int | None:
    if order.context_tokens is not None:
        return order.context_tokens
    found = offer.context_tokens or target.context_tokens
    return found if found and MIN_CONTEXT_TOKENS <= found <= MAX_TOKENS else None


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


class _Runner:
    def __init__(
        self, target: Target, order: Order, workload: Workload, offer: Offer, folder: ResultFolder | None
    ) -> None:
        self._target, self._order, self._workload, self._offer = target, order, workload, offer
        self._folder, self._record = folder, WorkloadRecord.of(workload)
        self._stop = asyncio.Event()
        self._ended = self._failed = 0
        self.unsaved: InputError | None = None

    def unmeasured(self, why: str) -> BenchReport:
        nothing = Raw(measurements=Measurements((), time.time(), 0, 0))
        return self._judge(self._order.loads[0], nothing).model_copy(update={"reason": why})

    async def measure(self) -> Result:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._stop.set)
        for note in self._workload.notes:
            _tell(note)
        points = []
        for load in self._order.loads:
            _tell(f"Replaying with {sentences.load_text([load])}. Ctrl-C keeps the figures.")
            points.append(self._judge(load, await self._replay(load)))
            result = result_of(points, [each.users for each in self._order.loads if each.users])
            self._save(result)
            # More users would not help a server that answers nobody.
            if self._stop.is_set() or self.unsaved or (points[-1].failed and not points[-1].succeeded):
                break
        return result

    async def _replay(self, load: Load) -> Raw:
        target, self._ended, self._failed = self._target, 0, 0
        async with sampling(target.controller) if target.controller else nullcontext() as telemetry:
            if telemetry and telemetry.misses:
                _tell(f"Warning: power cannot be read. {telemetry.misses[0].why}")
            progress = asyncio.create_task(self._keep_telling())
            try:
                # With no salt given, each point gets a new one, and nothing from the cache of the last.
                measurements = await replay(
                    target.endpoint,
                    self._workload,
                    load,
                    offer=self._offer,
                    stop=self._stop,
                    on_end=self._count,
                )
            finally:
                progress.cancel()
        return Raw(measurements=measurements, telemetry=telemetry, boundary=target.boundary)

    def _count(self, request: Request) -> None:
        self._ended += 1
        self._failed += request.failure is not None
        if request.failure and self._failed == 1:
            _tell(f"A request failed with {request.failure.value}: {request.detail}")

    async def _keep_telling(self) -> None:
        began_seconds = time.monotonic()
        while True:
            await asyncio.sleep(_PROGRESS_SECONDS)
            _tell(f"{time.monotonic() - began_seconds:.0f} s: {self._ended:,} ended, {self._failed:,} failed")

    def _judge(self, load: Load, raw: Raw) -> BenchReport:
        endpoint = self._target.endpoint
        subject = Subject(url=endpoint.url, model=endpoint.model, workload=self._record, load=load)
        return judge(subject, raw, self._order.terms)

    def _save(self, result: Result) -> None:
        """A disk that has filled must not cost the figures, which can still be printed."""
        try:
            if self._folder:
                self._folder.write(result)
        except InputError as error:
            self.unsaved = error
