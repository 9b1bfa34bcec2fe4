"""Warnings that stand while their cause does, and enter the event log once."""

from rackwright.power.controller.events import Event, Record

# A device that fails every other poll must not fill the log.
_REPEAT_SECONDS = 300


class Notices:
    def __init__(self, record: Record) -> None:
        self.warnings: list[str] = []
        self._record = record
        self._seen_at_seconds: dict[str, float] = {}

    def show(self, warnings: dict[str, str], now_seconds: float) -> None:
        """All that stand now, each under a key that stays the same while its figures change."""
        self.warnings = list(warnings.values())
        recent = {key: at for key, at in self._seen_at_seconds.items() if now_seconds - at < _REPEAT_SECONDS}
        for key, text in warnings.items():
            if key not in recent:
                self._record(Event("alert", text))
        self._seen_at_seconds = recent | dict.fromkeys(warnings, now_seconds)
