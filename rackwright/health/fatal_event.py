"""The record of a fatal GPU event, which keeps a node out of service until it has qualified again."""

import secrets
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import ValidationError

from qual.errors import RackwrightError
from rackwright.files import remove_durably, write_atomically
from rackwright.power.agent import lock
from rackwright.power.messages import Message, Text


class Fault(NamedTuple):
    reason: str  # a phrase that can follow "because"
    gpu: int | None = None


class FatalEvent(Message):
    format: Literal[1] = 1
    id: str  # new with each further event, so that a pass clears only what came before its test
    reason: Text  # of the first event, which the later ones often follow from
    latest_reason: Text | None = None
    time: datetime | None = None
    gpu: int | None = None
    was_in_service: bool = False


_DAMAGED = FatalEvent(id="damaged", reason="its record of a fatal GPU event is damaged", was_in_service=True)


def parse_fatal_event(text: str | None) -> FatalEvent | None:
    """`text` is None where there is no file."""
    try:
        return None if text is None else FatalEvent.model_validate_json(text)
    except ValidationError:
        return _DAMAGED


def with_fault(known: FatalEvent | None, fault: Fault) -> FatalEvent:
    new = FatalEvent(
        id=secrets.token_hex(8),
        reason=fault.reason,
        time=datetime.now(UTC).replace(microsecond=0),
        gpu=fault.gpu,
    )
    return known.model_copy(update={"id": new.id, "latest_reason": new.reason}) if known else new


class ServiceFiles:
    """Methods that write raise OSError. Hold `locked` from reading the event to writing it."""

    def __init__(self, folder: Path) -> None:
        self.event_path, self._marker_path = folder / "fatal-event.json", folder / "in-service"
        self._lock_path = folder / "fatal-event.lock"

    def locked(self) -> AbstractContextManager[None]:
        return lock.held(self._lock_path)

    @property
    def in_service(self) -> bool:
        return self._marker_path.exists()

    @property
    def is_drained(self) -> bool:
        return self._marker_path.with_name("drained").exists()

    def leave_service(self) -> None:
        remove_durably(self._marker_path)

    def event(self) -> FatalEvent | None:
        try:
            return parse_fatal_event(self.event_path.read_text(errors="replace"))
        except FileNotFoundError:
            return None
        except OSError:
            return _DAMAGED

    def save(self, event: FatalEvent) -> None:
        write_atomically(self.event_path, event.model_dump_json() + "\n")

    def clear(self, event_id: str) -> bool:
        """Returns whether there was one."""
        with self.locked():
            event = self.event()
            if event and event.id != event_id:
                raise RackwrightError(
                    f"It stays out of service: since its test began, {event.latest_reason or event.reason}. "
                    "Run site.yml, which tests it again."
                )
            remove_durably(self.event_path)
        return event is not None
