"""An agent with no driver and no disk. Its line, its certificate and its terms are the real ones."""

import asyncio
import random
import ssl
import time
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from rackwright.power.agent.decisions import newest
from rackwright.power.agent.terms import Terms
from rackwright.power.messages import CardReport, Order, Report, Share
from rackwright.power.tls import CONTROLLER_NAME

GPU_COUNT = 4
MEAN_SPELL_SECONDS = 60  # of work, or of rest, for each card
_FLOOR_WATTS, _IDLE_WATTS, _POWER_CAP = 150, 20, 0x4
_random = random.Random(1)


@dataclass
class Tally:
    reports: int = 0
    orders: int = 0
    lost_lines: int = 0
    lapsed_leases: int = 0
    ping_seconds: list[float] = field(default_factory=list)
    raise_seconds: list[float] = field(default_factory=list)  # from pressing below the share, to the share


class _Loans:
    held: Any = None

    def loan(self) -> Any:
        return self.held

    def save_loan(self, loan: Any) -> None:
        self.held = loan


class SyntheticAgent:
    def __init__(self, context: ssl.SSLContext, tally: Tally) -> None:
        self.share: Share | None = None
        self.limits_watts: tuple[int, ...] = (_FLOOR_WATTS,) * GPU_COUNT
        self._context, self._tally = context, tally
        store: Any = _Loans()
        self._terms = Terms(store)
        self._wanted_watts = [_random.choice([0, 600]) for _ in range(GPU_COUNT)]
        self._owed_since: dict[int, float] = {}

    async def run(self, session: aiohttp.ClientSession, port: int) -> None:
        await asyncio.sleep(_random.uniform(0, 3))
        while True:
            try:
                async with (
                    session.ws_connect(
                        f"wss://127.0.0.1:{port}/v1/agent",
                        ssl=self._context,
                        server_hostname=CONTROLLER_NAME,
                        autoping=False,
                    ) as line,
                    asyncio.TaskGroup() as tasks,
                ):
                    tasks.create_task(self._report_each_second(line))
                    await self._obey(line)
            except* (aiohttp.ClientError, OSError):
                self._tally.lost_lines += 1
            await asyncio.sleep(1)

    async def _obey(self, line: aiohttp.ClientWebSocketResponse) -> None:
        async for message in line:
            if message.type is aiohttp.WSMsgType.PING:
                await line.pong(message.data)
            elif message.type is aiohttp.WSMsgType.PONG:
                self._tally.ping_seconds.append(time.monotonic() - float(message.data))
            elif message.type is aiohttp.WSMsgType.TEXT:
                self._tally.orders += 1
                order, before = Order.model_validate_json(message.data), self._news()
                self.share = newest(self.share, order.share)
                if self.share and order.grant:
                    self._terms.take(order.grant, self.share)
                self._set_limits()
                if self._news() != before:
                    await self._report(line)
        raise ConnectionResetError

    async def _report_each_second(self, line: aiohttp.ClientWebSocketResponse) -> None:
        await asyncio.sleep(_random.random())
        while True:
            before_watts = self.limits_watts
            self._set_limits()
            self._tally.lapsed_leases += sum(self.limits_watts) < sum(before_watts)
            for number in range(GPU_COUNT):
                if _random.random() < 1 / MEAN_SPELL_SECONDS:
                    self._start_or_end_work(number)
            await self._report(line)
            if _random.random() < 0.02:
                await line.ping(str(time.monotonic()).encode())
            await asyncio.sleep(1)

    def _start_or_end_work(self, number: int) -> None:
        self._wanted_watts[number] = 0 if self._wanted_watts[number] else _random.choice([280, 600, 600])
        self._owed_since.pop(number, None)
        share_watts = self.share.limits_watts[number] if self.share else 0
        if self._wanted_watts[number] > share_watts > self.limits_watts[number]:
            self._owed_since[number] = time.monotonic()

    def _news(self) -> object:
        return self.share, self.limits_watts, self._terms.asker().nonce

    def _set_limits(self) -> None:
        if self.share is None:
            return
        self._terms.end_loan_if_due()
        self.limits_watts = self._terms.limits_watts(self.share)
        for number in list(self._owed_since):
            if self.limits_watts[number] >= self.share.limits_watts[number]:
                self._tally.raise_seconds.append(time.monotonic() - self._owed_since.pop(number))

    async def _report(self, line: aiohttp.ClientWebSocketResponse) -> None:
        self._tally.reports += 1
        cards = tuple(map(self._card, range(GPU_COUNT)))
        report = Report(
            share=self.share,
            cards=cards,
            unanswered=0,
            asker=self._terms.asker(),
            receipt=self._terms.receipt,
        )
        await line.send_str(report.model_dump_json())

    def _card(self, number: int) -> CardReport:
        wanted_watts, limit_watts = self._wanted_watts[number], self.limits_watts[number]
        return CardReport(
            number=number if self.share else None,
            bus_id=f"0000:0{number}:00.0",
            name="NVIDIA GeForce RTX 4090 (simulated)",
            limit_watts=limit_watts,
            min_watts=_FLOOR_WATTS,
            max_watts=600,
            draw_watts=(min(wanted_watts, limit_watts) or _IDLE_WATTS) - _random.uniform(0, 3),
            utilization_percent=100 if wanted_watts else 0,
            reasons=_POWER_CAP if wanted_watts > limit_watts else 0,
            pressing=wanted_watts > limit_watts,
            share_watts=self.share.limits_watts[number] if self.share else _FLOOR_WATTS,
            granted_watts=limit_watts,
        )
