"""A group's budget by time of day."""

from datetime import datetime, time
from zoneinfo import ZoneInfo

from pydantic import Field

from qual.profile import Number, Settings


class Period(Settings):
    """It may run past midnight."""

    start: time
    end: time
    budget_watts: Number = Field(gt=0)

    def holds(self, moment: time) -> bool:
        if self.start < self.end:
            return self.start <= moment < self.end
        return moment >= self.start or moment < self.end


class Schedule(Settings):
    timezone: str = "UTC"
    periods: tuple[Period, ...] = Field(min_length=1, max_length=96)

    def watts_at(self, moment: datetime, otherwise_watts: float) -> float:
        local = moment.astimezone(ZoneInfo(self.timezone)).time()
        return min((each.budget_watts for each in self.periods if each.holds(local)), default=otherwise_watts)

    def lowest_watts(self, otherwise_watts: float) -> float:
        return min(otherwise_watts, *(each.budget_watts for each in self.periods))
