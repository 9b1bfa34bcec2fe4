import io
import threading

from qual import progress as module
from qual.progress import progress


class Stream(io.StringIO):
    def __init__(self, *, terminal):
        super().__init__()
        self.terminal, self.written = terminal, threading.Event()

    def isatty(self):
        return self.terminal

    def flush(self):
        if "second" in self.getvalue():
            self.written.set()


def shown(monkeypatch, *, terminal):
    monkeypatch.setattr(module, "_SECONDS_BETWEEN_LINES", (0.01, 0.01))
    monkeypatch.setattr(module, "_SECONDS_BETWEEN_FRAMES", 0.01)
    stream = Stream(terminal=terminal)
    with progress("first", stream) as say:
        say("second\x1b[2J")
        assert stream.written.wait(60)
    return stream.getvalue()


def test_a_log_gets_plain_lines(monkeypatch):
    text = shown(monkeypatch, terminal=False)
    assert text.endswith(" s  second?[2J\n")
    assert "\x1b" not in text


def test_a_terminal_is_left_with_a_clear_line(monkeypatch):
    text = shown(monkeypatch, terminal=True)
    assert text.endswith("second?[2J\r\x1b[K")
    assert "\n" not in text


def test_quick_work_shows_nothing():
    with progress("planning", stream := Stream(terminal=False)):
        pass
    assert stream.getvalue() == ""


def test_work_goes_on_with_stderr_closed(monkeypatch):
    monkeypatch.setattr("sys.stderr", None)
    threads = threading.active_count()
    with progress("planning") as say:
        say("solving")
        assert threading.active_count() == threads
