"""Orders that wait for the next round, between the link's thread and the one that sets the cards."""

import threading
from collections.abc import Callable

from rackwright.power.agent.decisions import newest, newest_grant, only_renews
from rackwright.power.messages import Grant, Order, Share


class Inbox:
    def __init__(self, start_round: Callable[[], None]) -> None:
        self._start_round = start_round
        self._lock = threading.Lock()
        self._share: Share | None = None
        self._grant: Grant | None = None
        self._held: tuple[Share | None, Grant | None] = None, None

    def put(self, order: Order) -> None:
        with self._lock:
            self._share = newest(self._share, order.share)
            self._grant = newest_grant(self._grant, order.grant)
            is_urgent = self._is_urgent()
        if is_urgent:
            self._start_round()

    def take(self) -> tuple[Share | None, Grant | None]:
        """Until `hold`, any order is urgent: this round may change what it would renew."""
        with self._lock:
            grant, self._grant, self._held = self._grant, None, (None, None)
            return self._share, grant

    def hold(self, share: Share | None, grant: Grant | None) -> None:
        """What is in force after a round. A share that the disk did not take is offered again."""
        with self._lock:
            self._held = share, grant
            if newest(share, self._share) is share:
                self._share = None

    def _is_urgent(self) -> bool:
        """A renewal can wait for the regular round."""
        share, grant = self._held
        return newest(share, self._share) is not share or bool(
            self._grant and not (grant and only_renews(self._grant, grant))
        )
