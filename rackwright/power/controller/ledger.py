"""The most that each GPU may hold until every lease of today has ended, and which raises fit beside that.

Shares fit by themselves. The ledger keeps leases and loans from breaking that, whatever a plan asks for:
a limit goes up, and a lease is renewed, only if every constraint on the GPU holds for a lease's whole span.
No I/O and no clock.
"""

import numpy as np

from rackwright.power.allocation.grid import Flags, Floats, Grid
from rackwright.power.controller.fleet import Fleet
from rackwright.power.messages import Report
from rackwright.power.timing import LEASE_SPAN_SECONDS, LOAN_TRUST_SECONDS
from rackwright.site.constraints import TOLERANCE_WATTS

# A row for each of these, a column for each GPU, and what a GPU starts with.
_BLANK = {
    "ordered_watts": 0.0,  # the limit that was last sent; 0 until the node has answered this controller
    "changed_in": 0.0,  # the serial of the first grant that carried it
    "kept_watts": np.inf,  # the most that a lender may hold, of all that it was sent since it last confirmed
    "loan_ends_at": -np.inf,
    "leased_watts": 0.0,  # likewise for a borrower
    "lease_ends_at": -np.inf,
    "excess_watts": 0.0,  # read back from a card that does not do as it is told
    "share_watts": 0.0,
}


class Ledger:
    def __init__(self, started_at_seconds: float) -> None:
        self._started_at_seconds = started_at_seconds
        self._fleet = Fleet(epoch=0)
        self.grid: Grid = self._fleet.layout.grid
        self._lay_out(np.empty((len(_BLANK), 0)))
        self.reserved_watts: Floats = np.empty(0)

    def _lay_out(self, table: Floats) -> None:
        self._table = table
        rows: dict[str, Floats] = dict(zip(_BLANK, table, strict=True))
        self.ordered_watts, self.share_watts = rows["ordered_watts"], rows["share_watts"]
        self._changed_in, self._excess_watts = rows["changed_in"], rows["excess_watts"]
        self._kept_watts, self._loan_ends_at = rows["kept_watts"], rows["loan_ends_at"]
        self._leased_watts, self._lease_ends_at = rows["leased_watts"], rows["lease_ends_at"]

    def follow(self, fleet: Fleet, next_serial: int) -> None:
        """Take over the fleet's GPUs and shares."""
        if fleet is self._fleet:
            return
        before, self._fleet = self._fleet, fleet
        if fleet.layout.grid is not self.grid:
            self._regrid(fleet)
        self.reserved_watts = np.fromiter(map(fleet.reserved_watts.__getitem__, self.grid.gpus), float)
        for name, account in fleet.accounts.items():
            known = before.accounts.get(name)
            if known is None or (known.share is not account.share and known.share != account.share):
                self._change_share(self.grid.slices[name], account.share.limits_watts, next_serial)
        for name in (before.accounts.keys() - fleet.accounts.keys()) & self.grid.slices.keys():
            self._table[:, self.grid.slices[name]] = _blank_columns(1)  # it is off

    def _regrid(self, fleet: Fleet) -> None:
        grid = fleet.layout.grid
        old_slices, old_table, self.grid = self.grid.slices, self._table, grid
        if grid.slices == old_slices:
            return
        old_leased_watts, old_lease_ends_at = self._leased_watts, self._lease_ends_at
        self._lay_out(_blank_columns(len(grid.gpus)))
        for name, gpus in grid.slices.items():
            old = old_slices.get(name)
            if old is None:
                self._allow_for_an_earlier_lease(fleet, name, gpus)
            elif old.stop - old.start == gpus.stop - gpus.start:
                self._table[:, gpus] = old_table[:, old]
            else:  # under another profile, nothing says which old number is which new one
                self._leased_watts[gpus] = old_leased_watts[old].max()
                self._lease_ends_at[gpus] = old_lease_ends_at[old].max()

    def _allow_for_an_earlier_lease(self, fleet: Fleet, name: str, gpus: slice) -> None:
        """The controller before this one may have sent it in its last instant."""
        if name in fleet.unaccounted:
            self._leased_watts[gpus] = self.grid.ceiling_watts[gpus]
        elif name in fleet.accounts:
            self._leased_watts[gpus] = fleet.highest_lease_watts
        self._lease_ends_at[gpus] = self._started_at_seconds + LEASE_SPAN_SECONDS

    def _change_share(self, gpus: slice, limits_watts: tuple[int, ...], next_serial: int) -> None:
        """With a new share an agent drops its lease, and keeps its loan."""
        ordered_watts = self.ordered_watts[gpus]
        lends = ordered_watts < self.share_watts[gpus]
        if ordered_watts.all():
            ordered_watts[:] = np.where(lends, np.minimum(ordered_watts, limits_watts), limits_watts)
        self.share_watts[gpus] = limits_watts
        self._changed_in[gpus] = next_serial

    def confirm(self, name: str, report: Report, serial: int, sent_at_seconds: float) -> None:
        """The node has set its cards to the grant of that serial, under its newest share."""
        first = self.grid.slices[name].start
        for card in report.cards or ():
            if card.number is None or not card.obeys or card.granted_watts is None:
                continue
            gpu = first + card.number
            if not self._is_current(gpu, serial):
                continue
            ordered_watts, share_watts = self.ordered_watts[gpu], self.share_watts[gpu]
            self._leased_watts[gpu] = ordered_watts if ordered_watts > share_watts else 0
            if 0 < ordered_watts < share_watts:
                self._kept_watts[gpu] = max(ordered_watts, card.granted_watts)
                self._loan_ends_at[gpu] = sent_at_seconds + LOAN_TRUST_SECONDS
        # A disabled card that is gone can confirm nothing, and holds nothing.
        for number in report.share.disabled_gpus if report.share and report.unanswered == 0 else ():
            if report.card(number) is None and self._is_current(first + number, serial):
                self._leased_watts[first + number] = 0

    def _is_current(self, gpu: int, serial: int) -> bool:
        """Until then a GPU counts at the higher of its old and new limit."""
        return bool(serial >= self._changed_in[gpu])

    def resume(self, name: str, report: Report, next_serial: int) -> None:
        """Carry on from the loan that a node turns out to hold. Its enabled cards are numbered and obey.

        A disabled card that does not tell may have lent all that it can.
        """
        gpus = self.grid.slices[name]
        granted_watts = {card.number: card.granted_watts for card in report.cards or ()}
        floors_watts = self.grid.floor_watts[gpus].tolist()
        held_watts = [granted_watts.get(number) or watts for number, watts in enumerate(floors_watts)]
        self.ordered_watts[gpus] = np.minimum(np.floor(held_watts), self.share_watts[gpus])
        self._changed_in[gpus] = next_serial

    def allow_for_a_rival(self, name: str, now_seconds: float) -> None:
        """A node that arrives with a loan may come from another controller, which still leases it out.

        Only to nodes that this one has never heard, and only while it trusts the loan.
        """
        gpus = self.grid.slices[name]
        if self._fleet.unaccounted and (self.ordered_watts[gpus] < self.share_watts[gpus]).any():
            unheard = self.grid.gpus_of(self._fleet.unaccounted & self.grid.slices.keys())
            self._leased_watts[unheard] = self.grid.ceiling_watts[unheard]
            self._lease_ends_at[unheard] = now_seconds + LOAN_TRUST_SECONDS

    def note_faults(self, name: str, report: Report) -> None:
        """A card that is out of hand counts as it is, and its loan is worth nothing."""
        gpus = self.grid.slices[name]
        cards = {card.number: card for card in report.cards or ()}
        all_answer = report.unanswered == 0
        for number, gpu in enumerate(range(gpus.start, gpus.stop)):
            card = cards.get(number)
            if card and card.obeys:
                self._excess_watts[gpu] = 0
                continue
            self._loan_ends_at[gpu] = -np.inf
            # One that cannot be read may be stuck at its lease.
            is_gone = card is None and all_answer
            unknown_watts = 0 if is_gone else max(self._excess_watts[gpu], self._leased_watts[gpu])
            self._excess_watts[gpu] = (card and card.limit_watts) or unknown_watts

    def expire(self, now_seconds: float) -> None:
        ended = self._lease_ends_at <= now_seconds
        self._leased_watts[ended] = 0
        np.minimum(self.ordered_watts, self.share_watts, out=self.ordered_watts, where=ended)

    def counted_watts(self, now_seconds: float) -> Floats:
        """The most that each GPU may hold at any time from now until a lease sent now has ended."""
        return self.possible_watts(now_seconds + LEASE_SPAN_SECONDS)

    def possible_watts(self, until_seconds: float) -> Floats:
        """The most that each GPU may hold at any time from now until then."""
        lent_watts = np.where(self._loan_ends_at >= until_seconds, self._kept_watts, np.inf)
        beyond_watts = np.maximum(self._leased_watts, self._excess_watts)
        possible_watts: Floats = np.maximum(np.minimum(self.reserved_watts, lent_watts), beyond_watts)
        return possible_watts

    def borrowing(self) -> Flags:
        """GPUs that may hold a lease, or are stuck at one."""
        return np.greater(self._leased_watts, self.share_watts) | (self._excess_watts > self.reserved_watts)

    def crowded(self, limit_watts: Floats, now_seconds: float) -> Flags:
        """The constraints that leases may overload. On the others, the rules for shares suffice."""
        overloaded = self.grid.overloaded(self.counted_watts(now_seconds), limit_watts)
        return overloaded & self.grid.constraints_over(self.borrowing())

    def admit(self, wanted_watts: Floats, limit_watts: Floats, now_seconds: float) -> tuple[Floats, Flags]:
        """How far towards the plan each GPU may go now, and whether a lease on it may be renewed."""
        grid, share_watts = self.grid, self.share_watts
        known = self.ordered_watts > 0
        granted_watts = np.minimum(wanted_watts, self.ordered_watts)
        counted_watts = self.counted_watts(now_seconds)

        # What is owed comes first. With no lease about, shares fit by themselves.
        owed_watts = np.minimum(wanted_watts, share_watts)
        unhindered_watts = np.where(grid.constraints_over(self.borrowing()), limit_watts, np.inf)
        for aim_watts, room_watts in ((owed_watts, unhindered_watts), (wanted_watts, limit_watts)):
            rising = known & (aim_watts > granted_watts)
            if rising.any():
                # A GPU that lends nothing may hold any share that it was sent.
                as_counted = np.where(
                    aim_watts < share_watts, aim_watts, np.maximum(aim_watts, self.reserved_watts)
                )
                raised_watts = np.where(rising, np.maximum(as_counted, counted_watts), counted_watts)
                fitting = self._fitting(rising, counted_watts, raised_watts, room_watts)
                granted_watts[fitting] = aim_watts[fitting]
                counted_watts[fitting] = raised_watts[fitting]
        return granted_watts, self._renewable(counted_watts, limit_watts)

    def _renewable(self, counted_watts: Floats, limit_watts: Floats) -> Flags:
        return ~self.grid.gpus_on(self.grid.overloaded(counted_watts, limit_watts))

    def _fitting(
        self, rising: Flags, counted_watts: Floats, raised_watts: Floats, limit_watts: Floats
    ) -> Flags:
        """Those that can rise together. Where not all can, it takes whole nodes in turn."""
        grid = self.grid
        blocked = rising & grid.gpus_on(grid.overloaded(raised_watts, limit_watts))
        fitting = rising & ~blocked
        if not blocked.any():
            return fitting
        left_watts = (
            limit_watts + TOLERANCE_WATTS - grid.load_watts(np.where(fitting, raised_watts, counted_watts))
        )
        entries = np.flatnonzero(blocked[grid.entry_gpu])
        gpus, constraints = grid.entry_gpu[entries], grid.entry_constraint[entries]
        needs_watts = grid.entry_weight[entries] * (raised_watts - counted_watts)[gpus]
        by_node: dict[str, dict[int, float]] = {}
        for gpu, constraint, watts in zip(
            gpus.tolist(), constraints.tolist(), needs_watts.tolist(), strict=True
        ):
            needs = by_node.setdefault(grid.gpus[gpu].node, {})
            needs[constraint] = needs.get(constraint, 0) + watts
        left = left_watts.tolist()
        for name, needs in by_node.items():
            if all(watts <= left[constraint] for constraint, watts in needs.items()):
                fitting[grid.slices[name]] = rising[grid.slices[name]]
                for constraint, watts in needs.items():
                    left[constraint] -= watts
        return fitting

    def record(
        self, sent: Flags, granted_watts: Floats, renewed: Flags, serial: int, now_seconds: float
    ) -> None:
        """Before the grants leave."""
        self._changed_in[sent & (granted_watts != self.ordered_watts)] = serial
        self.ordered_watts[sent] = granted_watts[sent]
        lends = granted_watts < self.share_watts
        self._kept_watts[sent] = np.maximum(self._kept_watts, np.where(lends, granted_watts, np.inf))[sent]
        borrows = sent & (granted_watts > self.share_watts)
        self._leased_watts[borrows] = np.maximum(self._leased_watts, granted_watts)[borrows]
        self._lease_ends_at[borrows & renewed] = now_seconds + LEASE_SPAN_SECONDS

    def unsettled(self) -> Flags:
        """GPUs that need grants: they borrow or lend, or may still."""
        return np.not_equal(self.ordered_watts, self.share_watts) | (self._leased_watts > 0)


def _blank_columns(count: int) -> Floats:
    return np.repeat(np.array(list(_BLANK.values()))[:, np.newaxis], count, axis=1)
