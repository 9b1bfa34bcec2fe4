"""Whose turn it is in a rollout, and jobs that outlive whoever began them."""

import subprocess
import sys

import pytest

from qual.errors import UnavailableError
from rackwright.serving.replicas.files import NodeFiles
from rackwright.serving.replicas.fleet import Turns, see_through, stranded_models
from rackwright.serving.replicas.job import Jobs, Progress
from rackwright.serving.replicas.orders import Order
from rackwright.serving.replicas.records import Outcome, Policy

BEGIN = """
import sys, time
from pathlib import Path
from rackwright.serving.replicas import files, job, records

def work(say):
    say("loading")
    for _ in range(3000):
        if (root / "go-on").exists():
            return records.Outcome(changes=("done",))
        time.sleep(0.02)

root = Path(sys.argv[1])
print(job.Jobs(files.NodeFiles(root)).begin(work, 0).job)
"""


@pytest.mark.parametrize(
    ("phase", "first", "halted"),
    [
        ("replace", Outcome(), []),
        ("replace", Outcome(failure="It crashed.", gave_way=True), ["replace", "remove"]),
        ("replace", Outcome(deferral="An emergency."), ["replace", "remove"]),
        ("start", Outcome(failure="It crashed.", gave_way=True), ["replace", "remove"]),
        ("start", Outcome(failure="Its disk is full."), []),
    ],
)
def test_what_goes_wrong_on_one_node_keeps_the_later_ones_as_they_are(tmp_path, phase, first, halted):
    assert Turns(tmp_path).take("a", phase, lambda: first) == first
    later = {each: Turns(tmp_path).take("b", each, Outcome) for each in ("start", "replace", "remove")}
    assert [each for each, outcome in later.items() if "stopped at a" in (outcome.deferral or "")] == halted


def test_a_node_that_is_lost_in_its_turn_stops_the_rollout(tmp_path):
    def lost():
        raise UnavailableError

    with pytest.raises(UnavailableError):
        Turns(tmp_path).take("a", "replace", lost)
    assert "stopped at a" in Turns(tmp_path).take("b", "replace", Outcome).deferral


@pytest.mark.parametrize(
    ("troubled", "stranded"),
    [
        ({}, []),
        ({"b": None}, ["code"]),
        ({"b": None, "c": [{"model": "chat", "ready": False}]}, ["chat", "code"]),
        ({"b": None, "c": [{"model": "chat", "ready": True}]}, ["code"]),
    ],
)
def test_a_model_is_stranded_once_all_its_other_nodes_are_in_trouble(troubled, stranded):
    models = {"a": ["chat", "solo"], "b": ["chat", "code"], "c": ["chat"]}
    nodes = {
        name: {"replicas": [{"model": each, "gpus": [0]} for each in own]} for name, own in models.items()
    }
    assert stranded_models("a", {"nodes": nodes}, troubled) == stranded


def test_a_run_waits_for_an_earlier_one_and_says_for_what(tmp_path):
    order = Order(
        phase="start", wanted=(), policy=Policy(), folder=tmp_path, hub_endpoint="", hub_token="secret"
    )
    doings = [(None, "an earlier run"), ("j", "loading"), ("j", "loading")]
    answers = iter(
        [*(Progress(job=job, doing=doing) for job, doing in doings), Progress(job="j", outcome=Outcome())]
    )
    asked, shown = [], []
    see_through(order, lambda words, _: asked.append(" ".join(words)) or next(answers), shown.append)
    assert asked == ["apply", "apply", "follow j", "follow j"]
    assert [line.partition(", ")[2] for line in shown] == ["an earlier run", "loading"]
    assert "secret" not in repr(order)


def test_a_job_goes_on_when_its_caller_has_gone_and_keeps_others_out(tmp_path):
    job = subprocess.check_output([sys.executable, "-c", BEGIN, tmp_path], text=True).strip()
    jobs = Jobs(NodeFiles(tmp_path))
    assert jobs.follow(job, 0).outcome is None
    assert jobs.begin(pytest.fail, 0).job is None
    (tmp_path / "go-on").touch()
    assert jobs.follow(job, 60).outcome.changes == ("done",)


def test_a_job_that_a_reboot_ended_is_a_failure(tmp_path):
    assert "cut off" in Jobs(NodeFiles(tmp_path)).follow("gone", 0).outcome.failure
