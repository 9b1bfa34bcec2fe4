"""The lock that keeps the daemon and a command from setting cards from different shares."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Longer than a round holds it, even one that waits for a card.
PATIENCE_SECONDS = 3.0
_PAUSE_SECONDS = 0.02


@contextmanager
def held(path: Path) -> Iterator[None]:
    descriptor = None
    # On a disk that takes no writes the share cannot change, and must still be applied.
    with suppress(OSError):
        descriptor = _acquire(path)
    try:
        yield
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _acquire(path: Path) -> int:
    """A holder that is dead or frozen loses the lock: it keeps only a file that has no name any more."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (descriptor := _try(path)) is None:
        time.sleep(_PAUSE_SECONDS)
        if _holder_is_dead(path) or time.monotonic() >= deadline:
            path.unlink(missing_ok=True)
    return descriptor


def _try(path: Path) -> int | None:
    try:
        # Anyone who can open the lock can hold it, and so stall the agent.
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if isinstance(error, BlockingIOError):
            return None
        raise
    holder = b"%10d" % os.getpid()
    with suppress(OSError):
        if os.pread(descriptor, len(holder), 0) != holder:
            os.pwrite(descriptor, holder, 0)
    return descriptor


def _holder_is_dead(path: Path) -> bool:
    """A killed process keeps its files open while one of its threads hangs in the driver."""
    try:
        return "State:\tZ" in Path(f"/proc/{int(path.read_bytes())}/status").read_text(errors="replace")
    except (OSError, ValueError):
        return False
