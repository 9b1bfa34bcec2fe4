"""The workers of the cards under test. A card that meets a problem leaves the run; the others go on."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from qual import plan
from qual.measurements import GpuMeasurements, Measurements, Problem
from qual.worker import Worker, wait_for_answers

# What a healthy machine may need for each kind of step. A worker gets this plus the user's slack.
NVML_SECONDS = 15
IMPORT_SECONDS = 120
START_SECONDS = 30
# A card that the kernel has reported off the bus is not worth the whole slack.
_LOST_CARD_SECONDS = 5

Answers = Iterator[tuple[GpuMeasurements, Any]]


class StoppedError(Exception):
    """A signal asked the run to end."""


def visible_devices(cards: list[GpuMeasurements]) -> str:
    return plan.visible_devices(cards, os.environ.get("CUDA_VISIBLE_DEVICES"))


class Crew:
    def __init__(self, seen: Measurements, tick: Callable[[], None], children: contextlib.ExitStack) -> None:
        self._seen, self._tick, self._children = seen, tick, children
        self._workers: dict[int, Worker] = {}

    @property
    def cards(self) -> list[GpuMeasurements]:
        return [self._seen.gpus[index] for index in self._workers]

    def has(self, gpu: GpuMeasurements) -> bool:
        return gpu.index in self._workers

    def new_worker(
        self, cards: list[GpuMeasurements] | None = None, reports_to: GpuMeasurements | None = None
    ) -> Worker:
        """One that ends with the run. Given cards, CUDA shows it no others."""
        environment = None if cards is None else {"CUDA_VISIBLE_DEVICES": visible_devices(cards)}
        worker = Worker(environment, reports_to)
        self._children.callback(worker.kill)
        return worker

    def take_on(self, gpu: GpuMeasurements) -> None:
        self._workers[gpu.index] = self.new_worker([gpu], gpu)

    def drop(self, gpu: GpuMeasurements) -> None:
        self._workers.pop(gpu.index).kill()

    def expect_little_of(self, gpu: GpuMeasurements) -> None:
        self._workers[gpu.index].patience_seconds = _LOST_CARD_SECONDS

    def wait(self, workers: Sequence[Worker], seconds: float, *, reporting: bool = False) -> None:
        slack = self._seen.settings.deadline_seconds
        wait_for_answers(
            workers, seconds + slack, self._tick, _LOST_CARD_SECONDS + slack if reporting else math.inf
        )

    def ask(self, gpu: GpuMeasurements, method: str, *arguments: object) -> None:
        self._workers[gpu.index].ask(method, *arguments)

    def answers(self, cards: list[GpuMeasurements], seconds: float, *, reporting: bool = False) -> Answers:
        """`reporting`: the step sends its counts as it goes, so silence alone shows a hang."""
        with contextlib.suppress(StoppedError):  # raised again once the answers that came are kept
            self.wait([self._workers[gpu.index] for gpu in cards], seconds, reporting=reporting)
        for gpu in cards:
            worker = self._workers[gpu.index]
            if isinstance(worker.answer, Problem):
                gpu.problems.append(worker.answer.at(self._seen.unfinished_step))
                self.drop(gpu)
            elif not worker.pending:
                yield gpu, worker.answer
        self._tick()

    def ask_all(self, seconds: float, method: str, *arguments: object, reporting: bool = False) -> Answers:
        for worker in self._workers.values():
            worker.ask(method, *arguments)
        return self.answers(self.cards, seconds, reporting=reporting)

    def tell_all(self, seconds: float, method: str) -> None:
        list(self.ask_all(seconds, method))
