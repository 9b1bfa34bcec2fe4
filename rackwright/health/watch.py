"""One look at the node's health: the kernel log each time, and the cards' counters less often."""

import logging
import math
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import cast

from qual.hardware.system_files import read_line
from qual.measurements.health import FATAL_SXID, KernelEvent
from rackwright.health import judging, readings
from rackwright.health.counts import CardCounts, Counts
from rackwright.health.fatal_event import FatalEvent, Fault
from rackwright.health.kernel_log import KernelLog
from rackwright.health.service import Service
from rackwright.power.agent.calls import Calls
from rackwright.power.agent.keeper import Round
from rackwright.power.agent.session import CARD_PATIENCE_SECONDS
from rackwright.power.agent.store import HealthSettings, Store, cannot_store
from rackwright.power.agent.trouble import Trouble

log = logging.getLogger(__name__)

COUNTERS_SECONDS = 10.0


@dataclass(frozen=True)
class Snapshot:
    """Nothing in it changes, so another thread may read it. The mappings are by bus ID."""

    at_seconds: float
    cards: Mapping[str, CardCounts]
    presences: Mapping[str, judging.Presence]
    readings: Mapping[str, readings.Reading]
    repairs: Mapping[str, int]
    disabled_gpus: tuple[int, ...]
    event: FatalEvent | None
    in_service: bool
    is_drained: bool
    log_is_readable: bool


class Watch:
    def __init__(self, settings: HealthSettings, store: Store, service: Service, calls: Calls) -> None:
        self._root, self._store, self._service, self._calls = settings.host_root, store, service, calls
        self._path = store.folder / "health.json"
        self._counts = Counts.load(self._path, read_line(self._root / "proc/sys/kernel/random/boot_id") or "")
        self._published = self._counts.model_copy(deep=True).cards
        self._is_stored = False
        self._log = KernelLog(self._root, self._counts.sequence)
        self._absences = judging.Absences()
        self._readings: dict[str, readings.Reading] = {}
        self._counters_due_at_seconds = -math.inf
        self._trouble = Trouble(log)

    def look(self, done: Round, now_seconds: float) -> Snapshot:
        """`done` is the last round, whose cards it asks."""
        counts, report = self._counts, done.report
        disabled = report.share.disabled_gpus if report.share else ()
        numbers = judging.card_numbers(self._store.binding(), report, {} if done.vanished else counts.cards)
        counts.follow(numbers, {bus_id: card.uuid for bus_id, card in done.cards.items()})
        faults: list[Fault] = []
        if now_seconds >= self._counters_due_at_seconds:
            self._counters_due_at_seconds = now_seconds + COUNTERS_SECONDS
            faults += self._read_counters(done, disabled)
        # The log names the cause, and a counter only the effect.
        faults[:0] = self._read_log(disabled)
        presences = {bus_id: self._presence(bus_id, done) for bus_id in numbers}
        needed = {bus_id: n for bus_id, n in numbers.items() if n is not None and n not in disabled}
        lasting = [Fault(f"GPU {number} is missing", number) for number in done.vanished]
        lasting += self._absences.faults(presences, needed, now_seconds)
        event = self._service.follow(faults, lasting)
        self._remember()
        return Snapshot(
            at_seconds=now_seconds,
            cards=self._published,
            presences=presences,
            readings={bus_id: each for bus_id, each in self._readings.items() if bus_id in done.cards},
            repairs=done.repairs,
            disabled_gpus=disabled,
            event=event,
            in_service=self._service.files.in_service,
            is_drained=self._service.files.is_drained,
            log_is_readable=self._log.is_readable,
        )

    def close(self) -> None:
        self._log.close()

    def _presence(self, bus_id: str, done: Round) -> judging.Presence:
        is_off = bus_id not in done.cards and readings.is_off_the_bus(self._root, bus_id)
        return judging.presence_of(bus_id, done.report, driver_works=done.driver_works, is_off_the_bus=is_off)

    def _read_counters(self, done: Round, disabled: Collection[int]) -> Iterator[Fault]:
        jobs = {
            bus_id: partial(readings.read_card, cast("readings.Card", card))
            for bus_id, card in done.cards.items()
        }
        ended = self._calls.together(jobs, CARD_PATIENCE_SECONDS, late_is_good=False)
        self._readings = {bus_id: call.result() for bus_id, call in ended.items()}
        for bus_id, card in self._counts.cards.items():
            port, counters = readings.read_aer(self._root, bus_id)
            card.port = port or card.port
            if reading := self._readings.get(bus_id):
                counters |= {(name, bus_id): count for name, count in reading.counters.items()}
            for (name, device), count in counters.items():
                has_risen = card.add_reading(name, device, count) > 0
                if has_risen and name in judging.FATAL_COUNTERS and card.number not in disabled:
                    yield judging.fault_of_card(bus_id, card.number, judging.FATAL_COUNTERS[name])

    def _read_log(self, disabled: Collection[int]) -> Iterator[Fault]:
        counts, had_no_cursor = self._counts, self._counts.sequence is None
        for event in self._log.new_events():
            bus_id = judging.card_at(event.bus_id, counts.cards)
            if bus_id:
                _count(counts.cards[bus_id], event)
            if event.kind != "aer":
                self._is_stored = False  # or a restart would read it again
            if fault := judging.fault_in(event, counts.cards, disabled):
                yield fault
        counts.sequence = self._log.sequence
        if had_no_cursor and counts.sequence is not None:
            self._is_stored = False

    def _remember(self) -> None:
        if self._counts.cards != self._published:
            self._published, self._is_stored = self._counts.model_copy(deep=True).cards, False
        # While the disk lacks a fatal event, a restart must find it in the log again.
        if self._is_stored or self._service.unstored:
            return
        try:
            self._counts.save(self._path)
        except OSError as error:
            self._trouble.warn(cannot_store(self._store, "error counts", error))
        else:
            self._is_stored = True
            self._trouble.end()


def _count(card: CardCounts, event: KernelEvent) -> None:
    if event.kind == "aer" and event.severity:
        card.logged_aer[event.severity] = card.logged_aer.get(event.severity, 0) + event.count
    elif event.code is not None and event.detail != FATAL_SXID:
        card.add_xid(event.code, judging.severity_of(event), event.count, time.time())
