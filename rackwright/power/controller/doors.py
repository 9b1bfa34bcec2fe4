"""Where the controller listens, and which routes each place offers to whom."""

import asyncio
import asyncio.sslproto
import resource
import socket
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Middleware

from qual.errors import InputError
from rackwright.power.client import admin_socket
from rackwright.power.controller.routes import (
    admin,
    context,
    nodes,
    policy,
    reading,
    renewal,
    schedule,
    trial,
)
from rackwright.power.controller.routes.context import PARTS, Parts
from rackwright.power.messages import MAX_REPORT_BYTES

_MAX_SITE_BYTES = 32 * 1024 * 1024
_HANDSHAKE_SECONDS = 10
_BACKLOG = 1024  # after a restart, every agent comes back at once
_ACCEPTS_A_TURN = 16  # the rest wait in the kernel, so that handshakes never keep the loop from stepping
_TLS_RECORD_BYTES = 16 * 1024

_ROLES = (
    (nodes.routes, ("node",)),
    (policy.routes, ("operator",)),
    (trial.routes, ("operator",)),
    (schedule.routes, ("operator",)),
    (reading.routes, ("operator", "monitor")),
    (renewal.routes, ("node", "operator", "monitor")),
)


async def open_network(stack: AsyncExitStack, parts: Parts, address: str | None, port: int) -> None:
    _make_room_for_many_connections()
    check = context.by_certificate(
        {
            route.handler: roles
            for table, roles in _ROLES
            for route in table
            if isinstance(route, web.RouteDef)
        }
    )
    routes = [route for table, _ in _ROLES for route in table]
    http = await _http(stack, parts, routes, MAX_REPORT_BYTES, check)
    await _listen(
        stack,
        parts.gate.guarding(http),
        (address, port),
        "set power_controller_port",
        ssl=parts.gate.context,
        ssl_handshake_timeout=_HANDSHAKE_SECONDS,
    )
    stack.callback(parts.agents.hang_up)


async def open_metrics(stack: AsyncExitStack, parts: Parts, endpoint: tuple[str, int]) -> None:
    http = await _http(stack, parts, [web.get("/metrics", reading.serve_metrics)], MAX_REPORT_BYTES)
    await _listen(stack, http, endpoint, "change --metrics-listen")


async def open_admin(stack: AsyncExitStack, parts: Parts, run_dir: Path) -> None:
    routes = [*admin.routes, *policy.routes, *trial.routes, *reading.routes]
    http = await _http(stack, parts, routes, _MAX_SITE_BYTES, context.on_the_control_host)
    server = await asyncio.get_running_loop().create_unix_server(
        http, sock=_private_socket(admin_socket(run_dir))
    )
    stack.callback(server.close)


async def _http(
    stack: AsyncExitStack,
    parts: Parts,
    routes: Iterable[web.AbstractRouteDef],
    max_bytes: int,
    *middlewares: Middleware,
) -> Callable[[], asyncio.Protocol]:
    app = web.Application(middlewares=[context.errors_as_sentences, *middlewares], client_max_size=max_bytes)
    app[PARTS] = parts
    app.add_routes(routes)
    runner = web.AppRunner(
        app,
        access_log=None,
        shutdown_timeout=1,
        keepalive_timeout=60,
        handler_cancellation=True,  # `verify-wiring` ends when its caller does
        auto_decompress=False,
    )
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    assert runner.server is not None
    return runner.server


async def _listen(
    stack: AsyncExitStack,
    new_protocol: Callable[[], asyncio.Protocol],
    endpoint: tuple[str | None, int],
    cure: str,
    **tls: Any,
) -> None:
    address, port = endpoint
    try:
        server = await asyncio.get_running_loop().create_server(
            new_protocol, address, port, backlog=_ACCEPTS_A_TURN, **tls
        )
    except OSError as error:
        raise InputError(f"port {port}: cannot listen ({error.strerror}). Free it, or {cure}.") from None
    for each in server.sockets:  # asyncio has one setting for both numbers
        with each.dup() as listener:
            listener.listen(_BACKLOG)
    stack.callback(server.close)


def _make_room_for_many_connections() -> None:
    # asyncio has no setting for this buffer, which takes 256 KiB for each connection.
    asyncio.sslproto.SSLProtocol.max_size = _TLS_RECORD_BYTES
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _private_socket(path: Path) -> socket.socket:
    """Whoever can open it commands the controller. It is made private before it listens."""
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    path.chmod(0o600)
    return listener
