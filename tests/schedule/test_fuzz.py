"""A spoilt schedule or demand sheet gives a plan that passes its check, or a refusal with its place."""

import json

import pytest
import yaml
from hypothesis import given

from qual.errors import InputError
from rackwright.schedule import validator
from rackwright.schedule.file.assembly import problem_of
from rackwright.schedule.file.reading import read_schedule
from rackwright.schedule.live.grid import Grid
from rackwright.schedule.policies import make_plan
from tests.arrival.spoiling import saved, spoilt
from tests.fuzzing import fuzz

TEXT = """\
steps: 3
step_minutes: 30
starts_at: "2027-01-04 06:00+01:00"
nodes: {a: &node {gpus: 2, gpu: RTX 4090, memory_gib: 24}, b: *node}
running: [{name: r, gpus: ["b:0"], steps_left: 2}]
services:
  - {name: chat, max_change: 1, warm_up_steps: 1, demand: [1, 1, 2]}
jobs:
  - {name: tune, gpus: 1, steps: 2, priority: 3, deadline: 3, gpu: [rtx4090]}
"""
FORECAST = TEXT.replace("[1, 1, 2]", "forecast, forecast: {timezone: Europe/Berlin, margin_percent: 5}")


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "s.yml"


def check(file):
    try:
        schedule = read_schedule(file)
        problem = problem_of(
            schedule, demands={each.name: [1] * schedule.steps for each in schedule.services}
        )
    except InputError as error:
        refusal = str(error).split("\n")
    else:
        assert all(
            len(each.demand) == schedule.steps for each in schedule.services if isinstance(each.demand, tuple)
        )
        assert validator.faults(problem, make_plan(problem, "greedy")) == []
        assert Grid.of(schedule, 1.8e9).began_at <= 1.8e9
        return
    assert all(line.startswith(str(file.parent)) and line.isprintable() for line in refusal)


@fuzz(100)
@given(saved(spoilt(TEXT, FORECAST, json.dumps(yaml.safe_load(TEXT), indent="\t"))))
def test_a_schedule(file, content):
    file.write_bytes(content)
    check(file)


@fuzz(100)
@given(saved(spoilt("1\n1\n2\n", 'Load\n\nHour;"Chat (GPUs)";code\n0;1;9\n1;1;9\n2;2;9\n', pieces=["chat"])))
def test_a_demand_sheet(file, content):
    file.write_text(TEXT.replace("[1, 1, 2]", "d.csv"))
    file.with_name("d.csv").write_bytes(content)
    check(file)
