"""The daemon's rounds: when each runs, whom it tells, and when it vouches for itself to systemd."""

import logging
import math
import os
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from rackwright.power.agent.ceilings import Ceilings
from rackwright.power.agent.exercise import Exercise
from rackwright.power.agent.inbox import Inbox
from rackwright.power.agent.keeper import Keeper, Round
from rackwright.power.agent.prefill import prefilling_slots, with_prefilling
from rackwright.power.agent.press_watch import PressWatch
from rackwright.power.agent.trouble import Trouble
from rackwright.power.agent.workloads import Workloads
from rackwright.power.messages import Grant, Occupancy, Report
from rackwright.power.service import notify_systemd
from rackwright.power.timing import LEASE_SECONDS, uptime_seconds

log = logging.getLogger(__name__)

REPORT_SECONDS = 1.0

_Pids = Callable[[], dict[str, set[int]]]


class Daemon:
    """Other threads reach it through `inbox`, `ceilings`, `ask_for_report` and `note_fatal_event`."""

    def __init__(
        self,
        keeper: Keeper,
        workloads: Workloads,
        exercise: Exercise,
        start_round: Callable[[], None],
        waiting_dir: Path,
        clock: Callable[[], float] = uptime_seconds,
    ) -> None:
        self.inbox, self.ceilings = Inbox(start_round), Ceilings(start_round)
        self.last_round = Round(Report(share=None, cards=None), [])
        self.occupancy: Callable[[], Occupancy | None] = lambda: None
        self._fatal_event: str | None = None
        self._keeper, self._workloads, self._exercise = keeper, workloads, exercise
        self._start_round, self._clock = start_round, clock
        self._waiting_dir = waiting_dir
        self._presses = PressWatch(start_round)
        self._trouble = Trouble(log, "every card holds its limit again")
        self._grant: Grant | None = None
        self._grant_ends_at_seconds = -math.inf
        self._was_above_share = False
        self._report_due_at_seconds = -math.inf
        self._report_is_asked_for = False
        self._last_sent: Report | None = None

    def ask_for_report(self) -> None:
        self._report_is_asked_for = True
        self._start_round()

    def note_fatal_event(self, reason: str | None) -> None:
        if reason != self._fatal_event:
            self._fatal_event = reason
            self._start_round()

    def round(self, send: Callable[[Report], None]) -> float:
        """Returns the seconds until the next round is due."""
        began_at_seconds = self._clock()
        is_asked_for = self._report_is_asked_for
        if is_asked_for:
            self._report_is_asked_for = False
        offered, grant = self.inbox.take()
        wishes = self.ceilings.take()
        done = self.last_round = self._keeper.keep(offered, wishes.ceilings_watts, grant)
        self._note_grant(done.report, began_at_seconds)
        if self._has_enforced_expiry(done.report, began_at_seconds):
            notify_systemd("READY=1\nWATCHDOG=1")
        for client in wishes.waiting:
            client.set_result(done.report)
        report = self._with_workloads(done, wants_full_power=wishes.full_power)
        self._presses.follow(done.cards, report)
        is_due = is_asked_for or began_at_seconds >= self._report_due_at_seconds
        self._log(done, report)
        if is_due or self._presses.has_news or _news(report) != _news(self._last_sent):
            slots = prefilling_slots(self._waiting_dir, time.time())
            send(with_prefilling(self._presses.mark(report), slots))
            self._last_sent, self._report_due_at_seconds = report, began_at_seconds + REPORT_SECONDS
        next_at_seconds = self._report_due_at_seconds
        if self._grant_ends_at_seconds > began_at_seconds:
            next_at_seconds = min(next_at_seconds, self._grant_ends_at_seconds)
        return max(0, next_at_seconds - self._clock())

    def close(self) -> None:
        """The lease and the clients' ceilings end with this process. A loan does not."""
        self._keeper.terms = None
        for change in self._keeper.keep().changes:
            log.info("%s", change)
        self._exercise.close()
        self._presses.close()

    def _note_grant(self, report: Report, began_at_seconds: float) -> None:
        grant = self._keeper.terms.grant if self._keeper.terms else None
        if grant and grant is not self._grant:
            asked_at_seconds = began_at_seconds if grant.asked_at_seconds is None else grant.asked_at_seconds
            self._grant, self._grant_ends_at_seconds = grant, asked_at_seconds + LEASE_SECONDS
        has_lapsed = grant and grant.asked_at_seconds is not None and not self._grant_is_fresh()
        self.inbox.hold(report.share, None if has_lapsed else grant)

    def _grant_is_fresh(self) -> bool:
        return self._clock() < self._grant_ends_at_seconds

    def _has_enforced_expiry(self, report: Report, began_at_seconds: float) -> bool:
        """The controller counts on the watchdog to end, in time, a lease that this process cannot."""
        if report.cards is None:
            return not self._was_above_share
        self._was_above_share = any(
            (card.granted_watts or 0) > (card.share_watts or 0) for card in report.cards
        )
        return not began_at_seconds < self._grant_ends_at_seconds <= self._clock()

    def _with_workloads(self, done: Round, *, wants_full_power: bool) -> Report:
        report, grant, terms = done.report, self._grant, self._keeper.terms
        pids = cache(partial(self._keeper.session.compute_pids, done.cards))
        workloads = self._workloads.follow(
            report.share,
            self._keeper.unstored,
            shut_down=bool(terms and terms.shut_down),
            cards_are_free=lambda: _are_free(report, pids),
        )
        numbers = grant.exercise if grant and workloads == "allowed" and self._grant_is_fresh() else ()
        self._exercise.update(_to_exercise(numbers, done, pids))
        states = {
            "workloads": workloads,
            "wants_full_power": wants_full_power,
            "fatal_event": self._fatal_event,
            "occupancy": self.occupancy(),
        }
        return report.model_copy(update=states)

    def _log(self, done: Round, report: Report) -> None:
        for change in done.changes:
            log.info("%s", change)
        if report.problem:
            self._trouble.warn(report.problem)
        else:
            self._trouble.end()
        if report.workloads != (self._last_sent.workloads if self._last_sent else "allowed"):
            log.info("workloads: %s", report.workloads.replace("_", " "))


def _news(report: Report | None) -> Hashable:
    """What the controller hears of at once."""
    if report is None:
        return None
    limits = tuple((card.bus_id, card.limit_watts, card.granted_watts) for card in report.cards or ())
    nonce = report.asker and report.asker.nonce
    states = report.workloads, report.wants_full_power, report.problems, report.fatal_event
    return report.share, limits, nonce, states


def _are_free(report: Report, pids: _Pids) -> bool:
    """A card that cannot be asked may be at work."""
    if report.cards is None or report.unanswered:
        return False
    return all(pids().get(card.bus_id) == set() for card in report.cards)


def _to_exercise(numbers: tuple[int, ...], done: Round, pids: _Pids) -> list[str]:
    bus_ids = [card.bus_id for card in done.report.enabled_cards if card.number in numbers]
    return [
        done.cards[bus_id].uuid
        for bus_id in bus_ids
        if (on_card := pids().get(bus_id)) is not None and all(map(_is_our_child, on_card))
    ]


def _is_our_child(pid: int) -> bool:
    with suppress(OSError):
        return f"\nPPid:\t{os.getpid()}\n" in Path(f"/proc/{pid}/status").read_text(errors="replace")
    return False
