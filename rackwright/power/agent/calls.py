"""Driver calls with a deadline. A call to a hung card never returns, and cannot be cancelled."""

import threading
from collections.abc import Callable, Mapping, Sequence
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

_Result = TypeVar("_Result")


class Call(Generic[_Result]):
    """Lighter than a Future, of which a round would make a dozen."""

    __slots__ = ("_error", "_job", "_result", "has_ended")

    def __init__(self, job: Callable[[], _Result]) -> None:
        self._job = job
        self._error: Exception | None = None
        self.has_ended = False

    def run(self) -> None:
        try:
            self._result = self._job()
        except Exception as error:
            self._error = error
        self.has_ended = True

    def result(self) -> _Result:
        if self._error:
            raise self._error
        return self._result


class Calls:
    """For one calling thread."""

    def __init__(self) -> None:
        self._late: dict[str, Call[Any]] = {}
        self._queue: SimpleQueue[tuple[Call[Any], Sequence[Call[Any]], threading.Event]] = SimpleQueue()
        self._worker_count = 0

    @property
    def any_hangs(self) -> bool:
        return not all(call.has_ended for call in self._late.values())

    def together(
        self, jobs: Mapping[str, Callable[[], _Result]], patience_seconds: float, *, late_is_good: bool
    ) -> dict[str, Call[_Result]]:
        """Run the jobs at once, and return those that end in time, by name.

        A job that still hangs from before is neither started nor awaited again, so it costs one thread and
        one wait in all. Once it ends, its result is used if `late_is_good`; otherwise it runs afresh.
        """
        calls: dict[str, Call[_Result]] = {}
        fresh = []
        for name, job in jobs.items():
            call = self._late.get(name)
            if call is None or (call.has_ended and not late_is_good):
                fresh.append(call := Call(job))
            calls[name] = call
        if fresh:
            self._run(fresh, patience_seconds)
        ended = {}
        for name, call in calls.items():
            if call.has_ended:
                ended[name] = call
                self._late.pop(name, None)
            else:
                self._late[name] = call
        return ended

    def forget_ended(self) -> None:
        self._late = {name: call for name, call in self._late.items() if not call.has_ended}

    def _run(self, calls: Sequence[Call[Any]], patience_seconds: float) -> None:
        while self._worker_count < len(calls) + len(self._late):
            # Not an executor: Python joins those threads at exit.
            threading.Thread(target=self._work, daemon=True).start()
            self._worker_count += 1
        all_ended = threading.Event()
        for call in calls:
            self._queue.put((call, calls, all_ended))
        all_ended.wait(patience_seconds)

    def _work(self) -> None:
        while True:
            call, batch, all_ended = self._queue.get()
            call.run()
            if all(each.has_ended for each in batch):
                all_ended.set()
