"""One WebSocket to the controller, for one thread. Once it is open, nothing on it blocks."""

import select
import socket
import ssl
import time
from collections.abc import Iterator

from websockets.client import ClientProtocol
from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Response
from websockets.protocol import State
from websockets.uri import parse_uri

from rackwright.power.messages import MAX_REPORT_BYTES
from rackwright.power.tls import CONTROLLER_NAME

PING_AFTER_SECONDS = 4.0
DEAD_AFTER_SECONDS = 10.0
_RECORD_BYTES = 16 * 1024  # a whole TLS record, so that none is left half read where `poll` cannot see it
_NOT_NOW = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class RefusedError(Exception):
    """Its text is the controller's reason."""


class Line:
    """Methods raise RefusedError, or OSError for a line that has failed."""

    def __init__(self, connection: socket.socket, bell: int) -> None:
        """`bell` is a descriptor that ends a wait by being readable."""
        self._connection = connection
        connection.setblocking(False)
        self._poll = select.poll()
        self._poll.register(bell, select.POLLIN)
        self._protocol = ClientProtocol(
            parse_uri(f"wss://{CONTROLLER_NAME}/v1/agent"), max_size=MAX_REPORT_BYTES
        )
        self._protocol.send_request(self._protocol.connect())
        self._unsent = self._fragments = b""
        self._heard_at_seconds, self._has_pinged = time.monotonic(), False

    @property
    def is_open(self) -> bool:
        return self._protocol.state is State.OPEN

    @property
    def takes_more(self) -> bool:
        return self.is_open and not self._unsent

    def send(self, text: str) -> None:
        self._protocol.send_text(text.encode())

    def wait(self) -> Iterator[bytes]:
        """Until the bell or the line stirs. Gives the messages that have arrived."""
        quiet_seconds = time.monotonic() - self._heard_at_seconds
        if quiet_seconds >= PING_AFTER_SECONDS and self.is_open and not self._has_pinged:
            self._protocol.send_ping(b"")
            self._has_pinged = True
        self._flush()
        limit_seconds = PING_AFTER_SECONDS if quiet_seconds < PING_AFTER_SECONDS else DEAD_AFTER_SECONDS
        self._poll.register(self._connection, select.POLLIN | (select.POLLOUT if self._unsent else 0))
        ready = dict(self._poll.poll(max(0, limit_seconds - quiet_seconds) * 1000))
        if self._connection.fileno() in ready:
            yield from self._receive()
            self._flush()
        if time.monotonic() - self._heard_at_seconds >= DEAD_AFTER_SECONDS:
            raise TimeoutError(f"silent for {DEAD_AFTER_SECONDS:g} s")

    def _flush(self) -> None:
        self._unsent += b"".join(self._protocol.data_to_send())
        try:
            if self._unsent:
                self._unsent = self._unsent[self._connection.send(self._unsent) :]
        except _NOT_NOW:
            pass

    def _receive(self) -> Iterator[bytes]:
        try:
            data = self._connection.recv(_RECORD_BYTES)
        except _NOT_NOW:
            return
        if data:
            self._heard_at_seconds, self._has_pinged = time.monotonic(), False
            self._protocol.receive_data(data)
        else:
            self._protocol.receive_eof()
        for event in self._protocol.events_received():
            if isinstance(event, Response):
                _check(event)
            elif isinstance(event, Frame) and event.opcode in (Opcode.TEXT, Opcode.CONT, Opcode.BINARY):
                self._fragments += event.data
                if event.fin:
                    message, self._fragments = self._fragments, b""
                    yield message
        closing, fault = self._protocol.close_rcvd, self._protocol.handshake_exc or self._protocol.parser_exc
        if closing and closing.code == CloseCode.POLICY_VIOLATION:
            raise RefusedError(closing.reason)
        if closing or not data:
            raise ConnectionResetError("it closed the line")
        if fault:
            raise ConnectionError(str(fault))


def _check(response: Response) -> None:
    if response.status_code != 101:
        raise RefusedError(f"HTTP {response.status_code}: {bytes(response.body).decode(errors='replace')}")
