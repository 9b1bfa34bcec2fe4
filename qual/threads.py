"""A thread for each card, since a call to one can hang and must not hide the others."""

import threading
import time
from collections.abc import Callable, Iterable
from typing import Any


def run_each(job: Callable[..., None], arguments: Iterable[tuple[Any, ...]], seconds: float) -> list[bool]:
    """Whether each call ended within `seconds`. One that did not is left behind."""
    threads = [threading.Thread(target=job, args=each, daemon=True) for each in arguments]
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return [not thread.is_alive() for thread in threads]
