"""What a node may do: report for itself."""

from aiohttp import web

from qual.errors import UnavailableError
from rackwright.power.controller.routes.context import PARTS, caller_of

routes = web.RouteTableDef()


@routes.get("/v1/agent")
async def _agent(request: web.Request) -> web.StreamResponse:
    return await request.app[PARTS].agents.attend(request, caller_of(request))


@routes.post("/v1/report")
async def _report(request: web.Request) -> web.Response:
    parts, name = request.app[PARTS], caller_of(request).identity.name
    if parts.agents.take(name, await request.read()):
        parts.stepper.hurry()
        await parts.stepper.next_step()
        if parts.stepper.problem:
            raise UnavailableError(parts.stepper.problem)
    return web.json_response(text=parts.controller.order(name).model_dump_json())
