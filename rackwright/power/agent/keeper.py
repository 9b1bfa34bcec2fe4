"""One round of the agent's work: store, then apply, then read back."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from qual.errors import RackwrightError, UnavailableError
from qual.hardware.nvml import NvmlError
from rackwright.power.agent import decisions
from rackwright.power.agent.cards import Card, Outcome
from rackwright.power.agent.clocks import Clocks
from rackwright.power.agent.numbering import Numbering, Numbers
from rackwright.power.agent.session import DRIVERS_FAULTS, Found, Session
from rackwright.power.agent.store import Store, cannot_store
from rackwright.power.agent.terms import Terms, within_loan
from rackwright.power.messages import Grant, Report, Share


@dataclass(frozen=True)
class Round:
    report: Report
    changes: list[str]
    cards: Mapping[str, Card] = field(default_factory=dict)  # those that answer, by bus ID
    driver_works: bool = False  # it is loaded and fits its libraries, so any silence comes from the cards
    repairs: Mapping[str, int] = field(default_factory=dict)  # by bus ID, since the agent started
    vanished: Sequence[int] = ()  # cards that are gone, and whose bus IDs others have taken


class Keeper:
    def __init__(
        self,
        store: Store,
        session: Session,
        terms: Terms | None = None,
        on_the_bus: Callable[[], list[str]] = list,
    ) -> None:
        """Only the daemon has `terms`. Without them there is no lease, and a loan never runs out."""
        self.terms = terms
        self.unstored: Share | None = None  # a newer share, which the disk has not taken yet
        self.store, self._numbering = store, Numbering(store, on_the_bus)
        self.session = session
        self._clocks = Clocks(store, session)
        self._repairs: Counter[str] = Counter()
        self._left_watts: dict[str, float | None] = {}  # by bus ID, at the end of the last round

    def close(self) -> None:
        self.session.close()

    def keep(
        self,
        offered: Share | None = None,
        ceilings_watts: Mapping[str, int] | None = None,
        grant: Grant | None = None,
    ) -> Round:
        """Bring every card to the newest share on disk, after any lease, loan and ceiling.

        A newer one that cannot be stored only lowers, and is not confirmed. Faults are reported, not raised.
        """
        changes: list[str] = []
        problems: list[str] = []
        # Outside the lock, since starting the driver can take a minute.
        try:
            found = self.session.find()
            driver_works = found.driver_works
        except NvmlError as error:
            found, driver_works = None, error.kind not in DRIVERS_FAULTS
            problems.append(str(error))
        with self.store.locked():
            offered = decisions.newest(self.unstored, offered)
            share = self._take(offered, changes, problems)
            self.unstored = None if decisions.newest(share, offered) is share else offered
            self._take_grant(grant, None if self.unstored else share, problems)
            asker, receipt = (self.terms.asker(), self.terms.receipt) if self.terms else (None, None)
            numbers = self._numbering.follow(found, share, changes, problems) if found else None
            outcomes, provisional = (
                self._hold(found, numbers, share, ceilings_watts, problems)
                if found and numbers
                else ([], False)
            )
        changes += self._changes(outcomes)
        reports = tuple(each.report for each in outcomes if each.report)
        cards = (
            {each.bus_id: found.cards[each.bus_id] for each in reports if each.limit_watts} if found else {}
        )
        if share:
            ceilings_mhz = share.clock_ceiling_mhz, self.unstored.clock_ceiling_mhz if self.unstored else None
            changes += self._clocks.keep(cards, min(filter(None, ceilings_mhz), default=None))
        report = Report(
            share=share,
            cards=reports if found else None,
            unanswered=numbers.unanswered if numbers else None,
            problems=tuple(problems),
            asker=asker,
            receipt=receipt,
            repairs=self._repairs.total(),
            provisional=provisional,
        )
        return Round(
            report, changes, cards, driver_works, dict(self._repairs), numbers.vanished if numbers else ()
        )

    def rebind(self) -> bool:
        """Number the cards anew, in bus order. Returns whether any number changed."""
        share = self.store.share()
        if share is None:
            raise RackwrightError(f"{self.store.folder}: there is no share yet. Run site.yml first.")
        try:
            found = self.session.find()
        except NvmlError as error:
            raise UnavailableError(str(error)) from None
        with self.store.locked():
            return self._numbering.rebind(found, share)

    def _hold(
        self,
        found: Found,
        numbers: Numbers,
        share: Share | None,
        ceilings_watts: Mapping[str, int] | None,
        problems: list[str],
    ) -> tuple[list[Outcome], bool]:
        """Also returns whether the cards' numbers are provisional."""
        present, bound = list(found.cards), numbers.bound
        assignments, misfits = decisions.assign(share, bound, present, numbers.unanswered)
        if share:
            # As late as can be: the lease may have run out while the disk was written.
            assignments = decisions.under_grant(assignments, self._granted_watts(share), is_bound=bool(bound))
        if ceilings_watts:
            assignments = decisions.under_ceilings(assignments, ceilings_watts)
        outcomes = self.session.hold(found.cards, assignments)
        problems += misfits
        if not (share and decisions.only_disabled_are_absent(share, assignments, len(found.problems))):
            problems += found.problems
        disabled = share.disabled_gpus if share else ()
        problems += [
            each.problem
            for bus_id, each in zip(present, outcomes, strict=True)
            if each.problem and assignments[bus_id].number not in disabled
        ]
        if not present and not problems:
            problems.append("The driver finds no GPU. Look for NVRM lines in the kernel log.")
        provisional = bool(share and not bound and not misfits)
        if provisional and any(each.problem for each in outcomes):
            # A card that is out of hand must be charged to every number that may be its own.
            return [_without_number(each) for each in outcomes], False
        return outcomes, provisional

    def _changes(self, outcomes: list[Outcome]) -> list[str]:
        cards = [(each, each.report) for each in outcomes if each.report]
        changes = []
        for outcome, card in cards:
            left_watts = self._left_watts.get(card.bus_id)
            if change := outcome.change(left_watts):
                changes.append(change)
                self._repairs[card.bus_id] += outcome.repaired(left_watts)
        self._left_watts = {card.bus_id: card.limit_watts for _, card in cards}
        return changes

    def _take(self, offered: Share | None, changes: list[str], problems: list[str]) -> Share | None:
        stored = self.store.share()
        share = decisions.newest(stored, offered)
        if share is None or share == stored:
            return stored
        try:
            self.store.save_share(share)
        except OSError as error:
            # A share that is not on disk would not survive a reboot, so it is not confirmed.
            problems.append(cannot_store(self.store, "share", error))
            return stored
        changes.append(f"stored share {share.version}")
        return share

    def _take_grant(self, grant: Grant | None, share: Share | None, problems: list[str]) -> None:
        if self.terms is None:
            return
        try:
            try:
                if grant:
                    self.terms.take(grant, share)
            finally:
                self.terms.end_loan_if_due()
        except OSError as error:
            problems.append(cannot_store(self.store, "loan", error))

    def _granted_watts(self, share: Share) -> tuple[int, ...]:
        watts = self.terms.limits_watts(share) if self.terms else within_loan(share, self.store.loan())
        return decisions.within_unstored(watts, share, self.unstored) if self.unstored else watts


def _without_number(outcome: Outcome) -> Outcome:
    return replace(outcome, report=outcome.report and outcome.report.model_copy(update={"number": None}))
