"""The routes of `rackwright schedule`, also to Slurm's queue and Prometheus, which listen only here."""

from pathlib import Path
from typing import Annotated, Any

import aiohttp
from aiohttp import web
from pydantic import Field

from qual.errors import UnavailableError
from rackwright.power.controller.routes.context import PARTS, Body
from rackwright.power.messages import MAX_CARDS, GpuNumber, Text

QUEUE_SOCKET = Path("/run/rackwright-slurm/queue.sock")
_RELAY_SECONDS = 50

routes = web.RouteTableDef()


class _Plan(Body):
    owner: Annotated[str, Field(min_length=8, max_length=64)]
    takes_over: bool = False
    term_seconds: Annotated[float, Field(ge=1, le=3600)]
    resting: dict[Text, Annotated[list[GpuNumber], Field(max_length=MAX_CARDS)]]
    priorities: dict[Text, dict[GpuNumber, Annotated[int, Field(gt=-(2**31), lt=2**31)]]]


class _History(Body):
    port: Annotated[int, Field(ge=1, le=65_535)]  # Prometheus's
    query: Annotated[str, Field(max_length=4000)]
    start: float
    end: float
    step: float


@routes.post("/v1/plan")
async def _plan(request: web.Request) -> web.Response:
    asked, parts = _Plan.model_validate_json(await request.read()), request.app[PARTS]
    controller = parts.controller
    controller.scheduling.hear(asked.owner, takes_over=asked.takes_over)
    ends_at_seconds = controller.clocks.seconds() + asked.term_seconds
    controller.scheduling.follow(
        controller.fleet.layout.site, asked.resting, asked.priorities, ends_at_seconds
    )
    controller.tell_everyone()
    parts.stepper.hurry()
    return web.json_response({"format": 1})


@routes.get("/v1/queue")
@routes.post("/v1/queue")
async def _queue(request: web.Request) -> web.Response:
    cure = "Set slurm_enabled and run site.yml, or see `journalctl -u rackwright-slurm-queue` there."
    connector, body = aiohttp.UnixConnector(str(QUEUE_SOCKET)), await request.read()
    return await _relay(
        "Slurm's queue", cure, connector, request.method, "http://localhost/v1/queue", data=body
    )


@routes.post("/v1/history")
async def _history(request: web.Request) -> web.Response:
    asked = _History.model_validate_json(await request.read())
    cure = "Set monitoring_enabled and run site.yml, or see `journalctl -u rackwright-prometheus` there."
    url = f"http://127.0.0.1:{asked.port}/api/v1/query_range"
    return await _relay("Prometheus", cure, None, "GET", url, params=asked.model_dump(exclude={"port"}))


async def _relay(
    whom: str, cure: str, connector: aiohttp.BaseConnector | None, method: str, url: str, **content: Any
) -> web.Response:
    try:
        async with (
            aiohttp.ClientSession(
                connector=connector, timeout=aiohttp.ClientTimeout(_RELAY_SECONDS)
            ) as session,
            session.request(method, url, allow_redirects=False, **content) as answer,
        ):
            return web.Response(
                status=answer.status, body=await answer.read(), content_type=answer.content_type
            )
    except (aiohttp.ClientError, TimeoutError):
        raise UnavailableError(f"{whom} does not answer on the control host. {cure}") from None
