"""Progress on stderr: a live view on a terminal, and plain lines in a log."""

import contextlib
import io
import select
import sys
import time
from collections.abc import Callable
from typing import Self, TextIO, cast

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from qual.measurements import STEP_TITLES, GpuMeasurements, Measurements, Sample
from qual.reports.terminal import cell
from qual.words import printable

_SECONDS_BETWEEN_FRAMES = 0.25
# In a log, the gap between lines grows with the step's age, from the first of these to the second.
_SECONDS_BETWEEN_LINES = (10, 900)


class _Forgiving(io.TextIOBase):
    """A closed terminal must not cost the report, nor a paused one hold up the run's deadlines."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return getattr(self._stream, "encoding", "utf-8")

    def isatty(self) -> bool:
        with contextlib.suppress(OSError, ValueError):
            return bool(self._stream and self._stream.isatty())
        return False

    def write(self, text: str) -> int:
        with contextlib.suppress(OSError, ValueError):
            if self._stream and (not self.isatty() or select.select([], [self._stream], [], 0.05)[1]):
                self._stream.write(text)
                self._stream.flush()
        return len(text)


def _planned_seconds(seen: Measurements) -> float | None:
    settings = seen.settings
    return {
        "full_power": settings.power_wait_seconds,
        "burn": settings.burn_seconds,
        "cpu_burn": settings.cpu_burn_seconds,
        "steps": settings.step_seconds,
    }.get(seen.unfinished_step or "")


def _title(seen: Measurements) -> str:
    step = seen.unfinished_step or ""
    return STEP_TITLES.get(step, step).removeprefix("the ")


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


def _latest(gpu: GpuMeasurements, seen: Measurements) -> Sample | None:
    """A reading from an earlier step, or from a card that has dropped out, is not the card's state now."""
    current = gpu.samples and not gpu.problems and gpu.samples[-1].step == seen.unfinished_step
    return gpu.samples[-1] if current else None


def _state(gpu: GpuMeasurements) -> Text:
    if gpu.disabled:
        return Text("disabled")
    if any(
        load.counts_add_up and (load.values_different or load.values_not_finite) for load in gpu.all_loads
    ):
        return Text("wrong results", style="bold red")
    return Text(gpu.problems[-1].kind if gpu.problems else "", style="bold red")


def _cards(seen: Measurements) -> Table:
    table = Table("GPU", "Bus ID", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in ("C", "W", "MHz", "Products verified"):
        table.add_column(heading, justify="right")
    table.add_column()
    for gpu in seen.gpus:
        now = _latest(gpu, seen)
        readings = (now.temperature_celsius, now.power_watts, now.sm_clock_mhz) if now else (None,) * 3
        verified = sum(load.products_compared for load in gpu.all_loads if load.counts_add_up)
        table.add_row(
            str(gpu.index),
            Text(printable(gpu.bus_id or "-")),
            *map(cell, readings),
            f"{verified:,}",
            _state(gpu),
        )
    return table


class Progress:
    """It draws only when called: the run forks its workers, which a refresh thread would make unsafe."""

    def __init__(self, stream: TextIO | None = None, clock: Callable[[], float] = time.monotonic) -> None:
        self._out, self._clock = _Forgiving(stream or sys.stderr), clock
        self._started = self._step_started = self._last_shown = clock()
        self._live: Live | None = None

    def __enter__(self) -> Self:
        console = Console(file=cast(TextIO, self._out), markup=False, highlight=False, emoji=False)
        if self._out.isatty() and console.is_terminal and not console.is_dumb_terminal:
            self._live = Live(
                console=console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
            console.show_cursor()  # or a killed run would leave the terminal without one
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _say(self, text: str) -> None:
        self._last_shown = self._clock()
        line = f"{self._last_shown - self._started:5.0f} s  {text}"
        if self._live:
            self._live.console.print(line, style="dim")
        else:
            self._out.write(line + "\n")

    def _draw(self, live: Live, seen: Measurements) -> None:
        self._last_shown = now = self._clock()
        elapsed, planned = now - self._step_started, _planned_seconds(seen)
        simulated = " (simulated)" if any(gpu.simulated for gpu in seen.gpus) else ""
        times = _clock(elapsed) + (f" of {_clock(planned)}" if planned else "")
        heading = Text.assemble(
            f"\n{printable(seen.node)}{simulated}: ",
            (_title(seen), "bold"),
            f", {times} ({_clock(now - self._started)} in all)",
        )
        bar: list[RenderableType] = (
            [ProgressBar(total=planned, completed=elapsed, width=56), Text()] if planned else []
        )
        live.update(Group(heading, *bar, *([_cards(seen)] if seen.gpus else [])), refresh=True)

    def step(self, seen: Measurements) -> None:
        planned = _planned_seconds(seen)
        bound = "at most " if seen.unfinished_step == "full_power" else ""
        self._say(_title(seen) + (f", {bound}{planned:g} s" if planned else ""))
        self._step_started = self._last_shown
        if self._live:
            self._draw(self._live, seen)

    def tick(self, seen: Measurements) -> None:
        quiet_seconds = self._clock() - self._last_shown
        if self._live:
            if quiet_seconds >= _SECONDS_BETWEEN_FRAMES:
                self._draw(self._live, seen)
            return
        least, most = _SECONDS_BETWEEN_LINES
        if quiet_seconds >= min(most, max(least, (self._last_shown - self._step_started) / 2)):
            readings = [
                f"GPU {gpu.index} {cell(now.temperature_celsius)} C {cell(now.power_watts)} W"
                for gpu in seen.gpus
                if (now := _latest(gpu, seen))
            ]
            self._say("  " + (" | ".join(readings) or "waiting"))
