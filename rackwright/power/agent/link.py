"""The daemon's link to the controller. It has a thread of its own, so the network delays no round."""

import logging
import os
import random
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from qual.errors import RackwrightError, UnavailableError
from rackwright.power.agent.line import Line, RefusedError
from rackwright.power.agent.store import read_config
from rackwright.power.agent.trouble import Trouble
from rackwright.power.client import TlsConnection
from rackwright.power.messages import Order, Report, first_complaint
from rackwright.power.tls import Credentials

log = logging.getLogger(__name__)

_TLS_CURE = "If this lasts, compare the two clocks, and run site.yml for a new certificate."
_TIMEOUT_SECONDS = 5
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 2.0


def connection_to_controller(config_dir: Path) -> TlsConnection:
    address = read_config(config_dir).controller
    credentials = Credentials.in_folder(config_dir, "node")
    return TlsConnection(address.host, address.port, credentials, _TIMEOUT_SECONDS)


def read_order(message: bytes, place: str) -> Order:
    try:
        return Order.model_validate_json(message)
    except ValidationError as error:
        raise UnavailableError(
            f"{place}: its order is malformed ({first_complaint(error)}). "
            "Run site.yml, so that both sides have the same version."
        ) from None


class Link:
    def __init__(
        self,
        connect: Callable[[], TlsConnection],
        deliver: Callable[[Order], None],
        ask_for_report: Callable[[], None],
    ) -> None:
        self._connect, self._deliver, self._ask_for_report = connect, deliver, ask_for_report
        self._newest: deque[Report] = deque(maxlen=1)
        self._bell = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._trouble = Trouble(log, "the controller answers again")

    def send(self, report: Report) -> None:
        """Never blocks. A report goes at most once, so a round that hangs shows as silence."""
        self._newest.append(report)
        os.eventfd_write(self._bell, 1)

    def run_for_ever(self) -> None:
        pause_seconds = _FIRST_PAUSE_SECONDS
        while True:
            began_at_seconds = time.monotonic()
            try:
                self.run_once()
            except (RackwrightError, OSError) as error:
                self._trouble.warn(f"{error} The cards hold their shares meanwhile.")
            lasted = time.monotonic() - began_at_seconds > _LONGEST_PAUSE_SECONDS
            pause_seconds = _FIRST_PAUSE_SECONDS if lasted else min(2 * pause_seconds, _LONGEST_PAUSE_SECONDS)
            # Spread out, so that a fleet does not return in one instant.
            time.sleep(pause_seconds * random.uniform(0.5, 1.5))

    def run_once(self) -> None:
        """Connects, and ends only by raising. The configuration and the certificate are read afresh."""
        connection = self._connect()
        try:
            connection.connect()
            connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._converse(Line(connection.sock, self._bell), connection.place)
        except RefusedError as refusal:
            reason = Order(share=None, note=str(refusal)).note  # made fit for a log
            raise UnavailableError(
                f"{connection.place}: the controller refuses this node: {reason}"
            ) from None
        except OSError as error:
            cure = _TLS_CURE if isinstance(error, ssl.SSLError) else connection.cure
            raise UnavailableError(
                f"{connection.place}: no line to the controller ({error}). {cure}"
            ) from None
        finally:
            connection.close()

    def _converse(self, line: Line, place: str) -> None:
        was_open = False
        while True:
            if line.is_open and not was_open:
                was_open = True
                self._newest.clear()  # it may be from before the cards stopped answering
                self._ask_for_report()
            with suppress(BlockingIOError):
                os.eventfd_read(self._bell)
            if self._newest and line.takes_more:
                line.send(self._newest.pop().model_dump_json())
            for message in line.wait():
                self._take(read_order(message, place), place)

    def _take(self, order: Order, place: str) -> None:
        if order.share is None:
            self._trouble.warn(f"{place}: {order.note or 'the controller has no share for this node yet.'}")
        else:
            self._trouble.end()
        self._deliver(order)
