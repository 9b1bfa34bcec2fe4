"""What only root on the control host may do: the playbook's commands."""

import dataclasses
import time
from typing import Annotated, Literal

from aiohttp import web
from pydantic import Field

from qual.errors import RackwrightError
from rackwright.power.allocation.plan import Curve
from rackwright.power.controller import commands, decisions, views
from rackwright.power.controller.agents import KNOCK_SECONDS
from rackwright.power.controller.clearance import PARKED, Clearance
from rackwright.power.controller.events import Event
from rackwright.power.controller.routes.context import PARTS, Body, Parts
from rackwright.power.messages import MAX_CARDS, Text
from rackwright.power.service import MAX_WAIT_SECONDS
from rackwright.power.timing import FRESH_SECONDS
from rackwright.site.model import Site

routes = web.RouteTableDef()


class _AboutNode(Body):
    node: Text


class _Clearance(_AboutNode):
    wait_seconds: Annotated[float, Field(ge=0, le=MAX_WAIT_SECONDS)]


class _Enroll(_AboutNode):
    verdict: Literal["pass", "warn"]
    curves: Annotated[tuple[Curve, ...], Field(max_length=MAX_CARDS)] | None = None


class _Withdraw(_AboutNode):
    reason: Text


class _Revoked(Body):
    role: Text
    name: Text


@routes.post("/site")
async def _load_site(request: web.Request) -> web.Response:
    parts, site = request.app[PARTS], Site.model_validate_json(await request.read())
    fleet = parts.controller.fleet
    commands.check_site(site)
    if site == fleet.layout.site:
        return web.json_response({"changed": False, "changes": []})
    changes = list(views.describe_changes(fleet.layout, decisions.load_site(fleet, site).layout))
    if "dry-run" not in request.query:
        commands.load_site(parts.controller, site)
        parts.stepper.hurry()
    return web.json_response({"changed": True, "changes": changes})


@routes.post("/clearance")
async def _clearance(request: web.Request) -> web.Response:
    asked = _Clearance.model_validate_json(await request.read())
    clearance = await _await_clearance(request.app[PARTS], asked.node, asked.wait_seconds)
    return web.json_response(dataclasses.asdict(clearance))


@routes.post("/enroll")
async def _enroll(request: web.Request) -> web.Response:
    parts, asked = request.app[PARTS], _Enroll.model_validate_json(await request.read())
    # An event that was cleared just now is still in the last report.
    deadline_seconds = time.monotonic() + FRESH_SECONDS
    while parts.controller.fatal_event(asked.node) and time.monotonic() < deadline_seconds:
        await parts.stepper.next_step()
    member = parts.controller.fleet.members.get(asked.node)
    if member is None or member.state != "enrolled":
        # Long enough for a report after a restart of either side.
        await _await_clearance(parts, asked.node, FRESH_SECONDS)
    return _answer(parts, changed=commands.enroll(parts.controller, asked.node, asked.verdict, asked.curves))


@routes.post("/withdraw")
async def _withdraw(request: web.Request) -> web.Response:
    parts, asked = request.app[PARTS], _Withdraw.model_validate_json(await request.read())
    return _answer(parts, changed=commands.withdraw(parts.controller, asked.node, asked.reason))


@routes.post("/forget")
async def _forget(request: web.Request) -> web.Response:
    parts, name = request.app[PARTS], _AboutNode.model_validate_json(await request.read()).node
    parts.controller.require_known(name)
    _require_no_knock(parts, name)
    departed = name in parts.controller.fleet.layout.departed
    return _answer(parts, changed=commands.forget(parts.controller, name), departed=departed)


@routes.post("/release")
async def _release(request: web.Request) -> web.Response:
    parts, name = request.app[PARTS], _AboutNode.model_validate_json(await request.read()).node
    # What it said just before it went off still counts as a sign of life.
    deadline_seconds = time.monotonic() + KNOCK_SECONDS + 1
    while time.monotonic() < deadline_seconds and (
        parts.agents.why_unheard(name) or parts.controller.fresh_report(name)
    ):
        await parts.stepper.next_step()
    _require_no_knock(parts, name)
    return _answer(parts, changed=commands.release(parts.controller, name))


@routes.post("/revoked")
async def _revoked(request: web.Request) -> web.Response:
    """The command has written the revocation, and returns only when the connections are cut."""
    parts, asked = request.app[PARTS], _Revoked.model_validate_json(await request.read())
    parts.gate.recheck()
    text = f"The certificates of {asked.role} {asked.name} are revoked."
    parts.controller.record(Event("policy", text, asked.name if asked.role == "node" else None))
    return web.json_response({})


async def _await_clearance(parts: Parts, name: str, wait_seconds: float) -> Clearance:
    deadline_seconds = time.monotonic() + wait_seconds
    while not (clearance := parts.controller.clearance(name)).cleared and time.monotonic() < deadline_seconds:
        if clearance.problem == PARKED:
            break
        await parts.stepper.next_step()
    if not clearance.cleared and (reason := parts.agents.why_unheard(name)):
        return dataclasses.replace(clearance, problem=f"Its agent is refused, because {reason}.")
    return clearance


def _require_no_knock(parts: Parts, name: str) -> None:
    if reason := parts.agents.why_unheard(name):
        raise RackwrightError(
            f"{name}: it is still on, though it is refused because {reason}. "
            f"Power the node off, and try again after {KNOCK_SECONDS} s."
        )


def _answer(parts: Parts, **fields: bool) -> web.Response:
    parts.stepper.hurry()
    return web.json_response(fields)
