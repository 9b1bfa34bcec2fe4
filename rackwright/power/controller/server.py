"""Starts the controller's parts, and ends the process when one of them fails."""

import asyncio
import logging
import signal
import time
from contextlib import AsyncExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from rackwright.power.allocation.planner import DemandPlanner
from rackwright.power.controller import doors
from rackwright.power.controller.agents import Agents
from rackwright.power.controller.controller import Controller
from rackwright.power.controller.event_log import EventLog
from rackwright.power.controller.events import Event
from rackwright.power.controller.fleet import Fleet
from rackwright.power.controller.gate import Gate
from rackwright.power.controller.register import open_register
from rackwright.power.controller.routes.context import Parts, acting
from rackwright.power.controller.stepper import Stepper
from rackwright.power.meters.watch import Watch
from rackwright.power.service import notify_systemd

log = logging.getLogger(__name__)

_CHORES_SECONDS = 1


async def serve(
    config_dir: Path,
    state_dir: Path,
    run_dir: Path,
    address: str | None,
    port: int,
    metrics_endpoint: tuple[str, int] | None = None,
) -> None:
    gate, stop = Gate(config_dir), asyncio.Event()
    blank = Fleet(epoch=time.time_ns() // 1_000_000, unaccounted=gate.certified.nodes())
    for each in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(each, stop.set)
    async with AsyncExitStack() as stack:
        register = stack.enter_context(open_register(state_dir, blank))
        events = stack.enter_context(closing(EventLog(state_dir)))
        run_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        power_off = run_dir / "power-off"  # a path unit of root's watches for it
        power_off.unlink(missing_ok=True)

        controller = Controller(register, DemandPlanner, partial(_record, events))
        stepper = Stepper(controller)
        agents, watch = Agents(controller, stepper.hurry), Watch(controller, stepper.hurry, power_off.touch)
        parts = Parts(controller, stepper, agents, gate, watch, events)
        await doors.open_network(stack, parts, address, port)
        if metrics_endpoint:
            await doors.open_metrics(stack, parts, metrics_endpoint)
        await doors.open_admin(stack, parts, run_dir)
        log.info("listening on port %d", port)
        notify_systemd("READY=1")

        jobs = stepper.run(agents.deliver), watch.run(), _do_chores(parts), stop.wait()
        tasks = [asyncio.create_task(job) for job in jobs]
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        for task in ended:
            task.result()  # after a failure the books cannot be trusted: systemd starts a new controller


async def _do_chores(parts: Parts) -> None:
    while True:
        await parts.stepper.next_step()
        notify_systemd("WATCHDOG=1")
        parts.gate.recheck()
        await parts.agents.tend()
        parts.log.flush()
        await asyncio.sleep(_CHORES_SECONDS)


def _record(events: EventLog, event: Event) -> None:
    if event.kind == "policy" and (name := acting.get()):
        event = replace(event, text=f"{event.text} (by {name})")
    events.record(event)
