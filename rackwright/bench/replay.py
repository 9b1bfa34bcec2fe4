"""Replaying a workload against an endpoint."""

import asyncio
import secrets
from collections.abc import Callable, Iterator
from contextlib import nullcontext

from qual.errors import InputError
from rackwright.bench.endpoint import Endpoint, Offer
from rackwright.bench.ledger import Ledger
from rackwright.bench.load import Load
from rackwright.bench.measurements import Measurements, Request
from rackwright.bench.process import fit_to_measure
from rackwright.bench.reuse import PerfectCache
from rackwright.bench.sessions import Player, Prompt, Visit
from rackwright.bench.stream import Chat
from rackwright.bench.workloads.model import Turn, Workload


async def replay(
    endpoint: Endpoint,
    workload: Workload,
    load: Load | None = None,
    *,
    offer: Offer | None = None,
    salt: str | None = None,
    stop: asyncio.Event | None = None,
    on_end: Callable[[Request], None] | None = None,
) -> Measurements:
    """Setting `stop` ends the run at once, with what it has measured. `on_end` must be quick.

    Each call has a new salt unless given one, so that it gains nothing from the cache of another.
    """
    if not any(session.turns for session in workload.sessions):
        raise InputError(f"{workload.name}: it holds no requests. Give another trace.")
    salt = secrets.token_hex(8) if salt is None else salt
    run = _Run(endpoint, workload, load or Load(), offer or Offer(), salt, on_end)
    with fit_to_measure():
        return await run.measure(stop or asyncio.Event())


class _Run:
    def __init__(
        self,
        endpoint: Endpoint,
        workload: Workload,
        load: Load,
        offer: Offer,
        salt: str,
        on_end: Callable[[Request], None] | None,
    ) -> None:
        self._workload, self._load, self._on_end = workload, load, on_end
        self._ledger = Ledger(load)
        self._chat = Chat(endpoint, self._ledger.now, load.timeout_seconds)
        self._player = Player(workload, load, salt, self._ledger, self._send)
        self._places = asyncio.Semaphore(load.most_in_flight) if load.most_in_flight else None
        self._sent: list[tuple[Request, Visit, Turn]] = []
        self._url, self._doubt = endpoint.url, offer.doubt_about(endpoint.model)
        self._refusal: str | None = None

    async def measure(self, stop: asyncio.Event) -> Measurements:
        await self._player.prepare()
        async with self._chat, asyncio.TaskGroup() as group:
            self._ledger.start_clock()
            endings = [self._player.play(), self._ledger.complete.wait(), stop.wait()]
            chores = [self._ledger.keep_time(), self._player.drafts.keep_writing()]
            tasks = [group.create_task(each) for each in endings + chores]
            await asyncio.wait(tasks[: len(endings)], return_when=asyncio.FIRST_COMPLETED)
            ended_seconds = self._ledger.now()
            for task in tasks:
                task.cancel()
        if self._refusal:
            raise InputError(f"{self._url}: {self._refusal} Give one of those.")
        start, end = self._ledger.close(ended_seconds)
        await self._mark_what_was_reusable()
        return Measurements(
            tuple(self._ledger.requests),
            self._ledger.started_at,
            start,
            end,
            interrupted=stop.is_set(),
            notes=(*self._chat.notes(), *self._notes(end)),
        )

    async def _send(self, prompt: Prompt, due_seconds: float) -> Request:
        if self._ledger.full:
            await asyncio.Future()  # until the run ends
        turn, session = prompt.turn, self._workload.sessions[prompt.visit.session]
        request = Request(session.name, due_seconds, turn.input_tokens, max(turn.output_tokens, 1))
        self._ledger.begin(request)
        queued_at = self._ledger.now()
        async with self._places or nullcontext():
            if self._places:
                request.queued_seconds = self._ledger.now() - queued_at
            self._sent.append((request, prompt.visit, turn))
            await self._chat.ask(request, prompt.draft.messages, prompt.conversation)
        self._ledger.end(request)
        if request.status == 200:
            self._doubt = None
        elif request.status == 404 and self._doubt:
            self._refusal = self._doubt
            self._ledger.complete.set()
        if self._on_end:
            self._on_end(request)
        return request

    async def _mark_what_was_reusable(self) -> None:
        cache = PerfectCache(self._workload)
        for request, visit, turn in self._sent:
            if request.chunks:
                request.reusable_tokens = cache.take(turn, visit.session, visit.repeat)
                await asyncio.sleep(0)  # another replay may still be measuring

    def _notes(self, end_seconds: float) -> Iterator[str]:
        load, sessions = self._load, len(self._workload.sessions)
        if load.users and not load.repeats and load.users > sessions:
            yield (
                f"The workload has sessions for only {sessions} of the {load.users} users. "
                "Give the run a duration, and they repeat."
            )
        if load.warm_up_seconds and end_seconds <= load.warm_up_seconds:
            yield "The run ended within its warm-up, so nothing was measured."
        if load.speed != 1:
            yield f"Recorded starts and pauses were played at {load.speed:g} times their speed."
