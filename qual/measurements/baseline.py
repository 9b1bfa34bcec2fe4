"""What a run is compared with from outside: the fleet, and each card's own past."""

from datetime import datetime

from pydantic import PositiveFloat

from qual.record import Record


class Norm(Record):
    """The median of sound figures of one kind, measured at about one power limit."""

    median: float
    count: int  # cards of the fleet, or runs of one card
    power_share: PositiveFloat  # of its full rate, the least that a card keeps at that limit
    drivers: list[str] = []
    since: datetime | None = None  # this and `nodes` are given for a card's own past
    nodes: list[str] = []


Norms = dict[str, list[Norm]]  # by kind: the metric, and all else that two figures must share


class Baseline(Record):
    """Gathered before a card's limit and link are known, so it holds every kind that might apply."""

    fleet: Norms | None = None  # None: no fleet was given
    history: dict[str, Norms] = {}  # by UUID
