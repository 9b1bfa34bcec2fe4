"""The controller's eye on the UPSes and meters: it polls them, and acts once a second."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from qual.errors import InputError, UnavailableError
from rackwright.power.controller.controller import Controller
from rackwright.power.messages import Text, first_complaint
from rackwright.power.meters import wiring
from rackwright.power.meters.circuits import Circuits
from rackwright.power.meters.model import Draw, modelled_draw
from rackwright.power.meters.notices import Notices
from rackwright.power.meters.nut import NutClient
from rackwright.power.meters.outages import Outages
from rackwright.power.meters.readings import Readings, questions
from rackwright.site.devices import NutDevice

_Question = tuple[NutDevice, frozenset[str]]


class _WiringRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    nodes: list[Text] = []
    step: tuple[Text, Text] | None = None  # node and supply


class Watch:
    def __init__(
        self,
        controller: Controller,
        changed: Callable[[], None],
        power_off_host: Callable[[], None],
        period_seconds: float = 1.0,
    ) -> None:
        self.readings = Readings()
        self._controller, self._changed, self._period_seconds = controller, changed, period_seconds
        self._outages = Outages(controller, self.readings, power_off_host)
        self._circuits = Circuits(controller)
        self._notices = Notices(controller.record)
        self._check: wiring.WiringCheck | None = None
        self._checked = asyncio.Event()

    async def run(self) -> None:
        """For ever. Each device has its own task and connection, so that a dead one holds up no other."""
        polls: dict[_Question, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            while True:
                wanted = set(questions(self._controller.fleet.layout.site).items())
                for question in polls.keys() - wanted:
                    polls.pop(question).cancel()
                    self.readings.forget(question[0])
                for question in wanted - polls.keys():
                    polls[question] = tasks.create_task(self._poll(*question))
                self.act()
                await asyncio.sleep(self._period_seconds)

    def act(self) -> None:
        """On the latest readings."""
        controller, now_seconds = self._controller, self._controller.clocks.seconds()
        before = self._orders()
        self._outages.act(now_seconds)
        measured = self.readings.of_circuits(controller.fleet.layout.site, now_seconds)
        draw = modelled_draw(controller) if measured else Draw({}, {}, {}, {})
        self._circuits.act(measured, draw, now_seconds)
        if self._check:
            self._check.act(measured, draw, now_seconds)
            if self._check.finding:
                self._checked.set()
        self._notices.show(self._outages.warnings | self._circuits.warnings, now_seconds)
        if self._orders() != before:
            self._changed()

    def uphold(self) -> None:
        """After an operator entered or left an emergency, before the step: the UPS's needs still hold."""
        self._outages.take_emergencies_as_given()
        self._outages.act(self._controller.clocks.seconds())

    def status(self) -> dict[str, Any]:
        return {
            "circuits": self._circuits.status,
            "ups": self._outages.status(),
            "warnings": self._notices.warnings,
        }

    async def verify_wiring(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """`{"nodes": [...]}` lists supplies at once. `{"step": [node, supply]}` checks one, in minutes."""
        try:
            asked = _WiringRequest.model_validate(request)
        except ValidationError as error:
            raise InputError(f"verify-wiring: {first_complaint(error)}.") from None
        if self._check:
            raise UnavailableError("verify-wiring is already running. Try again when it has ended.")
        if asked.step is None:
            return wiring.plan(self._controller, asked.nodes)
        check = self._check = wiring.WiringCheck(self._controller, asked.step)
        self._checked = asyncio.Event()
        try:
            await self._checked.wait()
            return check.result()
        finally:
            self._check = None
            check.close()
            self._changed()

    def _orders(self) -> object:
        controller = self._controller
        return controller.fleet.layout.controls, controller.shutting_down, dict(controller.probes)

    async def _poll(self, device: NutDevice, variables: Collection[str]) -> None:
        client = NutClient(device)
        try:
            while True:
                values = await client.read(sorted(variables))
                self.readings.take(device, values, self._controller.clocks.seconds())
                await asyncio.sleep(self._period_seconds)
        finally:
            client.close()
