from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from rackwright.schedule.forecast.curve import highest_loads
from rackwright.schedule.forecast.demand import Forecaster
from rackwright.schedule.forecast.settings import ForecastSettings
from rackwright.schedule.live.grid import Grid
from tests.power.rack import NOON
from tests.schedule.live_fleet import LiveFleet

HOUR = timedelta(hours=1)
BERLIN = ZoneInfo("Europe/Berlin")


def samples(now, days, load):
    """Each is the mean of the 5 minutes before it."""
    moments = range(int(now.timestamp()) - days * 86_400, int(now.timestamp()) + 1, 300)
    return [(at, load(datetime.fromtimestamp(at - 1, now.tzinfo))) for at in moments]


def test_a_peak_stays_at_its_hour_when_summer_time_begins():
    now = datetime(2026, 3, 29, 8, tzinfo=BERLIN)
    history = samples(now, 5, lambda at: 30 if at.hour == 9 else 1)
    assert highest_loads(history, 300, now, HOUR, 3) == [1, 30, 1]


@pytest.mark.parametrize(("days", "on_saturday"), [(7, 30), (21, 2)])
def test_weekdays_count_once_there_are_two_weeks(days, on_saturday):
    now = datetime(2026, 6, 6, 12, tzinfo=UTC)
    history = samples(now, days, lambda at: 2 if at.weekday() >= 5 else 30)
    assert highest_loads(history, 300, now, HOUR, 49)[::48] == [on_saturday, 30]


def forecast(history, **settings):
    fleet = LiveFleet([0] * 3)
    entry = replace(fleet.schedule.services[0], demand=ForecastSettings(**settings))
    forecaster = Forecaster(replace(fleet.schedule, step_minutes=60), entry, fleet.site)
    forecaster.learn(lambda *_: history, NOON)
    return forecaster.forecast(NOON)


def test_the_margin_is_added_and_stated():
    history = samples(NOON, 2, lambda at: {12: 0, 13: 20}.get(at.hour, 10))
    assert forecast(history, margin_percent=0).gpus == (2, 4, 2)
    assert forecast(history).gpus == (2, 6, 4)
    assert "2 days of history, with a margin of 20%, at 10 requests" in forecast(history).note


def test_a_forecast_is_kept_until_the_step_or_the_history_changes():
    fleet = LiveFleet([0] * 3)
    entry = replace(fleet.schedule.services[0], demand=ForecastSettings(margin_percent=0))
    forecaster = Forecaster(replace(fleet.schedule, step_minutes=60), entry, fleet.site)
    first = forecaster.forecast(NOON)
    assert forecaster.forecast(NOON) is first
    forecaster.learn(lambda *_: samples(NOON, 2, lambda at: 20 if at.hour == 13 else 10), NOON)
    assert (first.gpus, forecaster.forecast(NOON).gpus) == ((8, 8, 8), (2, 4, 2))
    assert forecaster.forecast(NOON + HOUR).gpus == (4, 2, 2)


def test_no_history_is_not_no_demand():
    assert forecast([]).gpus == (8, 8, 8)
    assert "With no history for 3 steps" in forecast([]).note


def test_a_curve_repeats_and_step_0_is_the_one_that_has_begun():
    grid = Grid.of(LiveFleet([0] * 3).schedule, now := NOON.timestamp() + 270)
    assert (grid.from_now([5, 1, 2]), grid.began_at) == ((1, 2, 5), now - 30)
    assert [grid.steps_until(now + seconds) for seconds in (30, 31, float("inf"))] == [1, 2, 1_000_000]
