"""Sampling the power controller while a workload runs. It records, and judges nothing."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, Protocol

from pydantic import BaseModel, ConfigDict, Field

from qual.errors import RackwrightError
from qual.words import printable
from rackwright.power.timing import FRESH_SECONDS

INTERVAL_SECONDS = 1.0


class StatusSource(Protocol):
    """A connection to the controller, which nothing else uses while it is sampled."""

    def ask_json(self, method: str, path: str) -> dict[str, Any]: ...


class _Reading(BaseModel):
    """None is a figure that could not be had. It is never zero."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class NodeSample(_Reading):
    online: bool
    in_service: bool = True  # enrolled, and neither in maintenance nor stopped
    limits_watts: tuple[float | None, ...]  # by GPU number
    draws_watts: tuple[float | None, ...]


class LoadSample(_Reading):
    """At the wall."""

    limit_watts: float | None  # after derating or reserve. None for a group with no budget
    counted_watts: float  # what the cards' limits allow
    model_watts: float | None  # the cards' readings plus the profile's host load, if every card was read
    model_at_least_watts: float  # without the cards and hosts that are silent
    model_at_most_watts: float  # with those at their limits


class CircuitSample(LoadSample):
    """With the circuit's other load."""

    measured_watts: float | None  # by its meter


class GroupSample(LoadSample):
    mode: str
    budget_watts: float | None


class Sample(_Reading):
    at_unix_seconds: float  # on this machine's clock, like the requests
    nodes: dict[str, NodeSample]
    circuits: dict[str, CircuitSample]
    groups: dict[str, GroupSample]


class Miss(_Reading):
    at_unix_seconds: float
    why: str


class Telemetry(BaseModel):
    interval_seconds: float = Field(default=INTERVAL_SECONDS, gt=0)
    gpu_names: dict[str, list[str]] = {}  # the kinds of card that each node reported
    samples: list[Sample] = []
    misses: list[Miss] = []

    @property
    def simulated(self) -> bool:
        return any("(simulated)" in name for names in self.gpu_names.values() for name in names)

    @property
    def longest_step_seconds(self) -> float:
        """Readings that lie further apart say nothing of the time between them."""
        return max(FRESH_SECONDS, 2 * self.interval_seconds)

    def record(self, status: Mapping[str, Any], at_unix_seconds: float) -> None:
        """`status` is the answer to /v1/status."""
        self.samples.append(
            Sample(
                at_unix_seconds=at_unix_seconds,
                nodes={name: _node_sample(node) for name, node in status["nodes"].items()},
                circuits=status["circuits"],
                groups=status["groups"],
            )
        )
        for name, node in status["nodes"].items():
            if kinds := {card["name"] for card in node["gpus"]}:
                self.gpu_names[name] = sorted(kinds.union(self.gpu_names.get(name, ())))


def _node_sample(node: Mapping[str, Any]) -> NodeSample:
    # As the controller has it, a disabled card that its node does not list is gone, and draws nothing.
    draws_watts = dict.fromkeys(node["disabled_gpus"] if node["online"] and node["gpus"] else (), 0.0)
    draws_watts |= {card["number"]: card["draw_watts"] for card in node["gpus"]}
    return NodeSample(
        online=node["online"],
        in_service=node["state"] == "enrolled" and node["stop"] is None,
        limits_watts=node["limits_watts"],
        draws_watts=tuple(draws_watts.get(number) for number in range(len(node["limits_watts"]))),
    )


@asynccontextmanager
async def sampling(
    source: StatusSource,
    interval_seconds: float = INTERVAL_SECONDS,
    clock: Callable[[], float] = time.time,
) -> AsyncIterator[Telemetry]:
    """Samples before the block, all through it, and after it. A controller that is away leaves misses."""
    telemetry, done = Telemetry(interval_seconds=interval_seconds), asyncio.Event()

    def sample() -> None:
        try:
            status = source.ask_json("GET", "/v1/status")
            telemetry.record(status, clock())
        except RackwrightError as error:
            telemetry.misses.append(Miss(at_unix_seconds=clock(), why=printable(str(error))))
        except (AttributeError, KeyError, TypeError, ValueError):
            why = "The controller's status could not be read. Run site.yml, so that it is of this release."
            telemetry.misses.append(Miss(at_unix_seconds=clock(), why=why))

    async def keep_sampling() -> None:
        loop = asyncio.get_running_loop()
        due_seconds = loop.time()
        while True:
            due_seconds = max(due_seconds + interval_seconds, loop.time())
            with suppress(TimeoutError):
                async with asyncio.timeout_at(due_seconds):
                    await done.wait()
            is_last = done.is_set()
            await asyncio.to_thread(sample)
            if is_last:
                return

    await asyncio.to_thread(sample)
    sampler = asyncio.create_task(keep_sampling())
    try:
        yield telemetry
    finally:
        done.set()
        await sampler
