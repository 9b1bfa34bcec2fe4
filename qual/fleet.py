"""The fleet page, from a folder that holds one folder of reports for each node."""

import contextlib
import gc
from collections.abc import Iterator
from pathlib import Path

from qual.files import write_if_changed
from qual.reports.fleet_page import fleet_page
from qual.reports.folders import read_stored_fleet
from qual.verdicts.fleet import Fleet, judge_fleet


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """A large fleet is millions of objects and no garbage. Searching them took a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            # This pair moves them to the oldest generation, or the next allocation would search them all.
            gc.freeze()
            gc.unfreeze()
            gc.enable()


@_collector_paused()
def read_fleet(folder: Path) -> Fleet:
    stored = read_stored_fleet(folder)
    return judge_fleet(stored.reports, stored.present, stored.earlier, stored.unreadable)


@_collector_paused()
def write_page(fleet: Fleet, folder: Path) -> bool:
    return write_if_changed(folder / "index.html", fleet_page(fleet).encode(errors="replace"))


def write_fleet_page(folder: Path) -> bool:
    """Write folder/index.html. True if its bytes changed."""
    return write_page(read_fleet(folder), folder)
