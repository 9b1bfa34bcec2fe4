"""The controller's side of the agents' lines: reports in, orders out."""

import asyncio
import math
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from aiohttp import WSCloseCode, WSMsgType, web
from pydantic import ValidationError

from qual.errors import InputError
from rackwright.power.controller.admission import believable, objection
from rackwright.power.controller.controller import Controller
from rackwright.power.controller.events import Event
from rackwright.power.controller.gate import MESSAGES_PER_SECOND, Allowance, Caller, cut
from rackwright.power.messages import MAX_REPORT_BYTES, Order, Report, first_complaint

# A node that was turned away this recently is still on. Agents try again sooner than that.
KNOCK_SECONDS = 15
_ALERT_SECONDS = 3600
_MAX_STRANGERS = 100
_PING_SECONDS = 5
_SILENCE_SECONDS = 15
_MAX_UNSENT_BYTES = 64 * 1024
_MAX_CLOSE_REASON_BYTES = 123
TOO_MANY = f"it sends over {MESSAGES_PER_SECOND} messages a second"


@dataclass
class _Line:
    socket: web.WebSocketResponse
    transport: asyncio.Transport
    allowance: Allowance
    heard_at_seconds: float
    pinged_at_seconds: float
    unread: str | bytes | None = None  # the newest report
    reader: asyncio.Task[None] | None = None

    async def refuse(self, error: InputError) -> None:
        self.unread = None
        reason = str(error).encode()[:_MAX_CLOSE_REASON_BYTES].decode(errors="ignore")
        await self.socket.close(code=WSCloseCode.POLICY_VIOLATION, message=reason.encode(), drain=False)

    async def send(self, kind: WSMsgType, data: bytes) -> None:
        """Never waits. An agent that does not read loses its line, and is told again on the next."""
        if self.transport.is_closing():
            return
        if self.transport.get_write_buffer_size() > _MAX_UNSENT_BYTES:
            cut(self.transport)
            return
        with suppress(ConnectionError):
            await self.socket.send_frame(data, kind)


class _Knock(NamedTuple):
    reason: str
    at_seconds: float
    alerted_at_seconds: float


class Agents:
    def __init__(self, controller: Controller, hurry: Callable[[], None]) -> None:
        self._controller, self._hurry = controller, hurry
        self._lines: dict[str, _Line] = {}
        self._knocks: dict[str, _Knock] = {}

    def take(self, name: str, text: str | bytes) -> bool:
        """Returns whether the node is in the inventory. Raises InputError for a report that is refused."""
        try:
            report = Report.model_validate_json(text)
        except ValidationError as error:
            raise self.turn_away(name, f"its report is malformed: {first_complaint(error)}") from None
        fleet = self._controller.fleet
        if (node := fleet.layout.whole_site.nodes.get(name)) is None:
            self.turn_away(name, "it is not in the inventory, so its power is not counted")
            return False
        account = fleet.accounts.get(name)
        if reason := objection(report, node.profile, account.share if account else None):
            raise self.turn_away(name, f"its report is absurd: {reason}")
        if self._controller.hear(name, believable(report, node.profile)):
            self._hurry()
        return True

    def turn_away(self, name: str, reason: str) -> InputError:
        """Note that the node is on and unheard. Returns the error to answer it with."""
        now_seconds, before = time.monotonic(), self._knocks.get(name)
        is_known = name in self._controller.fleet.layout.gpus
        if before or is_known or len(self._knocks) < _MAX_STRANGERS:
            alerted_at_seconds = before.alerted_at_seconds if before else -math.inf
            if now_seconds - alerted_at_seconds > _ALERT_SECONDS:
                alerted_at_seconds = now_seconds
                self._controller.record(Event("alert", f"Refused, because {reason}.", name))
            self._knocks[name] = _Knock(reason, now_seconds, alerted_at_seconds)
        return InputError(f"Refused, because {reason}.")

    def why_unheard(self, name: str) -> str | None:
        """For a node that was turned away just now, and has not been heard since."""
        knock, heard = self._knocks.get(name), self._controller.heard(name)
        if knock is None:
            return None
        age_seconds = time.monotonic() - knock.at_seconds
        is_current = age_seconds < min(KNOCK_SECONDS, heard.age_seconds if heard else math.inf)
        return knock.reason if is_current else None

    def warnings(self) -> Iterator[str]:
        for name in sorted(self._knocks):
            if reason := self.why_unheard(name):
                yield f"{name} is on, and is refused because {reason}. Run site.yml for it, or power it off."

    async def deliver(self, orders: Mapping[str, Order]) -> None:
        for name, order in orders.items():
            if line := self._lines.get(name):
                line.allowance.expect_answer()
                await line.send(WSMsgType.TEXT, order.model_dump_json().encode())

    async def attend(self, request: web.Request, caller: Caller) -> web.WebSocketResponse:
        name, transport = caller.identity.name, request.transport
        socket = web.WebSocketResponse(
            timeout=1,
            autoping=False,  # pings count against the allowance too
            compress=False,
            max_msg_size=MAX_REPORT_BYTES,
            writer_limit=sys.maxsize,  # `_Line.send` bounds the buffer instead of waiting for it
        )
        await socket.prepare(request)
        if transport is None:
            return socket
        if older := self._lines.get(name):
            cut(older.transport)
        line = self._lines[name] = _Line(
            socket, transport, caller.allowance, time.monotonic(), time.monotonic()
        )
        try:
            await self._listen(name, line)
        except InputError as error:
            await line.refuse(error)
        finally:
            if self._lines.get(name) is line:
                del self._lines[name]
        return socket

    async def _listen(self, name: str, line: _Line) -> None:
        async for message in line.socket:
            if message.type is WSMsgType.ERROR:
                raise self.turn_away(name, "its message is oversized or malformed")
            if line.transport.is_closing():  # replaced or revoked, with messages still queued
                return
            if not line.allowance.spend_on(len(message.data)):
                raise self.turn_away(name, TOO_MANY)
            line.heard_at_seconds = time.monotonic()
            if message.type is WSMsgType.PING:
                await line.send(WSMsgType.PONG, message.data)
            elif message.type is not WSMsgType.PONG:
                if line.unread is None:
                    line.reader = asyncio.create_task(self._read_newest(name, line))
                line.unread = message.data

    async def _read_newest(self, name: str, line: _Line) -> None:
        """Reports that queued up are skipped, or a controller that fell behind would never catch up."""
        text, line.unread = line.unread, None
        if text is None or line.transport.is_closing():
            return
        try:
            if not self.take(name, text):
                await line.send(WSMsgType.TEXT, self._controller.order(name).model_dump_json().encode())
        except InputError as error:
            await line.refuse(error)

    async def tend(self) -> None:
        """Call it every second or so."""
        now_seconds = time.monotonic()
        for line in list(self._lines.values()):
            if now_seconds - line.heard_at_seconds > _SILENCE_SECONDS:
                cut(line.transport)
            elif now_seconds - line.pinged_at_seconds >= _PING_SECONDS:
                line.pinged_at_seconds = now_seconds
                await line.send(WSMsgType.PING, b"")
        self._knocks = {
            name: each
            for name, each in self._knocks.items()
            if now_seconds - each.at_seconds < _ALERT_SECONDS
        }

    def hang_up(self) -> None:
        for line in self._lines.values():
            cut(line.transport)
