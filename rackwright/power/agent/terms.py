"""The node's lease and loan, and when each ends."""

import secrets
from collections.abc import Callable

from rackwright.power.agent.store import Loan, Store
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


class Terms:
    """A lease lives in this process and dies with it. A loan lives on the disk."""

    def __init__(
        self,
        store: Store,
        clock: Callable[[], float] = uptime_seconds,
        new_nonce: Callable[[], int] = lambda: secrets.randbits(53),
    ) -> None:
        self._store, self._clock, self._new_nonce = store, clock, new_nonce
        self._nonce = new_nonce()
        self.grant: Grant | None = None  # the newest that was taken
        self._lease: Grant | None = None
        # The process before this one may have renewed the loan in its last instant.
        self._loan_ends_at_seconds = clock() + LOAN_SECONDS

    @property
    def receipt(self) -> Receipt | None:
        return self.grant.receipt if self.grant else None

    def asker(self) -> Asker:
        return Asker(nonce=self._nonce, at_seconds=self._clock())

    def take(self, grant: Grant, share: Share) -> None:
        """Raises OSError if a loan cannot be stored. The grant is then not confirmed."""
        if not (self._is_for_this_agent(grant) and self._is_new(grant) and self._fits(grant, share)):
            return
        self._lease = None
        if grant.limits_watts is not None:
            pairs = zip(grant.limits_watts, share.limits_watts, strict=True)
            kept_watts = tuple(watts if watts < share_watts else None for watts, share_watts in pairs)
            loan = Loan(kept_watts=kept_watts) if any(kept_watts) else None
            if loan != self._store.loan():
                self._store.save_loan(loan)
            self._loan_ends_at_seconds = self._clock() + LOAN_SECONDS
        if self.receipt is None or self.receipt.life != grant.receipt.life:
            self._shut_out_earlier_controllers()
        self.grant = self._lease = grant

    def end_loan_if_due(self) -> None:
        if self._clock() >= self._loan_ends_at_seconds and self._store.loan():
            self._store.save_loan(None)

    def limits_watts(self, share: Share) -> tuple[int, ...]:
        fallback_watts = within_loan(share, self._store.loan())
        lease = self._lease
        if lease and lease.limits_watts and self._fits(lease, share) and self._still_runs(lease):
            return tuple(map(max, fallback_watts, lease.limits_watts))
        return fallback_watts

    def _is_for_this_agent(self, grant: Grant) -> bool:
        return grant.nonce == self._nonce

    def _is_new(self, grant: Grant) -> bool:
        held = self.receipt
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
