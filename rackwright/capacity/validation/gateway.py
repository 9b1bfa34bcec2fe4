"""The live service: load through the gateway, steered so that each replica gets its part."""

import asyncio
import secrets
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from qual.errors import UnavailableError
from rackwright.bench.endpoint import Endpoint
from rackwright.bench.load import Load
from rackwright.bench.measurements import Measurements, Request
from rackwright.bench.replay import replay
from rackwright.bench.stream import ask_once
from rackwright.bench.workloads.model import Workload
from rackwright.capacity.validation.boundary import Boundary
from rackwright.capacity.validation.ports import Clock
from rackwright.words import listing

_PROBE_SECONDS = 10
_PROBES_AT_ONCE = 64
# Rounds of twice as many keys as the site has replicas. They miss one by chance once in 10^7 times.
_LEAST_ROUNDS = 8


def deal(workload: Workload, hands: int) -> list[Workload]:
    """Like cards. With fewer sessions than hands, some hands are the same."""
    sessions = tuple(each for each in workload.sessions if each.turns)
    return [replace(workload, sessions=sessions[hand % len(sessions) :: hands]) for hand in range(hands)]


class Gateway:
    def __init__(self, endpoint: Endpoint, workload: Workload, boundary: Boundary) -> None:
        self._endpoint = endpoint
        self._workloads = deal(workload, boundary.baseline_count)
        self._replicas = {each.name: each.replicas for each in boundary.members}
        self._keys: dict[str, str] = {}  # by replica

    def find_keys(
        self, site_replicas: int, clock: Clock, patience_seconds: float, say: Callable[[str], None]
    ) -> None:
        """A conversation key for each replica, by trying. The gateway's hash is consistent, so a key that
        was found while all were ready stays with its replica, whichever others are parked."""
        wanted = [each for replicas in self._replicas.values() for each in replicas]
        deadline, rounds, failure = clock.now() + patience_seconds, 0, ""
        while missing := [each for each in wanted if each not in self._keys]:
            if rounds >= _LEAST_ROUNDS:
                if clock.now() >= deadline:
                    raise UnavailableError(
                        f"{listing(missing)}: no answer of {self._endpoint.model} came from there{failure}. "
                        "Wait for the model to load, or run site.yml. Requests must go through the gateway."
                    )
                if rounds == _LEAST_ROUNDS:
                    say(f"Waiting up to {patience_seconds:g} s for the model on {listing(missing)}.")
            clock.sleep(1 if rounds >= _LEAST_ROUNDS else 0)
            rounds += 1
            keys = [secrets.token_hex(8) for _ in range(2 * site_replicas)]
            for key, answer in zip(keys, self._probe(keys), strict=True):
                if answer.succeeded and answer.replica:
                    self._keys.setdefault(answer.replica, key)
                elif answer.failure:
                    failure = f" ({answer.detail})"
            if self._keys.keys() >= set(wanted):
                # One that was found early may have stood in for a replica that is ready by now.
                for moved in self.unready(list(self._replicas)):
                    del self._keys[moved]

    def unready(self, nodes: Sequence[str]) -> dict[str, str]:
        replicas = [each for node in nodes for each in self._replicas[node]]
        answers = self._probe(self._keys[each] for each in replicas)
        return {
            replica: answer.detail or f"{answer.replica} answered in its place"
            for replica, answer in zip(replicas, answers, strict=True)
            if not answer.succeeded or answer.replica != replica
        }

    def start(self, hands: Mapping[str, int], load: Load) -> "Replays":
        def steered(node: str) -> Load:
            return replace(load, conversation_keys=tuple(self._keys[each] for each in self._replicas[node]))

        return Replays(
            self._endpoint, {node: (self._workloads[hand], steered(node)) for node, hand in hands.items()}
        )

    def _probe(self, keys: Iterable[str]) -> list[Request]:
        async def probe_all() -> list[Request]:
            places = asyncio.Semaphore(_PROBES_AT_ONCE)

            async def probe(key: str) -> Request:
                async with places:
                    return await ask_once(self._endpoint, key, _PROBE_SECONDS)

            return await asyncio.gather(*map(probe, keys))

        return asyncio.run(probe_all())


class Replays:
    """One for each node, on a thread of their own, so that asking the controller holds up no request."""

    def __init__(self, endpoint: Endpoint, plans: Mapping[str, tuple[Workload, Load]]) -> None:
        self._endpoint, self._plans = endpoint, plans
        self._stops = {node: asyncio.Event() for node in plans}
        self._begun = threading.Event()
        thread = ThreadPoolExecutor(1)
        self._seen = thread.submit(asyncio.run, self._replay_all())
        thread.shutdown(wait=False)
        self._begun.wait()

    @property
    def done(self) -> bool:
        return self._seen.done()

    def rest(self, node: str) -> None:
        with suppress(RuntimeError):  # the loop is closed: all have ended
            self._loop.call_soon_threadsafe(self._stops[node].set)

    def stop(self) -> Mapping[str, Measurements]:
        for node in self._plans:
            self.rest(node)
        return self._seen.result()

    async def _replay_all(self) -> dict[str, Measurements]:
        self._loop = asyncio.get_running_loop()
        self._begun.set()
        # Each replay makes up its own salt, so none gains from the cache of an earlier step.
        replays = (
            replay(self._endpoint, *plan, stop=self._stops[node]) for node, plan in self._plans.items()
        )
        return dict(zip(self._plans, await asyncio.gather(*replays), strict=True))
