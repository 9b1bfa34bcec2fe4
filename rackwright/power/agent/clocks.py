"""The ceiling on the cards' clocks. It is no part of the budget, so a failure is a warning and no fault."""

import logging
from collections.abc import Mapping
from functools import partial

from qual.hardware.nvml import ErrorKind, NvmlError
from rackwright.power.agent.cards import Card
from rackwright.power.agent.session import Session
from rackwright.power.agent.store import Store, cannot_store

log = logging.getLogger(__name__)

_STEP_MHZ = 15  # a card rounds the ceiling to a clock that it has


class Clocks:
    """NVML cannot say whose lock a card has, so ours are on the disk, and no other is ever released."""

    def __init__(self, store: Store, session: Session) -> None:
        self._store, self._session = store, session
        self._locked_mhz: dict[str, int] = {}  # by this process, by bus ID
        self._unsupported: set[str] = set()
        self._warned: set[str] = set()

    def keep(self, cards: Mapping[str, Card], ceiling_mhz: int | None) -> list[str]:
        """Returns what changed."""
        recorded_mhz = self._store.locked_clocks()
        if ceiling_mhz:
            able = {bus_id: card for bus_id, card in cards.items() if bus_id not in self._unsupported}
            return self._lock(able, ceiling_mhz, recorded_mhz)
        if recorded_mhz or self._locked_mhz:
            return self._release(cards, recorded_mhz)
        return []

    def _lock(self, cards: Mapping[str, Card], ceiling_mhz: int, recorded_mhz: dict[str, int]) -> list[str]:
        # Recorded first: a lock that a crash left unrecorded would stay for ever.
        intended_mhz = recorded_mhz | dict.fromkeys(cards, ceiling_mhz)
        self._record(intended_mhz, recorded_mhz)
        jobs = {
            bus_id: partial(_lock, card, ceiling_mhz, was_locked=self._locked_mhz.get(bus_id) == ceiling_mhz)
            for bus_id, card in cards.items()
        }
        changes = []
        for bus_id, call in self._session.ask("clock", jobs).items():
            try:
                call.result()
            except NvmlError as error:
                self._warn(f"{error} Its power limit holds all the same.")
                if error.kind is ErrorKind.not_supported:
                    self._unsupported.add(bus_id)
                continue
            self._locked_mhz[bus_id] = ceiling_mhz
            if recorded_mhz.get(bus_id) != ceiling_mhz:
                changes.append(f"GPU {bus_id}: clock held to {ceiling_mhz} MHz")
        ours_mhz = {bus_id: mhz for bus_id, mhz in intended_mhz.items() if bus_id not in self._unsupported}
        self._record(ours_mhz, intended_mhz)
        return changes

    def _release(self, cards: Mapping[str, Card], recorded_mhz: dict[str, int]) -> list[str]:
        ours_mhz = recorded_mhz | self._locked_mhz
        jobs = {bus_id: card.release_sm_clock for bus_id, card in cards.items() if bus_id in ours_mhz}
        changes = []
        for bus_id, call in self._session.ask("clock", jobs).items():
            try:
                call.result()
                changes.append(f"GPU {bus_id}: clock released")
            except NvmlError as error:
                if error.kind is not ErrorKind.not_supported:
                    self._warn(str(error))
                    continue
            del ours_mhz[bus_id]
            self._locked_mhz.pop(bus_id, None)
        self._record(ours_mhz, recorded_mhz)
        return changes

    def _record(self, ceilings_mhz: dict[str, int], recorded_mhz: dict[str, int]) -> None:
        if ceilings_mhz != recorded_mhz:
            try:
                self._store.save_locked_clocks(ceilings_mhz)
            except OSError as error:
                self._warn(cannot_store(self._store, "clock ceiling", error))

    def _warn(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            log.warning("%s", warning)


def _lock(card: Card, ceiling_mhz: int, *, was_locked: bool) -> None:
    if not was_locked or _runs_above(card, ceiling_mhz):
        card.lock_sm_clock(ceiling_mhz)


def _runs_above(card: Card, ceiling_mhz: int) -> bool:
    """The only sign that a reset or a person has lifted the lock."""
    try:
        return card.sm_clock_mhz() > ceiling_mhz + _STEP_MHZ
    except NvmlError:
        return False
