"""Serves the live page on loopback. The operator's certificate stays in this process."""

import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from qual.errors import InputError, RackwrightError
from rackwright.power.display import page
from rackwright.power.display.feed import Feed

ADDRESS = "127.0.0.1"
# At any port, since a tunnel may change that. A site that points its own name at loopback is refused.
_OWN_NAMES = (ADDRESS, "localhost", "::1")
_EVENTS_SHOWN = 10
_DECISIONS, _CHANGES = ("policy", "alert", "problem"), ("share", "limit", "would")


class PageServer(ThreadingHTTPServer):
    def __init__(self, feed: Feed, port: int) -> None:
        try:
            super().__init__((ADDRESS, port), _Handler)
        except OSError as error:
            raise InputError(
                f"port {port}: cannot listen ({error.strerror}). Pick another with --port."
            ) from None
        self._feed, self._one_at_a_time = feed, threading.Lock()
        self._events: dict[tuple[str, ...], list[Any]] = {_DECISIONS: [], _CHANGES: []}

    @property
    def url(self) -> str:
        return f"http://{ADDRESS}:{self.server_port}/"

    def contents(self, chosen: dict[str, str]) -> str:
        why, connection = None, self._feed.connection
        with self._one_at_a_time:
            snapshot = self._feed.fetch()
            try:
                for kinds in self._events if snapshot.error is None else ():
                    query = urlencode({"limit": _EVENTS_SHOWN, "kind": kinds}, doseq=True)
                    self._events[kinds] = connection.ask_json("GET", f"/v1/events?{query}")["events"]
            except RackwrightError as error:
                snapshot = snapshot._replace(error=str(error))
            if chosen and snapshot.error is None:
                with suppress(RackwrightError):  # the node may have left since it was chosen
                    why = connection.ask_json("GET", f"/v1/why?{urlencode(chosen)}")
        return page.contents(snapshot, self._events[_DECISIONS], self._events[_CHANGES], why)


class _Handler(BaseHTTPRequestHandler):
    """Any method but GET is refused, for want of a handler."""

    server: PageServer
    timeout = 30

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if not _is_own(self.headers.get("Host", "")):
            self.send_error(HTTPStatus.FORBIDDEN, explain=f"Open it as {self.server.url}")
        elif path == "/":
            self._send(page.frame())
        elif path == "/live":
            self._send(
                self.server.contents({key: each for key, each in parse_qsl(query) if key in ("node", "gpu")})
            )
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _send(self, html: str) -> None:
        body = html.encode(errors="replace")
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Content-Security-Policy", "frame-ancestors 'none'")
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        with suppress(ConnectionError):  # a tab was closed
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """A line each second would bury the address."""


def _is_own(host: str) -> bool:
    try:
        return urlsplit(f"//{host}").hostname in _OWN_NAMES
    except ValueError:
        return False
