"""`rackwright status --watch`."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress

from rich.console import Console, Group
from rich.live import Live

from rackwright.power.display.feed import Feed, Snapshot
from rackwright.power.display.sentences import Line
from rackwright.power.display.terminal import show, status_lines, styled

INTERVAL_SECONDS = 1.0


def keep_showing(feed: Feed, *, each_gpu: bool, as_json: bool) -> None:
    """Until Ctrl-C."""
    console = Console()
    with suppress(KeyboardInterrupt):
        if as_json:
            for snapshot in _each_second(feed):
                answer = {"format": 1, "error": snapshot.error} if snapshot.error else snapshot.fleet
                print(json.dumps(answer), flush=True)
        elif console.is_terminal and not console.is_dumb_terminal:
            with Live(console=console, screen=True, auto_refresh=False) as live:
                for snapshot in _each_second(feed):
                    live.update(_screenful(console, snapshot, each_gpu), refresh=True)
        else:
            for snapshot in _each_second(feed):
                fleet = None if snapshot.error else snapshot.fleet
                lines = status_lines(fleet, each_gpu=each_gpu) if fleet else []
                show([_heading(snapshot), *lines, Line("")])


def _each_second(feed: Feed) -> Iterator[Snapshot]:
    while True:
        due_seconds = time.monotonic() + INTERVAL_SECONDS
        yield feed.fetch()
        time.sleep(max(0, due_seconds - time.monotonic()))


def _heading(snapshot: Snapshot) -> Line:
    now = time.strftime("%Y-%m-%d %H:%M:%S")
    return Line(f"{now}  {snapshot.staleness}", "fail") if snapshot.error else Line(now)


def _screenful(console: Console, snapshot: Snapshot, each_gpu: bool) -> Group:
    lines = status_lines(snapshot.fleet, each_gpu=each_gpu, urgent_first=True) if snapshot.fleet else []
    body = styled(lines[: console.height])
    if snapshot.error:
        body.stylize("dim")
    rows = [*styled([_heading(snapshot)]).wrap(console, console.width), *body.wrap(console, console.width)]
    if len(rows) > console.height:
        rows[console.height - 1 :] = [styled([Line("More does not fit: see `rackwright status`.", "warn")])]
    return Group(*rows)
