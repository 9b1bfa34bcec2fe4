"""When the controller steps."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping

from prometheus_client import CollectorRegistry, Histogram

from qual.errors import UnavailableError
from rackwright.power.controller.controller import Controller
from rackwright.power.messages import Order

log = logging.getLogger(__name__)

_INTERVAL_SECONDS = 0.4
# Reports that answer the same step arrive close together, and one step serves them all.
_SHORTEST_REST_SECONDS = 0.005
_BUCKETS_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)


class Stepper:
    def __init__(self, controller: Controller) -> None:
        self.problem: str | None = None  # why the last step failed
        self.metrics = CollectorRegistry()
        self._controller = controller
        self._due, self._done = asyncio.Event(), asyncio.Event()
        self._durations = Histogram(
            "rackwright_controller_step_seconds",
            "Time to decide and send one round of orders.",
            buckets=_BUCKETS_SECONDS,
            registry=self.metrics,
        )

    def hurry(self) -> None:
        self._due.set()

    async def next_step(self) -> None:
        """Returns after a step that began after the call."""
        await self._done.wait()

    async def run(self, deliver: Callable[[Mapping[str, Order]], Awaitable[None]]) -> None:
        loop = asyncio.get_running_loop()
        while True:
            self._due.clear()
            done, self._done = self._done, asyncio.Event()
            timer, began_seconds = loop.call_later(_INTERVAL_SECONDS, self.hurry), time.monotonic()
            await deliver(self._step())
            took_seconds = time.monotonic() - began_seconds
            self._durations.observe(took_seconds)
            done.set()
            # However urgent the next step is, reports get half of the time. A long stall earns no more.
            await asyncio.sleep(min(max(took_seconds, _SHORTEST_REST_SECONDS), 1))
            if self.problem:
                await asyncio.sleep(_INTERVAL_SECONDS)
            await self._due.wait()
            timer.cancel()

    def _step(self) -> Mapping[str, Order]:
        """What cannot be stored is not sent. Leases then run out, and the nodes hold their shares."""
        try:
            orders = self._controller.step()
        except UnavailableError as error:
            if str(error) != self.problem:
                log.error("%s", error)
            self.problem = str(error)
            return self._controller.last_words()
        if self.problem:
            log.info("the controller steps again")
        self.problem = None
        return orders
