"""The queue as Slurm 24.11 prints it, and the moves between its partitions."""

import time

import pytest

from qual.errors import RackwrightError
from rackwright.slurm import listing, programs
from rackwright.slurm.desk import Desk
from rackwright.slurm.grant import Grant
from rackwright.slurm.queue import Start

WAITING = dict.fromkeys(listing.JOB_FIELDS, "") | {
    "JobArrayID": "7",
    "State": "PENDING",
    "Partition": "queue",
    "Reason": "PartitionDown",
    "RestartCnt": "0",
    "TimeLimit": "1-02:00:00",
    "SubmitTime": "100",
    "PriorityLong": "1",
    "MinMemory": "0",
    "NumNodes": "1",
    "NumCPUs": "1",
    "NumTasks": "1",
    "tres-per-job": "gres/gpu:2",
}
NODE = {
    "StateComplete": "idle+dynamic_norm",
    "Reason": "none",
    "Gres": "gpu:rtx4090:4",
    "CPUs": "8",
    "Memory": "4096",
}


class Slurm:
    def __init__(self):
        self.jobs, self.updates = [dict(WAITING)], []
        self.nodes = [
            NODE | {"NodeList": "a"},
            NODE | {"NodeList": "b", "Gres": "gpu:h100:8(S:0)", "CPUs": "64"},
        ]

    def table(self, command, _):
        return self.jobs if command[0] == "squeue" else self.nodes

    def run(self, *command):
        self.updates.append(settings := dict(word.split("=", 1) for word in command[2:]))
        names = {"Partition": "Partition", "ReqNodeList": "ReqNodes", "AdminComment": "admin_comment"}
        job = next(each for each in self.jobs if each["JobArrayID"] == settings["JobId"])
        job |= {field: settings[name] for name, field in names.items() if name in settings}


@pytest.fixture
def slurm(monkeypatch):
    slurm = Slurm()
    monkeypatch.setattr(programs, "table", slurm.table)
    monkeypatch.setattr(programs, "run", slurm.run)
    return slurm


@pytest.mark.parametrize(
    ("fields", "request_"),
    [
        ({}, (2, None, None)),
        ({"admin_comment": '{"asked_node_count": "1-1"}'}, (2, 1, None)),
        ({"tres-per-job": "", "tres-per-node": "gres/gpu"}, (1, 1, None)),
        ({"tres-per-job": "", "tres-per-node": "gres:gpu:rtx4090:3", "NumNodes": "2-4"}, (6, 2, ("a",))),
        ({"tres-per-job": "", "tres-per-task": "cpu=2,gres/gpu=1", "NumTasks": "3"}, (3, None, None)),
        ({"tres-per-job": "gres/gpu:h100"}, (1, None, ("b",))),
        ({"NumCPUs": "16"}, (2, None, ("b",))),
        ({"MinMemory": "4.50G"}, (2, None, ())),
        ({"ExcNodes": "a"}, (2, None, ("b",))),
        ({"ReqNodes": "a"}, (2, 1, ("a",))),
    ],
)
def test_what_a_job_asks_for(slurm, fields, request_):
    slurm.jobs[0] |= fields
    (job,) = Desk().queue().jobs
    assert ((job.gpus, job.node_count, job.nodes), job.state, job.limit_seconds) == (
        request_,
        "waiting",
        93_600,
    )


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"PriorityLong": "0"}, "held"),
        ({"Dependency": "afterok:1(unfulfilled)"}, "afterok:1"),
        ({"tres-per-socket": "gres/gpu:1"}, "--gpus-per-node"),
        ({"ReqNodes": "a", "NumNodes": "2"}, "only some"),
    ],
)
def test_a_blocked_job_says_why_and_does_not_start(slurm, fields, reason):
    slurm.jobs[0] |= fields
    assert reason in Desk().queue().jobs[0].reason
    with pytest.raises(RackwrightError, match="no longer waits"):
        Desk().start(Start(job="7", cards={"a": (0, 1)}))


def test_a_name_cannot_forge_a_row():
    text = "1SEP|2|x\n3|y SEP\n4SEP(null)SEP\n"
    assert list(programs.rows_in(text, ["id", "name"], "SEP")) == [
        {"id": "1", "name": "|2|x\n3|y"},
        {"id": "4", "name": ""},
    ]


def test_a_start_is_one_command_and_happens_once_on_cards_of_its_own(slurm):
    slurm.jobs.append(WAITING | {"JobArrayID": "8_1"})
    Desk().start(Start(job="7", cards={"a": (0, 1)}))
    for job, cards, refusal in [
        ("7", (2, 3), "no longer waits"),
        ("8_1", (1, 2), "job 7 has one"),
        ("8_1", (3,), "more GPUs"),
    ]:
        with pytest.raises(RackwrightError, match=refusal):
            Desk().start(Start(job=job, cards={"a": cards}))
    slurm.nodes[0]["StateComplete"] = "idle+drain"
    with pytest.raises(RackwrightError, match="does not take"):
        Desk().start(Start(job="8_1", cards={"a": (2, 3)}))
    assert [(each["Partition"], each["ReqNodeList"], each["NumNodes"]) for each in slurm.updates] == [
        ("planned", "a", "1-1")
    ]
    assert Desk().queue().jobs[0].cards == {"a": (0, 1)}


def test_a_job_that_slurm_does_not_start_gets_its_own_request_back_and_a_pause(slurm, monkeypatch):
    Desk().start(Start(job="7", cards={"a": (0, 1)}))
    Desk().tend()
    assert len(slurm.updates) == 1
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    slurm.jobs[0]["Reason"] = "Resources"
    Desk().tend()
    (job,) = Desk().queue().jobs
    assert (job.state, job.nodes, job.retry_at, slurm.updates[-1]["NumNodes"]) == (
        "waiting",
        None,
        later + 300,
        "1",
    )
    assert job.reason == "Slurm did not start it (Resources)"


def test_a_requeued_job_loses_its_cards_and_one_without_gpus_needs_no_plan(slurm):
    grant = Grant(cards={"a": (0, 1)}, at_seconds=time.time()).model_dump_json()
    slurm.jobs[0] |= {"Partition": "planned", "RestartCnt": "1", "admin_comment": grant}
    slurm.jobs.append(WAITING | {"JobArrayID": "8", "tres-per-job": ""})
    Desk().tend()
    assert [(each.state, each.cards) for each in Desk().queue().jobs] == [("waiting", {}), ("starting", {})]
