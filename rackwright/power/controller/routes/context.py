"""What every route has at hand, and who is let through to it."""

import asyncio
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Annotated

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from qual.errors import InputError, RackwrightError, UnavailableError
from rackwright.power.controller.agents import TOO_MANY, Agents
from rackwright.power.controller.controller import Controller
from rackwright.power.controller.event_log import EventLog
from rackwright.power.controller.gate import Caller, Gate
from rackwright.power.controller.stepper import Stepper
from rackwright.power.messages import first_complaint
from rackwright.power.meters.watch import Watch

_STATUS_BY_ERROR = {InputError: 400, UnavailableError: 503, RackwrightError: 409}


@dataclass(frozen=True)
class Parts:
    controller: Controller
    stepper: Stepper
    agents: Agents
    gate: Gate
    watch: Watch
    log: EventLog
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)  # a large fleet is slow to describe


class Body(BaseModel):
    """A misspelt key must not turn into a default."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Command(Body):
    wait_seconds: Annotated[float, Field(ge=0, le=60)] = 2  # for the nodes to read it back


PARTS = web.AppKey("parts", Parts)
# Whose request is being served, for the event log.
acting: ContextVar[str | None] = ContextVar("acting", default=None)


def caller_of(request: web.Request) -> Caller:
    """From the certificate. Nothing that a caller sends can name another."""
    caller = request.app[PARTS].gate.caller(request.transport)
    if caller is None:
        raise web.HTTPForbidden(text="The connection has closed.")
    return caller


def by_certificate(roles_by_handler: Mapping[object, tuple[str, ...]]) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        parts, caller = request.app[PARTS], caller_of(request)
        role, name = caller.identity
        if reason := parts.gate.refusal(caller):
            if role == "node":
                parts.agents.turn_away(name, reason)
            raise web.HTTPForbidden(text=f"{name}: refused, because {reason}. site.yml issues a new one.")
        if role == "node" and not caller.allowance.spend_on(request.content_length or 0):
            raise web.HTTPTooManyRequests(text=str(parts.agents.turn_away(name, TOO_MANY)))
        if request.match_info.http_exception is None:
            roles = roles_by_handler[request.match_info.handler]
            if role not in roles:
                raise web.HTTPForbidden(
                    text=f"{request.path} needs a certificate with the role {' or '.join(roles)}."
                )
        acting.set(name)
        return await handler(request)

    return check


@web.middleware
async def on_the_control_host(request: web.Request, handler: Handler) -> web.StreamResponse:
    acting.set("root on the control host")
    return await handler(request)


@web.middleware
async def errors_as_sentences(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ValidationError as error:
        return web.Response(
            status=400, text=f"{request.path}: refused as malformed: {first_complaint(error)}"
        )
    except RackwrightError as error:
        status = next(status for kind, status in _STATUS_BY_ERROR.items() if isinstance(error, kind))
        return web.Response(status=status, text=str(error))
