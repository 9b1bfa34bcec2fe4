"""What the holder of any certificate may do: fetch its next one."""

from aiohttp import web

from qual.errors import InputError, UnavailableError
from rackwright.power.certificates import RENEW_BEFORE, key_id, time_left, to_pem
from rackwright.power.controller.authority import requested_key
from rackwright.power.controller.routes.context import PARTS, Body, caller_of

routes = web.RouteTableDef()


class _Renewal(Body):
    csr: str


@routes.post("/v1/certificate")
async def _certificate(request: web.Request) -> web.Response:
    caller = caller_of(request)
    key = requested_key(_Renewal.model_validate_json(await request.read()).csr.encode())
    if key is None or key_id(key) != caller.key:
        raise InputError(
            f"{caller.identity.name}: that is not a signing request for the key of this connection. "
            "Only site.yml certifies a new key."
        )
    newest = request.app[PARTS].gate.certified.newest(caller.key)
    if newest is None or time_left(newest) <= RENEW_BEFORE:
        raise UnavailableError(
            f"{caller.identity.name}: its next certificate is not signed yet. "
            "See `systemctl status rackwright-renew.timer` on the control host, or run site.yml."
        )
    return web.json_response({"certificate": to_pem(newest)})
