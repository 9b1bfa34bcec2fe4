"""What operators and monitors may read."""

import asyncio
import time
from collections.abc import Iterable
from typing import Annotated, Any

from aiohttp import web
from prometheus_client import generate_latest
from pydantic import BaseModel, Field
from pydantic_core import to_json

from rackwright.power.controller import metrics, views
from rackwright.power.controller.events import Kind
from rackwright.power.controller.routes.context import PARTS, Parts
from rackwright.power.messages import GpuNumber, Text

# Long enough that a busy controller still answers within Prometheus's 10 s.
_TURN_SECONDS = 0.15

routes = web.RouteTableDef()


class _EventsQuery(BaseModel):
    node: Text | None = None
    gpu: GpuNumber | None = None
    limit: Annotated[int, Field(ge=1, le=10_000)] = 100
    kind: list[Kind]


class _WhyQuery(BaseModel):
    node: Text
    gpu: GpuNumber | None = None


@routes.get("/v1/status")
async def _status(request: web.Request) -> web.Response:
    parts = request.app[PARTS]
    async with parts.reading:
        return web.json_response(body=to_json(await _whole_status(parts)))


@routes.get("/v1/events")
async def _events(request: web.Request) -> web.Response:
    asked = _EventsQuery.model_validate({**request.query, "kind": request.query.getall("kind", [])})
    events = request.app[PARTS].log.recent(asked.node, asked.gpu, asked.limit, asked.kind)
    return web.json_response({"format": 1, "events": events})


@routes.get("/v1/why")
async def _why(request: web.Request) -> web.Response:
    parts, asked = request.app[PARTS], _WhyQuery.model_validate(dict(request.query))
    return web.json_response(views.why(parts.controller, parts.log, asked.node, asked.gpu))


@routes.get("/metrics")
async def serve_metrics(request: web.Request) -> web.Response:
    parts = request.app[PARTS]
    async with parts.reading:
        fleet = await _in_turns(metrics.exposition_parts(await _whole_status(parts)))
    body = generate_latest(parts.stepper.metrics) + fleet
    return web.Response(body=body, headers={"Content-Type": metrics.CONTENT_TYPE})


async def _in_turns(pieces: Iterable[bytes]) -> bytes:
    """Not in a thread: each socket call of the event loop would wait for it to let go of the GIL."""
    made, began_seconds = [], time.monotonic()
    for piece in pieces:
        made.append(piece)
        if time.monotonic() - began_seconds > _TURN_SECONDS:
            await asyncio.sleep(_TURN_SECONDS)
            began_seconds = time.monotonic()
    return b"".join(made)


async def _whole_status(parts: Parts) -> dict[str, Any]:
    status = await views.status_in_turns(parts.controller, parts.watch.status())
    if parts.stepper.problem:
        status["warnings"].insert(0, f"{parts.stepper.problem} Until then, nothing is lent or changed.")
    status["warnings"].extend(parts.agents.warnings())
    return status
