"""The newest events. Each GPU, node and kind has a ring of its own, so that none can push out another's."""

import heapq
import itertools
import logging
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from rackwright.power.controller.event_file import EventFile, EventFileError, Row
from rackwright.power.controller.events import Event
from rackwright.site.model import MAX_NODES

log = logging.getLogger(__name__)

RING_EVENTS = 20  # of each kind, for a node or a GPU
SITE_RING_EVENTS = 500  # of each kind, about no one node
RETRY_SECONDS = 60
_CHATTER_SECONDS = 600
_MAX_TEXT_CHARACTERS = 1000
_JOURNAL_LEVELS = {
    "policy": logging.INFO,
    "share": logging.INFO,
    "alert": logging.WARNING,
    "problem": logging.WARNING,
}
_NO_NODE, _WHOLE_NODE = "", -1


class _Entry(NamedTuple):
    id: int
    seconds: float
    kind: str
    node: str
    gpus: tuple[int, ...]
    text: str

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "time": datetime.fromtimestamp(self.seconds, UTC).isoformat(timespec="milliseconds"),
            "kind": self.kind,
            "node": self.node or None,
            "gpus": list(self.gpus),
            "text": self.text,
        }


class _Ring:
    __slots__ = ("entries", "slot")

    def __init__(self, size: int) -> None:
        self.entries: deque[_Entry] = deque(maxlen=size)
        self.slot = -1  # on disk, of the newest


class EventLog:
    """Memory answers every question. A thread keeps the copy on disk, so a bad disk holds nothing up."""

    def __init__(self, state_dir: Path, clock: Callable[[], float] = time.time) -> None:
        self._clock, self._file = clock, EventFile(state_dir / "events.sqlite")
        self._rings: dict[str, dict[tuple[str, int], _Ring]] = {}  # by node, then by kind and GPU
        self._last_id = 0
        self._unwritten: dict[tuple[str, str, int, int], _Entry] = {}
        self._writer = ThreadPoolExecutor(1, "event-log")
        self._writing: Future[None] | None = None
        self._rewrite = False
        self._failed_at_seconds: float | None = None
        try:
            self._restore(self._file.read())
        except EventFileError as error:
            self._rewrite = True
            self.record(Event("alert", f"{self._file.path}: cannot read the earlier events ({error})."))

    def record(self, event: Event) -> None:
        self._last_id += 1
        text = event.text if event.text.isprintable() else repr(event.text)[1:-1]
        node = event.node or _NO_NODE
        entry = _Entry(
            self._last_id, self._clock(), event.kind, node, event.gpus, text[:_MAX_TEXT_CHARACTERS]
        )
        for gpu in event.gpus or (_WHOLE_NODE,):
            ring = self._ring(node, event.kind, gpu)
            ring.entries.append(entry)
            ring.slot = (ring.slot + 1) % _size(node)
            self._unwritten[node, event.kind, gpu, ring.slot] = entry
        if event.kind in _JOURNAL_LEVELS and not _is_chatter(ring):
            log.log(_JOURNAL_LEVELS[event.kind], "%s%s", node and f"{node}: ", entry.text)

    def recent(
        self,
        node: str | None = None,
        gpu: int | None = None,
        limit: int = 50,
        kinds: Collection[str] | None = None,
    ) -> list[dict[str, Any]]:
        """The last `limit`, oldest first. A GPU's include those of its whole node."""
        nodes = self._rings.values() if node is None else [self._rings.get(node, {})]
        return _newest(
            (
                ring
                for rings in nodes
                for (kind, number), ring in rings.items()
                if (not kinds or kind in kinds) and (gpu is None or number in (gpu, _WHOLE_NODE))
            ),
            limit,
        )

    def about_no_node(self) -> list[dict[str, Any]]:
        return self.recent(_NO_NODE, limit=SITE_RING_EVENTS)

    def flush(self) -> None:
        """Starts a write of what is new, unless the last is still under way or has just failed."""
        if self._writing and not self._writing.done():
            return
        self._finish_writing()
        if self._failed_at_seconds is None or abs(self._clock() - self._failed_at_seconds) >= RETRY_SECONDS:
            self._start_writing()

    def close(self) -> None:
        self._finish_writing()
        self._start_writing()
        self._finish_writing()
        self._writer.shutdown()
        self._file.close()

    def _start_writing(self) -> None:
        batch, self._unwritten = self._unwritten, {}
        if self._rewrite:
            batch = dict(self._everything())
        if batch:
            rows = (
                (*place, each.id, float(each.seconds), " ".join(map(str, each.gpus)), each.text)
                for place, each in batch.items()
            )
            self._writing = self._writer.submit(self._file.write, rows, anew=self._rewrite)
            self._rewrite = False

    def _finish_writing(self) -> None:
        writing, self._writing = self._writing, None
        if writing is None:
            return
        try:
            writing.result()
        except EventFileError as error:
            if self._failed_at_seconds is None:
                cure = "New events are kept in memory only. Check the disk, or move the file away."
                self.record(Event("alert", f"{self._file.path}: cannot write ({error}). {cure}"))
            self._rewrite, self._failed_at_seconds = True, self._clock()
        else:
            self._failed_at_seconds = None

    def _everything(self) -> Iterator[tuple[tuple[str, str, int, int], _Entry]]:
        for node, rings in self._rings.items():
            for (kind, gpu), ring in rings.items():
                for age, entry in enumerate(reversed(ring.entries)):
                    yield (node, kind, gpu, (ring.slot - age) % _size(node)), entry

    def _ring(self, node: str, kind: str, gpu: int) -> _Ring:
        # Nodes stand in the order of their last event, so those that left the fleet long ago go first.
        rings = self._rings[node] = self._rings.pop(node, {})
        if len(self._rings) > 2 * MAX_NODES:
            for gone in [each for each in itertools.islice(self._rings, MAX_NODES) if each != _NO_NODE]:
                del self._rings[gone]
            self._rewrite = True
        if (kind, gpu) not in rings:
            rings[kind, gpu] = _Ring(_size(node))
        return rings[kind, gpu]

    def _restore(self, rows: Iterable[Row]) -> None:
        entry = None
        for node, kind, gpu, slot, number, seconds, gpus, text in rows:
            if entry is None or entry.id != number:
                entry = _Entry(
                    number, seconds, kind, node, tuple(map(int, filter(str.isdecimal, gpus.split()))), text
                )
            ring = self._ring(node, kind, gpu)
            ring.entries.append(entry)
            ring.slot, self._last_id = slot, number


def _size(node: str) -> int:
    return RING_EVENTS if node else SITE_RING_EVENTS


def _is_chatter(ring: _Ring) -> bool:
    """The journal drops a unit's lines when they come too fast, and those could be the ones that matter."""
    oldest, newest = ring.entries[0], ring.entries[-1]
    is_full = len(ring.entries) == RING_EVENTS
    return newest.kind == "problem" and is_full and newest.seconds - oldest.seconds < _CHATTER_SECONDS


def _newest(rings: Iterable[_Ring], limit: int) -> list[dict[str, Any]]:
    merged = heapq.merge(*(reversed(each.entries) for each in rings), reverse=True)
    distinct = (entry for entry, _ in itertools.groupby(merged))  # one event can be in several GPUs' rings
    return [each.as_json() for each in itertools.islice(distinct, max(limit, 0))][::-1]
