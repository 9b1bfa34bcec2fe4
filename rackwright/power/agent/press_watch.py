"""Looks at the cards between rounds, so that one which starts to press is reported at once."""

import math
import threading
import time
from collections.abc import Callable, Mapping

from rackwright.power.agent.cards import Card, presses
from rackwright.power.messages import Report

POLL_SECONDS = 0.1
# A card that flickers starts one round in this time. The regular report carries its other presses.
HOLD_OFF_SECONDS = 1.0


class PressWatch:
    """One thread polls all cards, as waking costs more than asking. If it hangs, another takes over."""

    def __init__(self, start_round: Callable[[], None]) -> None:
        self._start_round = start_round
        self._lock = threading.Lock()
        self._watched: list[tuple[Card, float]] = []  # each with its limit
        self._seen: set[str] = set()  # by bus ID, since the last report
        self._reported: set[str] = set()
        self._alarmed_at_seconds: dict[str, float] = {}
        self._poller: threading.Thread | None = None
        self._asking: dict[threading.Thread, tuple[str, float]] = {}  # which card, and since when

    def follow(self, cards: Mapping[str, Card], report: Report) -> None:
        """After each round. A card at its highest limit has no use for haste."""
        asking = self._asking.copy()
        held = {bus_id for bus_id, since in asking.values() if time.monotonic() - since > POLL_SECONDS}
        self._watched = [
            (cards[each.bus_id], each.limit_watts)
            for each in report.cards or ()
            if each.limit_watts
            and each.limit_watts < (each.max_watts or math.inf)
            and each.bus_id in cards
            and each.bus_id not in held
        ]
        with self._lock:
            self._seen.update(each.bus_id for each in report.cards or () if each.pressing)
        if not self._watched:
            self._poller = None
        elif self._poller is None or (self._poller in asking and asking[self._poller][0] in held):
            self._poller = threading.Thread(target=self._poll_until_replaced, daemon=True)
            self._poller.start()

    @property
    def has_news(self) -> bool:
        with self._lock:
            return not self._seen <= self._reported

    def mark(self, report: Report) -> Report:
        """The report that is about to be sent, with every press since the last one."""
        with self._lock:
            seen, self._seen = self._seen, set()
            self._reported = seen
        if report.cards is None or all(each.pressing or each.bus_id not in seen for each in report.cards):
            return report
        cards = tuple(each.model_copy(update={"pressing": each.bus_id in seen}) for each in report.cards)
        return report.model_copy(update={"cards": cards})

    def close(self) -> None:
        poller, self._poller = self._poller, None
        if poller:
            poller.join(2 * POLL_SECONDS)

    def _poll_until_replaced(self) -> None:
        me = threading.current_thread()
        while self._poller is me:
            time.sleep(POLL_SECONDS)
            pressing = [
                card.bus_id
                for card, limit_watts in self._watched
                if self._poller is me and card.bus_id not in self._seen and self._ask(me, card, limit_watts)
            ]
            if pressing:
                self._note(pressing)

    def _ask(self, me: threading.Thread, card: Card, limit_watts: float) -> bool:
        self._asking[me] = card.bus_id, time.monotonic()
        try:
            return presses(card, limit_watts)
        finally:
            del self._asking[me]

    def _note(self, pressing: list[str]) -> None:
        now_seconds = time.monotonic()
        with self._lock:
            self._seen.update(pressing)
            urgent = [
                bus_id
                for bus_id in pressing
                if bus_id not in self._reported
                and now_seconds - self._alarmed_at_seconds.get(bus_id, -math.inf) >= HOLD_OFF_SECONDS
            ]
            self._alarmed_at_seconds.update(dict.fromkeys(urgent, now_seconds))
        if urgent:
            self._start_round()
