"""Each node's newest report, and whether the books have taken it in."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from rackwright.power.controller.fleet import Account, Fleet
from rackwright.power.controller.readings import what_counts
from rackwright.power.messages import Report


class Heard(NamedTuple):
    report: Report
    age_seconds: float


class Mailbox:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self.reports: dict[str, tuple[Report, float]] = {}  # and when each came
        self.counted: dict[str, tuple[Hashable, Account]] = {}  # what each account last took in
        self._unread: dict[str, Hashable] = {}  # what counts in each report that no step has taken in

    def last(self, name: str) -> Report | None:
        return self.reports[name][0] if name in self.reports else None

    def heard(self, name: str) -> Heard | None:
        if name not in self.reports:
            return None
        report, received_at_seconds = self.reports[name]
        return Heard(report, self._clock() - received_at_seconds)

    def put(self, name: str, report: Report, now_seconds: float) -> Hashable:
        """Returns what counts in it."""
        self.reports[name], self._unread[name] = (report, now_seconds), what_counts(report)
        return self._unread[name]

    def take_unread(self) -> dict[str, Hashable]:
        unread, self._unread = self._unread, {}
        return unread

    def is_counted(self, fleet: Fleet, name: str, counts: Hashable) -> bool:
        """Most reports differ from the last in their readings only, and cannot change an account."""
        counted, account = self.counted.get(name, (None, None))
        return account is fleet.accounts.get(name) and name not in fleet.unaccounted and counted == counts

    def drop(self, name: str) -> None:
        for by_node in (self.reports, self._unread, self.counted):
            by_node.pop(name, None)


def is_overtaken(report: Report, before: Report) -> bool:
    new, old = report.asker, before.asker
    return bool(new and old and new.nonce == old.nonce and new.at_seconds < old.at_seconds)
