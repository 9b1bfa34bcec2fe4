"""A drain and its undoing, on a node in memory."""

import itertools
import json

import pytest

from qual.errors import InputError
from rackwright.drain import course
from rackwright.drain.work import DrainError, Process
from tests.drain.fakes import DEFAULTS, MODEL, TRAINER, Node, PowerCutError

AGENT = "rackwright-agent.service"
OWED = "var/lib/rackwright-agent/stopped-units.json"


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


def stored(node):
    return sorted(str(each) for folder in ("etc", "var") for each in node.root.glob(f"{folder}/**/*.*"))


def test_only_our_watchers_stay_also_after_a_reboot_and_undo_gives_the_same_service_back(node):
    before = node.service, stored(node)
    assert node.drain(drain_kill="n1") == {"changed": True, "drained": True, "detail": ""}
    assert (node.service, [each.pid for each in node.processes], node.seconds) == (([AGENT], []), [10, 11], 0)
    assert node.drain()["changed"] is False
    node.start_unit(TRAINER)
    node.reboot()
    assert node.service == ([], [])
    node.run_process(11, AGENT)
    assert node.undo() == {"changed": True, "restored": True, "detail": ""}
    assert (node.service, stored(node)) == before
    assert node.undo() == {"changed": False, "restored": True, "detail": ""}


def test_undo_starts_nothing_that_did_not_run(node):
    node.stop_units([TRAINER])
    node.enabled.add(TRAINER)
    node.drain()
    node.undo()
    assert TRAINER not in node.running


def test_a_job_that_ends_in_time_is_waited_for_and_not_killed(node):
    node.run_process(50)
    node.ends_at[50] = 40
    assert node.drain(drain_kill="n1")["drained"]
    assert (node.seconds, node.signals) == (40, [])
    assert node.shown == ["waiting up to 60 s and will then kill python3 (pid 50, owner alice)"]


@pytest.mark.parametrize("named", [[], "", None, "n2", ["n2"]])
def test_on_a_node_that_is_not_named_work_is_only_named(node, named):
    node.run_process(50)
    node.run_container("notebook", restart_policy="always")
    assert node.drain(drain_kill=named) == {
        "changed": True,
        "drained": False,
        "detail": "Its GPUs are in use by container notebook, which was given GPUs; "
        "python3 (pid 50, owner alice). "
        "Ask the owner to end that, raise drain_wait_seconds, or have it killed with -e drain_kill=n1.",
    }
    assert (node.seconds, node.signals, node.boxes[-1].restart_policy) == (60, [], "always")
    assert node.undo()["restored"], "the replica ran beside that job before"
    assert node.reloads == 0, "a reload can take the GPUs from a container"
    assert not (node.root / "run/rackwright-serving/may-disturb").exists()


def test_a_replica_does_not_push_in_beside_a_job_that_came_during_the_drain(node):
    node.drain()
    node.run_process(50)
    assert node.undo()["detail"] == "chat does not start beside python3."


@pytest.mark.parametrize(
    "wrong",
    [
        *({"drain_kill": each} for each in ("n", "all", "n*", "n1,n3", True, {"n1": 1})),
        *({"drain_wait_seconds": each} for each in (-1, "10m", None)),
    ],
)
def test_bad_settings_stop_nothing(node, wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        node.drain(**wrong)
    assert MODEL in node.running


def test_a_job_gets_its_grace_before_it_is_killed(node):
    node.run_process(50)
    node.run_process(51)
    node.deaf.add(51)
    result = node.drain(drain_kill="n2, n1")
    assert node.signals == [(50, "SIGTERM", 60), (51, "SIGTERM", 60), (51, "SIGKILL", 90)]
    assert result["drained"]
    assert result["detail"] == "Killed: python3 (pid 50, owner alice); python3 (pid 51, owner alice)."


def test_killed_work_does_not_come_back_and_its_neighbours_are_spared(node):
    node.run_container("notebook", 50, restart_policy="on-failure:3")
    node.run_container("privileged", 51, was_given_gpus=False)
    node.run_container("postgres", was_given_gpus=False, restart_policy="always")
    node.run_process(52, "sweep.service")
    node.run_process(53, "cron.service")
    node.restarting_units.add("sweep.service")
    result = node.drain(drain_kill="n1")
    assert result["drained"]
    assert "`docker update --restart=on-failure:3 notebook` restores it" in result["detail"]
    assert "`systemctl start sweep.service`" in result["detail"]
    assert [(each.name, each.restart_policy) for each in node.boxes[1:]] == [("postgres", "always")]
    node.start_unit("sweep.service")
    node.undo()
    assert sorted(node.running) == ["cron.service", AGENT, MODEL, TRAINER]


def test_what_cannot_be_killed_is_no_drain(node):
    node.run_process(50)
    node.processes.append(Process(51))
    node.stuck |= {50, 51}
    result = node.drain(drain_kill="n1")
    assert not result["drained"]
    assert "pid 51, which has ended but still holds a GPU. Stop whatever" in result["detail"]


def test_a_lookalike_of_our_exporter_and_a_leftover_replica_are_work(node):
    node.boxes, node.processes = [], []
    node.run_container("rackwright-dcgm-exporter")
    node.run_container("rackwright-model-2", is_ours=True)
    assert len(node.ask("stop").left) == 2


def test_a_unit_that_starts_again_during_the_wait_is_stopped_again(node):
    node.run_process(50)
    node.ask("stop")
    node.start_unit(TRAINER)
    assert TRAINER in node.running
    node.ask("wait")
    assert TRAINER not in node.running


def test_nothing_is_killed_once_another_run_has_ended_the_drain(node):
    node.run_process(50)
    node.ask("stop")
    node.undo()
    with pytest.raises(DrainError, match="nothing was killed"):
        node.ask("kill")
    assert node.signals == []


def test_check_mode_tells_and_changes_nothing(node):
    node.run_process(50)
    node.run_process(51, TRAINER)
    before = node.service, stored(node)
    result = course.preview(node, course.read_settings(DEFAULTS | {"drain_kill": "n1"}, ["n1"]))
    assert result["detail"] == "After 60 s it would kill python3 (pid 50, owner alice)."
    assert not course.preview(node, course.read_settings(DEFAULTS, ["n1"]))["drained"]
    assert (node.service, stored(node), node.signals) == (*before, [])


@pytest.mark.parametrize("is_repeated", [True, False])
def test_an_interruption_at_any_point_loses_nothing(tmp_path, is_repeated):
    for calls in itertools.count():
        node = Node(tmp_path / str(calls))
        before = node.service, stored(node)
        node.run_container("notebook", 50, restart_policy="always")
        node.calls_left = calls
        try:
            node.drain(drain_kill="n1", drain_wait_seconds=1)
            node.undo()
        except PowerCutError:
            if is_repeated:
                assert node.drain(drain_kill="n1")["drained"]
                assert node.service == ([AGENT], [])
            assert node.undo()["restored"]
            assert (node.service, stored(node)) == before
        else:
            break
    assert calls > 30


def test_a_node_that_left_service_meanwhile_gets_none(node):
    node.drain()
    (node.root / "var/lib/rackwright/in-service").unlink()
    result = node.undo()
    assert (result["restored"], node.service, node.files.gate.exists()) == (False, ([AGENT], []), False)


def test_an_emergency_that_begins_during_the_drain_inherits_what_ran(node):
    node.drain()
    node.write("var/lib/rackwright-agent/workloads-stopped")
    assert not node.undo()["restored"]
    assert node.service == ([AGENT], [])
    assert json.loads((node.root / OWED).read_text()) == {"format": 1, "units": [MODEL, TRAINER]}


def test_an_emergency_that_ends_during_the_drain_leaves_its_units_to_undo(node):
    node.stop_units([MODEL, TRAINER])
    node.write("var/lib/rackwright-agent/workloads-stopped")
    node.write(OWED, json.dumps({"format": 1, "units": [TRAINER]}))
    node.drain()
    for each in (node.root / "var/lib/rackwright-agent").iterdir():
        each.unlink()
    node.undo()
    assert node.service == ([AGENT, MODEL, TRAINER], ["0"])


@pytest.mark.parametrize(
    ("replica", "says"), [("fails", "exited with code 1"), ("hangs", "No answer after 100 s")]
)
def test_undo_tells_of_every_unit_that_does_not_come_back(node, replica, says):
    node.drain()
    node.replica, node.masked = replica, {TRAINER}
    result = node.undo()
    assert not result["restored"]
    assert says in result["detail"]
    assert "trainer.service did not start: it is masked." in result["detail"]
    assert node.files.gated_units() == []


@pytest.mark.parametrize("text", ["", "[]", "7", '{"format": 2, "was_in_service": true}', '{"format": 1}'])
def test_a_damaged_record_is_an_error_and_deleting_it_is_the_cure(node, text):
    node.drain()
    node.write("var/lib/rackwright/drain.json", text)
    with pytest.raises(DrainError, match=r"drain\.json is damaged"):
        node.undo()
    (node.root / "var/lib/rackwright/drain.json").unlink()
    result = node.undo()
    assert not node.files.gate.exists()
    assert not result["restored"], "it cannot know that"


def test_a_slurm_job_with_no_gpu_process_is_waited_for_and_killed_only_by_name(node):
    node.in_slurm = ["Slurm job 7 of ana"]
    assert "in use by Slurm job 7 of ana" in node.drain()["detail"]
    assert node.drain(drain_kill="n1") == {
        "changed": True,
        "drained": True,
        "detail": "Killed: Slurm job 7 of ana.",
    }
