"""Offers the desk on a socket, to which the power controller passes the scheduler's requests."""

import asyncio
import logging
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from aiohttp import web

from qual.errors import UnavailableError
from rackwright.power.agent.trouble import Trouble
from rackwright.power.controller.routes.context import errors_as_sentences
from rackwright.power.service import notify_systemd
from rackwright.slurm.desk import Desk
from rackwright.slurm.queue import Start

log = logging.getLogger(__name__)

_TEND_SECONDS = 5


async def serve(socket: Path) -> None:
    desk, loop, stop = Desk(), asyncio.get_running_loop(), asyncio.Event()
    for each in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(each, stop.set)
    with ThreadPoolExecutor(1) as thread:

        async def show(_: web.Request) -> web.Response:
            return web.json_response(text=(await loop.run_in_executor(thread, desk.queue)).model_dump_json())

        async def start(request: web.Request) -> web.Response:
            await loop.run_in_executor(thread, desk.start, Start.model_validate_json(await request.read()))
            return web.json_response({"format": 1})

        app = web.Application(middlewares=[errors_as_sentences])
        app.add_routes([web.get("/v1/queue", show), web.post("/v1/queue", start)])
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        try:
            await web.UnixSite(runner, socket).start()
            socket.chmod(0o660)
            notify_systemd("READY=1")
            trouble = Trouble(log, "Slurm answers again")
            while not stop.is_set():
                try:
                    await loop.run_in_executor(thread, desk.tend)
                except UnavailableError as error:
                    trouble.warn(str(error))
                else:
                    trouble.end()
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), _TEND_SECONDS)
        finally:
            await runner.cleanup()
