"""Waits that end early when the run is interrupted."""

import threading
import time
from collections.abc import Callable

from qual.errors import RackwrightError

_SHORTEST_PAUSE_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 10


class RunInterruptedError(RackwrightError):
    def __init__(self) -> None:
        super().__init__("The run was interrupted. Run it again.")


class Patience:
    def __init__(self) -> None:
        self._interrupted = threading.Event()

    def interrupt(self) -> None:
        self._interrupted.set()

    def pause(self, seconds: float = 0) -> None:
        if self._interrupted.wait(seconds):
            raise RunInterruptedError

    def until(self, condition: Callable[[], object], seconds: float) -> bool:
        """Whether it came true. The longer it takes, the less often it is asked."""
        start = time.monotonic()
        while True:
            waited_seconds = (
                time.monotonic() - start
            )  # before asking, so that a slow "no" is not the last word
            if condition():
                return True
            if waited_seconds > seconds:
                return False
            self.pause(min(max(waited_seconds / 10, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS))
