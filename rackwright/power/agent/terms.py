"""The node's lease and loan, and when each ends."""

import secrets
from collections.abc import Callable

from rackwright.power.agent.store import UNREADABLE_LOAN, Loan, Store
from rackwright.power.messages import Asker, Grant, Receipt, Share
from rackwright.power.timing import LEASE_SECONDS, LOAN_SECONDS, uptime_seconds


def within_loan(share: Share, loan: Loan | None) -> tuple[int, ...]:
    """What the cards fall back to."""
    if loan is None:
        return share.limits_watts
    kept_watts = loan.kept_watts
    if len(kept_watts) != len(share.limits_watts):  # made under another profile
        kept_watts = (min(filter(None, kept_watts), default=None),) * len(share.limits_watts)
    return tuple(
        min(watts, kept or watts) for watts, kept in zip(share.limits_watts, kept_watts, strict=True)
    )


def _covers(stored: Loan | None, loan: Loan | None) -> bool:
    """Whether a restart, which brings back `stored`, would hold every card as low as `loan` does."""
    if loan is None:
        return True
    if stored is None or stored == UNREADABLE_LOAN or len(stored.kept_watts) != len(loan.kept_watts):
        return False
    pairs = zip(stored.kept_watts, loan.kept_watts, strict=True)
    return all(new is None or (old is not None and old <= new) for old, new in pairs)


class Terms:
    """A lease lives in this process and dies with it. The loan in force is on the disk, or a tighter one."""

    def __init__(
        self,
        store: Store,
        clock: Callable[[], float] = uptime_seconds,
        new_nonce: Callable[[], int] = lambda: secrets.randbits(53),
    ) -> None:
        self._store, self._clock, self._new_nonce = store, clock, new_nonce
        self._nonce = new_nonce()
        self.grant: Grant | None = None  # the newest that was taken
        self.shut_down = False  # as the newest grant says, taken or not
        self._newest_heard: Receipt | None = None
        self._lease: Grant | None = None
        self._loan = store.loan()
        # The process before this one may have renewed the loan in its last instant.
        self._loan_ends_at_seconds = clock() + LOAN_SECONDS

    @property
    def receipt(self) -> Receipt | None:
        return self.grant.receipt if self.grant else None

    def asker(self) -> Asker:
        return Asker(nonce=self._nonce, at_seconds=self._clock())

    def take(self, grant: Grant, share: Share | None) -> None:
        """Without a share that it fits, only its `shut_down` counts, and it is not confirmed.

        Nor is one whose loan cannot be stored, which raises OSError.
        """
        if not (self._is_for_this_agent(grant) and self._is_new(grant)):
            return
        if self._newest_heard is None or self._newest_heard.life != grant.receipt.life:
            self._shut_out_earlier_controllers()
        self._newest_heard, self.shut_down = grant.receipt, grant.shut_down
        if share is None or not self._fits(grant, share):
            return
        self._lease = None
        if grant.limits_watts is not None:
            pairs = zip(grant.limits_watts, share.limits_watts, strict=True)
            kept_watts = tuple(watts if watts < share_watts else None for watts, share_watts in pairs)
            loan = Loan(kept_watts=kept_watts) if any(kept_watts) else None
            try:
                self._save(loan)
            except OSError:
                if not _covers(self._store.loan(), loan):
                    raise
            self._loan, self._loan_ends_at_seconds = loan, self._clock() + LOAN_SECONDS
        self.grant = self._lease = grant

    def end_loan_if_due(self) -> None:
        """Raises OSError while the disk cannot follow. The loan ends all the same."""
        if self._clock() >= self._loan_ends_at_seconds:
            self._loan = None
        self._save(self._loan)

    def limits_watts(self, share: Share) -> tuple[int, ...]:
        fallback_watts = within_loan(share, self._loan)
        lease = self._lease
        if lease and lease.limits_watts and self._fits(lease, share) and self._still_runs(lease):
            return tuple(map(max, fallback_watts, lease.limits_watts))
        return fallback_watts

    def _save(self, loan: Loan | None) -> None:
        if loan != self._store.loan():
            self._store.save_loan(loan)

    def _is_for_this_agent(self, grant: Grant) -> bool:
        return grant.nonce == self._nonce

    def _is_new(self, grant: Grant) -> bool:
        held = self._newest_heard
        return held is None or held.life != grant.receipt.life or held.serial < grant.receipt.serial

    def _fits(self, grant: Grant, share: Share) -> bool:
        """What is a lease and what a loan depends on the share, so a grant holds for one share only."""
        count = len(grant.limits_watts or share.limits_watts)
        return grant.share_order == share.order and count == len(share.limits_watts)

    def _still_runs(self, lease: Grant) -> bool:
        """Timed from the report, so that a grant which was held up on its way is worth less, not more."""
        return (
            lease.asked_at_seconds is not None and 0 <= self._clock() - lease.asked_at_seconds < LEASE_SECONDS
        )

    def _shut_out_earlier_controllers(self) -> None:
        """Their grants, still on the way, name the old nonce."""
        self._nonce = self._new_nonce()
