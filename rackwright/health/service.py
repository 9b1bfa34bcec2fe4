"""Takes the node out of service after a fatal event, and keeps it out until the event is cleared."""

import logging
import threading
from collections.abc import Callable, Sequence

from qual.errors import UnavailableError
from rackwright.health.fatal_event import FatalEvent, Fault, ServiceFiles, with_fault
from rackwright.power.agent.systemctl import STOPPING, Systemctl
from rackwright.power.agent.trouble import Trouble

log = logging.getLogger(__name__)

_CHECK_SECONDS = 5.0


class Service:
    """`follow` is for one thread, and `stop_work` for another, since it waits for systemd."""

    def __init__(self, files: ServiceFiles, units: Callable[[], Sequence[str]], systemctl: Systemctl) -> None:
        self.files = files
        self.unstored: FatalEvent | None = None  # what the disk has not taken yet
        self._units, self._systemctl = units, systemctl
        self._has_work = threading.Event()
        self._disk_trouble, self._unit_trouble = Trouble(log), Trouble(log)

    def event(self) -> FatalEvent | None:
        return self.unstored or self.files.event()

    def follow(self, new: Sequence[Fault], lasting: Sequence[Fault]) -> FatalEvent | None:
        """A lasting fault, such as a missing card, is news only to a node that has no event."""
        event = self.event()
        if new or self.unstored or (self.files.in_service if event else lasting):
            with self.files.locked():
                event = self._record(new, lasting)
            self._has_work.set()
        return event

    def await_work(self) -> None:
        self._has_work.wait(_CHECK_SECONDS)
        self._has_work.clear()

    def stop_work(self) -> None:
        """Nothing is started again: the run that qualifies the node knows what it should serve."""
        try:
            if self.event() and (running := self._not_told(self._units())):
                log.info("stopping %s", ", ".join(running))
                try:
                    self._systemctl.stop(running)
                except UnavailableError:  # also for a unit that is still draining
                    if self._not_told(running):
                        raise
        except UnavailableError as error:
            self._unit_trouble.warn(str(error))
        else:
            self._unit_trouble.end()

    def _not_told(self, units: Sequence[str]) -> list[str]:
        return [unit for unit, state in self._systemctl.running(units).items() if state != STOPPING]

    def _record(self, new: Sequence[Fault], lasting: Sequence[Fault]) -> FatalEvent | None:
        event = known = self.event()
        for fault in dict.fromkeys([*new[:1], *new[-1:]] or ([] if known else lasting[:1])):
            event = with_fault(event, fault)
        if event is None:
            return None
        if known is None:
            log.error("out of service, because %s. Run site.yml, which tests the node again.", event.reason)
        if self.files.in_service:
            event = event.model_copy(update={"was_in_service": True})
        self.unstored = event
        try:
            try:
                self.files.save(event)
            finally:  # a full disk can still remove a file
                self.files.leave_service()
        except OSError as error:
            self._disk_trouble.warn(
                f"{self.files.event_path}: cannot store the event ({error.strerror}). Check the disk."
            )
        else:
            self.unstored = None
            self._disk_trouble.end()
        return event
