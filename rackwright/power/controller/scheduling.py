"""What the scheduler has asked for. It has a term, and is not stored: no limit's safety rests on it."""

import math
from collections.abc import Mapping, Sequence

from qual.errors import RackwrightError
from rackwright.power.allocation.plan import Claims
from rackwright.power.messages import Rest
from rackwright.site.constraints import GpuId
from rackwright.site.model import Site


class Scheduling:
    def __init__(self) -> None:
        self._owner: str | None = None
        self._ends_at_seconds = -math.inf
        self._resting: Mapping[str, Sequence[int]] = {}
        self._claims = Claims()

    def hear(self, owner: str, *, takes_over: bool) -> None:
        """The newest scheduler wins, so one that was killed holds no other up."""
        if self._owner not in (None, owner) and not takes_over:
            raise RackwrightError("Another `rackwright schedule run` has taken over, so this one ends.")
        self._owner = owner

    def follow(
        self,
        site: Site,
        resting: Mapping[str, Sequence[int]],
        priorities: Mapping[str, Mapping[int, int]],
        ends_at_seconds: float,
    ) -> None:
        self._resting, self._ends_at_seconds = resting, ends_at_seconds
        self._claims = Claims(
            priorities={
                GpuId(name, number): each for name, own in priorities.items() for number, each in own.items()
            },
            loose=frozenset(
                GpuId(name, number)
                for name, node in site.nodes.items()
                for team in node.teams
                if team and min(team) in resting.get(name, ())
                for number in team
            ),
        )

    def claims(self, now_seconds: float) -> Claims:
        return self._claims if now_seconds < self._ends_at_seconds else Claims()

    def rest_of(self, name: str, now_seconds: float) -> Rest | None:
        left_seconds = self._ends_at_seconds - now_seconds
        return (
            Rest(slots=tuple(self._resting.get(name, ())), seconds=left_seconds) if left_seconds > 0 else None
        )
