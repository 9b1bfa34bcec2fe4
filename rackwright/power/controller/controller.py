"""Joins the decisions to the register and the clocks. It neither waits nor uses the network."""

import math
import secrets
from collections.abc import Callable, Iterator, Mapping

from qual.errors import InputError
from rackwright.power.allocation.plan import Planner
from rackwright.power.controller import crowding, decisions, narration, restarts
from rackwright.power.controller.clearance import Clearance, judge_clearance
from rackwright.power.controller.events import Event, Record
from rackwright.power.controller.fleet import Fleet
from rackwright.power.controller.ledger import Ledger
from rackwright.power.controller.lending import RESEND_SECONDS, Lending
from rackwright.power.controller.mailbox import Heard, Mailbox, is_overtaken
from rackwright.power.controller.scheduling import Scheduling
from rackwright.power.controller.steering import Hour, Probe, Steering
from rackwright.power.controller.stragglers import with_stragglers
from rackwright.power.controller.surroundings import Clocks, Memory
from rackwright.power.controller.tenures import Tenures
from rackwright.power.messages import Grant, Order, Report
from rackwright.power.timing import FRESH_SECONDS
from rackwright.site.constraints import Constraint
from rackwright.words import listing


class Controller:
    """`hear` every report, and `step` when it says so, after any change, and at least twice a second."""

    def __init__(
        self,
        register: Memory,
        new_planner: Callable[[], Planner],
        record: Record,
        clocks: Clocks | None = None,
        life: int | None = None,
    ) -> None:
        self.record, self.clocks = record, clocks or Clocks()
        self.shutting_down: frozenset[str] = frozenset()  # nodes to power off. Never stored
        self.tenures, self.scheduling = Tenures(), Scheduling()
        self._register = register
        self._started_at_seconds = self.clocks.seconds()
        self._lending = Lending(secrets.randbits(53) if life is None else life, self._started_at_seconds)
        self._steering = Steering(new_planner)
        self._restarts = restarts.Restarts()
        self._mailbox = Mailbox(lambda: self.clocks.seconds())
        self._settled: Fleet | None = None  # a fleet with no share left to issue
        self._to_tell: set[str] = set()
        self._told_at_seconds: dict[str, float] = {}
        self._in_step_at_seconds: dict[str, float] = {}  # when it last read back its newest share
        self._follow()

    @property
    def fleet(self) -> Fleet:
        return self._register.fleet

    @property
    def ledger(self) -> Ledger:
        return self._lending.ledger

    @property
    def probes(self) -> dict[str, Probe]:
        return self._steering.probes

    def hour(self) -> Hour:
        return self._steering.hour(self.clocks.calendar())

    def hear(self, name: str, report: Report) -> bool:
        """Returns whether a step should follow at once."""
        now_seconds, before = self.clocks.seconds(), self._mailbox.last(name)
        if before and is_overtaken(report, before):
            return False
        for event in narration.report_events(name, report, before):
            self.record(event)
        counts = self._mailbox.put(name, report, now_seconds)
        if name not in self.fleet.layout.gpus:
            return False
        presses = report.asker is not None and self._steering.observe(name, report, now_seconds)
        return (
            presses
            or self._lending.is_news(name, report)
            or not self._mailbox.is_counted(self.fleet, name, counts)
        )

    def step(self) -> dict[str, Order]:
        """What to send now, by node. Raises UnavailableError if the register cannot be written."""
        self._take_in_reports()
        self.end_lapsed_trials()
        self._follow_stops()
        self._issue_shares()
        self._follow_drills()
        grants = self._grant()
        names, self._to_tell = self._to_tell | grants.keys(), set()
        self._told_at_seconds |= dict.fromkeys(names, self.clocks.seconds())
        return {name: self.order(name, grants.get(name)) for name in sorted(names)}

    def last_words(self) -> dict[str, Order]:
        """In place of a step that failed: a low battery must shut the nodes down even so."""
        reports = {name: self.fresh_report(name) for name in sorted(self.shutting_down)}
        return {
            name: self.order(name, self._lending.last_word(report.share, report.asker))
            for name, report in reports.items()
            if report and report.share and report.asker
        }

    def order(self, name: str, grant: Grant | None = None) -> Order:
        if account := self.fleet.accounts.get(name):
            return Order(
                share=account.share, grant=grant, rest=self.scheduling.rest_of(name, self.clocks.seconds())
            )
        return Order(
            share=None, note=f"{name} is not in the controller's inventory. Add it and run site.yml."
        )

    def tell_everyone(self) -> None:
        self._to_tell.update(self.fleet.accounts)

    def change(self, fleet: Fleet, said: str, node: str | None = None) -> bool:
        """Store a fleet that `decisions` made from the present one. Returns whether it differs."""
        if fleet is self.fleet or fleet == self.fleet:
            return False
        self._commit(fleet)
        self.record(Event("policy", said, node))
        self._issue_shares()
        return True

    def end_lapsed_trials(self) -> None:
        for group in self.fleet.layout.controls.trials:
            if reason := self.tenures.why_over(group, self.clocks.seconds()):
                self._commit(decisions.end_trial(self.fleet, group), reason)

    def need_for_grants(self, group: str) -> str | None:
        """Why the group cannot be left without grants for a drill. A phrase that can follow "because"."""
        names = self.fleet.layout.nodes_of(group)
        if not self.shutting_down.isdisjoint(names):  # the order to do so travels in a grant
            return "its nodes are to shut down"
        if any(not each.nodes.isdisjoint(names) for each in self.pending()):
            return "a cut is pending"
        return None if self.probes.keys().isdisjoint(names) else "`verify-wiring` is stepping its cards"

    def heard(self, name: str) -> Heard | None:
        return self._mailbox.heard(name)

    def fresh_report(self, name: str) -> Report | None:
        heard = self.heard(name)
        return heard.report if heard and heard.age_seconds <= FRESH_SECONDS else None

    def fatal_event(self, name: str) -> str | None:
        """By its last report, however old: only a qualification ends one."""
        return report.fatal_event if (report := self._mailbox.last(name)) else None

    def drop_reports(self, name: str) -> None:
        self._mailbox.drop(name)
        self._told_at_seconds.pop(name, None)
        self._in_step_at_seconds.pop(name, None)

    def clearance(self, name: str) -> Clearance:
        self.require_known(name)
        return next(self.clearances([name]))

    def clearances(self, names: list[str]) -> Iterator[Clearance]:
        in_the_way = self._borrowers_in_the_way()
        return (
            judge_clearance(self.fleet, name, self.fresh_report(name), in_the_way(name)) for name in names
        )

    def pending(self) -> list[Constraint]:
        """Those that the limits may still exceed: a cut that is not confirmed, or a card out of hand."""
        return crowding.exceeded(self.ledger, self.hour(), self.clocks.seconds())

    def reason(self, name: str, number: int) -> str:
        """Why the GPU holds what it was last told. A phrase that can follow "because"."""
        return self._steering.reason(self.ledger, self.ledger.grid.slices[name].start + number)

    def would_watts(self, name: str) -> list[float] | None:
        """The limits that the node would have, if its group were dynamic instead of observed."""
        watts = self._steering.would_watts
        own = [] if watts is None else watts[self.ledger.grid.slices[name]].tolist()
        return own if own and all(own) else None

    def require_known(self, name: str) -> None:
        if name not in self.fleet.layout.gpus:
            known = listing(self.fleet.layout.gpus)
            cure = f"Nodes: {known}." if known else "It has no inventory yet: run site.yml."
            raise InputError(f"{name}: the controller knows no such node. {cure}")

    def _take_in_reports(self) -> None:
        mailbox = self._mailbox
        inbox = mailbox.take_unread()
        news = {
            name: mailbox.reports[name][0]
            for name, each in inbox.items()
            if not mailbox.is_counted(self.fleet, name, each)
        }
        if news:
            self._commit(decisions.hear(self.fleet, news, mailbox.counted.keys()))
        for name in inbox:
            self._follow_fatal_event(name, self.fatal_event(name))
        now_seconds, accounts = self.clocks.seconds(), self.fleet.accounts
        for name, counts in inbox.items():
            report, heard_at_seconds = mailbox.reports[name]
            if account := accounts.get(name):
                self._lending.hear(name, report, account.share, heard_at_seconds)
                if name in news:
                    mailbox.counted[name] = counts, account
            is_behind = account is None or report.share is None or report.share.order != account.share.order
            if not is_behind and report.cards is not None:
                self._in_step_at_seconds[name] = heard_at_seconds
            if is_behind and now_seconds - self._told_at_seconds.get(name, -math.inf) >= RESEND_SECONDS:
                self._to_tell.add(name)
        self.ledger.expire(now_seconds)

    def _follow_fatal_event(self, name: str, reason: str | None) -> None:
        if reason and (member := self.fleet.members.get(name)) and member.state == "enrolled":
            self._commit(decisions.withdraw(self.fleet, name, reason))
            self.record(Event("policy", f"Withdrawn: {reason}", name))

    def _follow_stops(self) -> None:
        fleet, now_seconds = self.fleet, self.clocks.seconds()
        controls = fleet.layout.controls

        def is_late(name: str) -> bool:
            return now_seconds - self._in_step_at_seconds.get(name, self._started_at_seconds) > FRESH_SECONDS

        if controls.emergencies or fleet.layout.shed.parked or controls.stragglers_watts or fleet.held_back:
            self._commit(decisions.set_controls(fleet, with_stragglers(fleet, self.fresh_report, is_late)))
        if self.fleet.layout.controls.awaiting_restart:
            controls = self._restarts.with_next(self.fleet, self.fresh_report, now_seconds)
            self._commit(decisions.set_controls(self.fleet, controls))

    def _follow_drills(self) -> None:
        now_seconds, muted = self.clocks.seconds(), set()
        for group in self.tenures.silent(now_seconds):
            # New shares go out even so, but only a grant's receipt shows at once that a lease has ended.
            if reason := self.need_for_grants(group):
                self.tenures.running[group].silent_until_seconds = now_seconds
                self.record(Event("policy", f"The drill in {group} is cut short, because {reason}."))
            else:
                muted.update(self.fleet.layout.nodes_of(group))
        self._lending.muted = frozenset(muted)

    def _issue_shares(self) -> None:
        if self.fleet is self._settled:
            return
        in_the_way, held_up = self._borrowers_in_the_way(), []

        def leases_leave_room(name: str) -> bool:
            if in_the_way(name):
                held_up.append(name)
                return False
            return True

        self._commit(decisions.issue_shares(self.fleet, leases_leave_room))
        self._settled = None if held_up else self.fleet

    def _borrowers_in_the_way(self) -> Callable[[str], set[str]]:
        return crowding.borrowers_in_the_way(
            self.fleet.layout, self.ledger, self.hour(), self.clocks.seconds()
        )

    def _grant(self) -> Mapping[str, Grant]:
        ledger, steering, hour, now_seconds = self.ledger, self._steering, self.hour(), self.clocks.seconds()
        in_hand = self._lending.in_hand(now_seconds)
        wanted_watts = steering.wanted_watts(
            ledger, in_hand, hour, self.scheduling.claims(now_seconds), now_seconds
        )
        for event in steering.would(in_hand):
            self.record(event)
        if (borrowing := wanted_watts > ledger.share_watts).any():
            self._commit(decisions.allow_leases(self.fleet, int(ledger.grid.ceiling_watts[borrowing].max())))
        before_watts = ledger.ordered_watts.copy()
        grants = self._lending.grant(
            self.fleet, wanted_watts, hour.limit_watts, steering.exercise(), self.shutting_down, now_seconds
        )
        for event in narration.grant_events(ledger, before_watts, self.reason):
            self.record(event)
        return grants

    def _commit(self, fleet: Fleet, why_trials_end: str | None = None) -> None:
        before = self.fleet
        if fleet is before:
            return
        self._register.commit(fleet)
        self._follow()
        for group, trial in before.layout.controls.trials.items():
            if group not in fleet.layout.controls.trials:
                reason = why_trials_end or fleet.layout.objection(group, trial)
                self.tenures.close(group, reason or "its owner ended it")
                if reason:
                    self.record(Event("policy", f"The trial of {group} is over, because {reason}."))
        for name, account in fleet.accounts.items():
            known = before.accounts.get(name)
            if known is None or known.share.order != account.share.order:
                self._to_tell.add(name)
                self.record(Event("share", narration.share_text(fleet, name), name))

    def _follow(self) -> None:
        self._lending.follow(self.fleet)
        self._steering.follow(self.fleet)
