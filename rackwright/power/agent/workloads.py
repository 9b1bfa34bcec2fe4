"""Stopping the node's workloads, keeping them stopped, starting them again, and powering off."""

import logging
import math
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from qual.errors import UnavailableError
from rackwright.power import messages
from rackwright.power.agent.gate import Gate
from rackwright.power.agent.systemctl import STOPPING, Systemctl
from rackwright.power.agent.trouble import Trouble
from rackwright.power.timing import uptime_seconds

log = logging.getLogger(__name__)

STOP_PATIENCE_SECONDS = 30.0
# While systemd is still stopping a unit. Above its default stop timeout of 90 s, and a model's 60 s.
DRAIN_PATIENCE_SECONDS = 100.0
_EXIT_SECONDS = 5.0  # for a unit's processes to leave the cards after that
# The battery is running out, so the node goes down after this long whatever still runs.
SHUT_DOWN_PATIENCE_SECONDS = 15.0
_REPORT_SECONDS = 1.0  # for the last report to reach the controller
_CHECK_SECONDS = 2.0


@dataclass
class _Stop:
    began_at_seconds: float
    units_are_down: bool = False
    is_draining: bool = False  # systemd is stopping a unit
    drained_at_seconds: float = -math.inf
    was_complete: bool = False
    power_off_at_seconds: float = math.inf


class Workloads:
    """`follow` is for the round's thread, and `tend` for another, since it waits for systemd."""

    def __init__(
        self,
        gate: Gate,
        units: Callable[[], Sequence[str]],
        systemctl: Systemctl,
        start_round: Callable[[], None],
        clock: Callable[[], float] = uptime_seconds,
    ) -> None:
        self._gate, self._units, self._systemctl = gate, units, systemctl
        self._start_round, self._clock = start_round, clock
        self._stop: _Stop | None = None
        self._may_start = False
        self._is_powering_off = False
        self._stopped_units: set[str] = set()  # in case the disk does not take them
        self._changed = threading.Event()
        self._gate_trouble, self._unit_trouble = Trouble(log), Trouble(log)

    def follow(
        self,
        share: messages.Share | None,
        unstored: messages.Share | None,
        *,
        shut_down: bool,
        cards_are_free: Callable[[], bool],
    ) -> messages.Workloads:
        """`unstored` is a newer share that the disk did not take. It stops work, and never starts any."""
        shut_down = shut_down or self._is_powering_off
        must_stop = shut_down or self._gate.must_close(share) or bool(unstored and unstored.stop)
        gate_is_set = self._set_gate(closed=must_stop)
        stop = (self._stop or _Stop(self._clock())) if must_stop else None
        may_start = gate_is_set and not must_stop
        if stop is not self._stop or may_start != self._may_start:
            self._stop, self._may_start = stop, may_start
            self._changed.set()
        if stop is None:
            return "allowed"
        is_down = stop.units_are_down and cards_are_free()
        # The controller counts a stored stop as idle once the node says so. That must outlast a reboot.
        if shut_down:
            may_say_so = gate_is_set or not (share and share.stop)
        else:
            may_say_so = gate_is_set and unstored is None
        return self._judge(stop, is_down=is_down, is_complete=is_down and may_say_so, shut_down=shut_down)

    def tend_for_ever(self) -> None:
        is_done = True
        while True:
            self._changed.wait(None if is_done else _CHECK_SECONDS)
            self._changed.clear()
            is_done = self.tend()

    def tend(self) -> bool:
        """Returns whether nothing is left to do until the share changes."""
        stop = self._stop
        try:
            if stop and self._clock() >= stop.power_off_at_seconds:
                self._power_off()
            elif stop:
                self._keep_stopped(stop)
            elif self._may_start and (self._stopped_units or self._gate.owes_a_start):
                self._start()
        except (UnavailableError, OSError) as error:
            self._unit_trouble.warn(str(error))
            return False
        self._unit_trouble.end()
        return stop is None

    def _judge(self, stop: _Stop, *, is_down: bool, is_complete: bool, shut_down: bool) -> messages.Workloads:
        now_seconds = self._clock()
        if stop.is_draining:
            stop.drained_at_seconds = now_seconds
        if shut_down:
            patience_seconds = SHUT_DOWN_PATIENCE_SECONDS
        elif now_seconds - stop.drained_at_seconds < _EXIT_SECONDS:
            patience_seconds = DRAIN_PATIENCE_SECONDS
        else:
            patience_seconds = STOP_PATIENCE_SECONDS
        is_overdue = stop.was_complete or now_seconds - stop.began_at_seconds >= patience_seconds
        stop.was_complete |= is_complete
        if not shut_down:
            stop.power_off_at_seconds = math.inf
        elif is_down or is_overdue:
            stop.power_off_at_seconds = min(stop.power_off_at_seconds, now_seconds + _REPORT_SECONDS)
        # The controller counts a node that is shutting down as idle, so one that still works does not say so.
        if is_complete:
            return "shutting_down" if shut_down else "stopped"
        return "unstoppable" if is_overdue else "stopping"

    def _set_gate(self, *, closed: bool) -> bool:
        try:
            self._gate.set(closed=closed)
        except OSError as error:
            self._gate_trouble.warn(self._gate.cannot_set(error))
            return False
        self._gate_trouble.end()
        return True

    def _keep_stopped(self, stop: _Stop) -> None:
        units = self._units()
        try:
            running = self._running(stop, units)
        except UnavailableError:
            self._stop_unseen(stop, units)
        else:
            self._stopped_units.update(running)
            with suppress(OSError):
                self._gate.remember(running)
            if running:
                stop.units_are_down = False
                if not self._stop_seen(stop, running):
                    return
        if not stop.units_are_down:
            stop.units_are_down = True
            self._start_round()

    def _running(self, stop: _Stop, units: Sequence[str]) -> dict[str, str]:
        running: dict[str, str] = {}
        try:
            running = self._systemctl.running(units)
        finally:
            stop.is_draining = STOPPING in running.values()
        return running

    def _stop_seen(self, stop: _Stop, running: dict[str, str]) -> bool:
        """Returns whether all are down. One that drains is not waited for, which would delay a power-off."""
        untold = [unit for unit, state in running.items() if state != STOPPING]
        if untold:
            log.info("stopping %s", ", ".join(untold))
            try:
                self._systemctl.stop(untold)
            except UnavailableError:
                if set(self._running(stop, untold).values()) != {STOPPING}:
                    raise
        return not stop.is_draining

    def _stop_unseen(self, stop: _Stop, units: Sequence[str]) -> None:
        """It is not known that they ran, so only those that are enabled will start again."""
        try:
            self._systemctl.stop(units)
        except UnavailableError:
            stop.units_are_down = False
            raise

    def _start(self) -> None:
        stopped = self._stopped_units | self._gate.stopped_units()
        for unit in dict.fromkeys([*self._units(), *sorted(stopped)]):
            if self._may_start and (unit in stopped or self._systemctl.is_enabled(unit)):
                log.info("starting %s", unit)
                try:
                    self._systemctl.start(unit)
                except UnavailableError as error:  # it was masked or removed meanwhile
                    log.warning("%s Then start it by hand.", error)
        if self._may_start:
            self._stopped_units.clear()
            self._gate.forget()

    def _power_off(self) -> None:
        if not self._is_powering_off:
            log.warning("powering off, on the controller's order")
            self._systemctl.power_off()
            self._is_powering_off = True
