"""The link against a WebSocket server of the test's own, on a pair of sockets."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from types import SimpleNamespace

import pytest
from websockets.frames import Frame, Opcode
from websockets.http11 import Request
from websockets.server import ServerProtocol

from qual.errors import UnavailableError
from rackwright.power.agent import line
from rackwright.power.agent.link import Link
from rackwright.power.messages import Order, Report
from tests.power.fakes import share
from tests.power.rig import PATIENCE_SECONDS

ORDER = Order(share=share(300))


class Peer:
    def __init__(self, pool):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            near = socket.create_connection(listener.getsockname())
            self.socket = listener.accept()[0]
        self.socket.settimeout(PATIENCE_SECONDS)
        self.protocol, self.events = ServerProtocol(), []
        self.orders, self.asked = SimpleQueue(), threading.Event()
        connection = SimpleNamespace(sock=near, connect=lambda: None, close=near.close, place="here", cure="")
        self.link = Link(lambda: connection, self.orders.put, self.asked.set)
        self.link.send(report(0))
        self.ended = pool.submit(self.link.run_once)
        self.request = self.next()
        assert isinstance(self.request, Request)

    def accept(self):
        self.protocol.send_response(self.protocol.accept(self.request))
        self.flush()
        assert self.asked.wait(PATIENCE_SECONDS)

    def flush(self):
        with suppress(ConnectionError):
            self.socket.sendall(b"".join(self.protocol.data_to_send()))

    def next(self):
        while not self.events:
            data = self.socket.recv(1 << 16)
            assert data, "the agent closed the line"
            self.protocol.receive_data(data)
            self.events += self.protocol.events_received()
        return self.events.pop(0)

    def next_report(self):
        while (frame := self.next()).opcode is not Opcode.TEXT:
            self.flush()
        return Report.model_validate_json(frame.data)

    def failure(self):
        self.flush()
        error = self.ended.exception(PATIENCE_SECONDS)
        assert isinstance(error, UnavailableError)
        return str(error)


def report(number, problems=()):
    return Report(share=None, cards=None, repairs=number, problems=problems)


@pytest.fixture
def peer():
    with ThreadPoolExecutor() as pool:
        peer = Peer(pool)
        with peer.socket:
            yield peer


def test_only_fresh_reports_go_out_and_orders_come_in_whole(peer):
    assert (peer.request.path, peer.request.headers.get("Sec-WebSocket-Extensions")) == ("/v1/agent", None)
    peer.accept()
    peer.link.send(report(1))
    assert peer.next_report() == report(1)
    text = ORDER.model_dump_json().encode()
    peer.protocol.send_text(text[:9], fin=False)
    peer.protocol.send_ping(b"there?")
    peer.protocol.send_continuation(text[9:], fin=True)
    peer.protocol.send_text(text)
    peer.flush()
    assert [peer.orders.get(timeout=PATIENCE_SECONDS) for _ in range(2)] == [ORDER] * 2
    assert peer.next() == Frame(Opcode.PONG, b"there?")


def test_a_controller_that_does_not_read_holds_up_nothing_and_then_gets_the_newest_report(peer):
    peer.accept()
    long = report(1, ("x" * 400,) * 128)
    for _ in range(300):
        peer.link.send(long)
    peer.link.send(report(2))
    while (heard := peer.next_report()) != report(2):
        assert heard == long


def test_a_silent_line_is_pinged_and_then_given_up(peer, monkeypatch):
    monkeypatch.setattr(line, "PING_AFTER_SECONDS", 0.01)
    peer.accept()
    assert peer.next().opcode is Opcode.PING
    monkeypatch.setattr(line, "DEAD_AFTER_SECONDS", 0.05)
    peer.link.send(report(1))
    assert "silent for" in str(peer.ended.exception(PATIENCE_SECONDS))


def test_a_refused_handshake_gives_the_reason_as_plain_text(peer):
    peer.protocol.send_response(peer.protocol.reject(403, "revoked\x1b[2J"))
    assert peer.failure().endswith("refuses this node: HTTP 403: revoked?[2J")


@pytest.mark.parametrize(
    ("act", "phrase"),
    [
        (lambda peer: peer.protocol.send_close(1008, "too many reports"), "this node: too many reports"),
        (lambda peer: peer.protocol.send_close(1001), "closed the line"),
        (lambda peer: peer.socket.shutdown(socket.SHUT_WR), "closed the line"),
        (lambda peer: peer.protocol.send_text(b'{"share": 1}'), "order is malformed (share"),
        (lambda peer: peer.protocol.send_text(b" " * 140_000), "exceeds limit"),
        (lambda peer: peer.socket.sendall(b"\xff" * 20), "no line to the controller"),
    ],
)
def test_a_line_that_ends_says_why_and_delivers_nothing(peer, act, phrase):
    peer.accept()
    act(peer)
    assert phrase in peer.failure()
    assert peer.orders.empty()
