"""Error counts that outlive the agent and the boot, and how far the kernel log has been read."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from rackwright.files import write_atomically

XidSeverity = Literal["fatal", "warning", "application"]


class XidCount(BaseModel):
    code: int
    severity: XidSeverity
    count: int = 0
    last_at_seconds: float | None = None  # Unix time


class CardCounts(BaseModel):
    number: int | None = None
    uuid: str = ""
    port: str | None = None  # the bridge at the other end of its link
    xids: list[XidCount] = []
    logged_aer: dict[str, int] = {}  # by severity
    totals: dict[str, int] = {}  # by counter, since the agent first saw the card
    readings: dict[str, int] = {}  # the last of each counter in this boot, by counter and device

    def add_reading(self, counter: str, device: str, reading: int) -> int:
        """Returns the rise. The first reading ever is history, and a lower one has begun again at 0."""
        last = self.readings.get(f"{counter} {device}", reading)
        rise = reading - last if reading >= last else reading
        self.readings[f"{counter} {device}"] = reading
        self.totals[counter] = self.totals.get(counter, 0) + rise
        return rise

    def add_xid(self, code: int, severity: XidSeverity, count: int, now_seconds: float) -> None:
        known = next((each for each in self.xids if (each.code, each.severity) == (code, severity)), None)
        if known is None:
            self.xids.append(known := XidCount(code=code, severity=severity))
        known.count += count
        known.last_at_seconds = now_seconds


class Counts(BaseModel):
    format: Literal[1] = 1
    boot_id: str = ""
    sequence: int | None = None  # of the last record read. None: what the log holds now is history
    cards: dict[str, CardCounts] = {}  # by bus ID

    @classmethod
    def load(cls, path: Path, boot_id: str) -> Self:
        try:
            counts = cls.model_validate_json(path.read_bytes())
        except (OSError, ValidationError):
            return cls(boot_id=boot_id)
        if counts.boot_id != boot_id:
            counts.boot_id, counts.sequence = boot_id, -1
            for card in counts.cards.values():
                card.readings = dict.fromkeys(card.readings, 0)
        return counts

    def save(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json() + "\n")

    def follow(self, numbers: dict[str, int | None], uuids: dict[str, str]) -> None:
        """Keep the cards at these bus IDs. Another card in a slot starts its own counts."""
        known, self.cards = self.cards, {}
        for bus_id, number in numbers.items():
            card = known.get(bus_id) or CardCounts()
            uuid = uuids.get(bus_id, card.uuid)
            self.cards[bus_id] = card = card if card.uuid in ("", uuid) else CardCounts()
            card.number, card.uuid = number, uuid
