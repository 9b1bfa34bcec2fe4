"""The three ways to run the agent: at boot, at first contact, and as a daemon."""

import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from qual.errors import RackwrightError, UnavailableError
from rackwright.agent import renewal
from rackwright.health.fatal_event import ServiceFiles
from rackwright.health.service import Service
from rackwright.power.agent import limits_socket, session
from rackwright.power.agent.daemon import Daemon
from rackwright.power.agent.exercise import Exercise
from rackwright.power.agent.gate import Gate
from rackwright.power.agent.keeper import Keeper, Round
from rackwright.power.agent.link import Link, connection_to_controller, read_order
from rackwright.power.agent.store import (
    DEFAULT_WORKLOAD_UNITS,
    HealthSettings,
    Store,
    read_config,
    read_health_settings,
)
from rackwright.power.agent.systemctl import Systemctl
from rackwright.power.agent.workloads import Workloads
from rackwright.power.messages import Order, Report, Share
from rackwright.serving.paths import WAITING_DIR

RETRY_SECONDS = 0.25


def apply(keeper: Keeper, gate: Gate, stored: Share | None, wait_seconds: float) -> Round:
    """Apply the stored share. The cards that answer are set first, and only then are the others awaited."""
    changes, problems = [], []
    closed = gate.must_close(stored)
    try:
        if gate.set(closed=closed):
            changes.append("workloads may not start" if closed else "workloads may start")
    except OSError as error:
        problems.append(gate.cannot_set(error))
    keeper.session.open_patience_seconds = RETRY_SECONDS
    began_at_seconds = time.monotonic()
    while True:
        done = keeper.keep()
        changes += done.changes
        report = done.report
        # A disabled card is awaited too: it may work, and must then be at its share before any workload.
        all_answer = done.cards and len(done.cards) == len(report.cards or ()) and not report.unanswered
        patience_seconds = max(wait_seconds, 0 if report.cards is None else session.CARD_PATIENCE_SECONDS)
        if all_answer or time.monotonic() >= began_at_seconds + patience_seconds:
            report = report.model_copy(update={"problems": (*report.problems, *problems)})
            return replace(done, report=report, changes=changes)
        time.sleep(RETRY_SECONDS)


def join(keeper: Keeper, config_dir: Path, stored: Share | None, wait_seconds: float) -> Round:
    """Fetch, store and apply the share, and tell the controller.

    Cards are left alone until there is a share: dropping them to their floors would slow running work.
    """
    deadline = time.monotonic() + wait_seconds
    report = Report(share=stored, cards=None)
    changes: list[str] = []
    applied = None
    while True:
        try:
            offered = _exchange(config_dir, report)
        except UnavailableError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(2 * RETRY_SECONDS)
            continue
        if offered == applied:
            return Round(report, changes)
        done = keeper.keep(offered)
        report, applied = done.report, offered
        changes += done.changes


def _exchange(config_dir: Path, report: Report) -> Share:
    with closing(connection_to_controller(config_dir)) as connection:
        answer = connection.ask("POST", "/v1/report", report.model_dump_json().encode())
    order = read_order(answer, connection.place)
    if order.share is None:
        raise UnavailableError(f"{connection.place}: {order.note}")
    return order.share


def run(keeper: Keeper, config_dir: Path, socket_path: Path, root: Path) -> None:
    """Hold the limits until told to stop. All that can wait for others has a thread, and delays no round."""
    # Late, so that the boot unit and the stop hook load neither.
    from rackwright.agent.occupancy import OccupancyWatch
    from rackwright.serving.replicas.files import NodeFiles

    # A queue, since a signal handler must take no lock.
    rings: SimpleQueue[None] = SimpleQueue()
    start_round = partial(rings.put, None)
    stopping: list[int] = []

    def stop(number: int, _: object) -> None:
        stopping.append(number)
        start_round()

    for each in (signal.SIGTERM, signal.SIGINT):
        signal.signal(each, stop)
    store, units = keeper.store, _workload_units(config_dir)
    workloads = Workloads(Gate(store.folder), units, Systemctl(), start_round)
    with closing(Daemon(keeper, workloads, Exercise(), start_round, WAITING_DIR)) as daemon:
        occupancy = OccupancyWatch(NodeFiles(root))
        daemon.occupancy = occupancy.latest

        def deliver(order: Order) -> None:
            daemon.inbox.put(order)
            occupancy.pass_on(order)

        link = Link(partial(connection_to_controller, config_dir), deliver, daemon.ask_for_report)
        limits_socket.serve(socket_path, daemon.ceilings)
        watch_health = _health_watch(read_health_settings(config_dir), store, units, daemon, root)
        pause_seconds = daemon.round(link.send)
        # The watchdog runs from here on, so a driver that is slow to start is awaited across rounds.
        keeper.session.driver_patience_seconds = session.CARD_PATIENCE_SECONDS
        jobs = link.run_for_ever, workloads.tend_for_ever, partial(renewal.check_for_ever, config_dir)
        threads = [threading.Thread(target=job, daemon=True) for job in jobs]
        for thread in threads:
            thread.start()
        # Not among those: the limits hold without them.
        for watch in (watch_health, partial(occupancy.watch_for_ever, lambda: daemon.last_round)):
            threading.Thread(target=watch, daemon=True).start()
        while True:
            _await_ring(rings, pause_seconds)
            if stopping:
                return
            if not all(thread.is_alive() for thread in threads):
                raise RackwrightError("a part of the agent has failed. Its unit restarts it.")
            pause_seconds = daemon.round(link.send)


def _health_watch(
    settings: HealthSettings | None,
    store: Store,
    units: Callable[[], Sequence[str]],
    daemon: Daemon,
    root: Path,
) -> Callable[[], None]:
    if settings is None:
        return lambda: None
    service = Service(ServiceFiles(settings.service_dir), units, Systemctl())
    if event := service.event():  # for the very first report
        daemon.note_fatal_event(event.reason)

    def watch() -> None:
        # Late, so that the boot unit and the stop hook load none of it.
        from rackwright.health.threads import watch_for_ever
        from rackwright.serving.replicas.rest import Rests

        watch_for_ever(settings, store, service, daemon, Rests(root))

    return watch


def _await_ring(rings: "SimpleQueue[None]", seconds: float) -> None:
    with suppress(Empty):
        rings.get(timeout=seconds)
    for _ in range(rings.qsize()):
        rings.get()


def _workload_units(config_dir: Path) -> Callable[[], Sequence[str]]:
    """An emergency does not wait for a damaged agent.json, of which the link warns."""
    units: Sequence[str] = DEFAULT_WORKLOAD_UNITS

    def read() -> Sequence[str]:
        nonlocal units
        with suppress(RackwrightError, OSError):
            units = read_config(config_dir).workload_units
        return units

    read()
    return read
