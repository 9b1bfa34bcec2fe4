"""Signs of life from long work, on stderr: one line that changes on a terminal, and plain lines in a log."""

import contextlib
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import TextIO

from qual.words import printable

_CLEAR_LINE = "\r\x1b[K"
_SECONDS_BETWEEN_FRAMES = 0.5
# In a log, the gap between lines grows with the work's age, from the first of these to the second.
_SECONDS_BETWEEN_LINES = (10, 300)


@contextlib.contextmanager
def progress(doing: str, stream: TextIO | None = None) -> Iterator[Callable[[str], None]]:
    """Shows `doing` with the time so far. The function that it gives replaces the text.

    Work that ends quickly shows nothing. It runs a thread, so start no process by fork inside.
    """
    out, started, done = stream or sys.stderr, time.monotonic(), threading.Event()
    if out is None:  # started with stderr closed
        yield lambda _: None
        return
    on_terminal = out.isatty()

    def say(text: str) -> None:
        nonlocal doing
        doing = text

    def show() -> None:
        least, most = (_SECONDS_BETWEEN_FRAMES,) * 2 if on_terminal else _SECONDS_BETWEEN_LINES
        seconds = 0.0
        with contextlib.suppress(OSError, ValueError):  # a closed terminal must not cost the work
            while not done.wait(min(most, max(least, seconds / 2))):
                seconds = time.monotonic() - started
                line = f"{seconds:5.0f} s  {printable(doing)}"
                width = shutil.get_terminal_size().columns - 1
                out.write(_CLEAR_LINE + line[:width] if on_terminal else line + "\n")
                out.flush()
            if on_terminal and seconds:
                out.write(_CLEAR_LINE)
                out.flush()

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield say
    finally:
        done.set()
        thread.join()
