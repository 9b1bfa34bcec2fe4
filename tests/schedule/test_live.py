from dataclasses import replace
from random import Random

import pytest

from qual.errors import InputError, RackwrightError, UnavailableError
from rackwright.power.controller import commands
from rackwright.schedule import validator
from rackwright.schedule.fleet.view import view_of
from rackwright.schedule.live.situation import priority_of
from rackwright.slurm.queue import QueuedJob
from tests.schedule.live_fleet import LiveFleet

DAY = [8, *[2] * 9, 8, 8]


def serves(fleet, demand):
    return all(gpus >= demand[(tick + 1) // 3 % len(demand)] for tick, gpus in enumerate(fleet.ready_gpus))


def started(fleet):
    return [name for name, _, _ in fleet.starts]


def test_a_job_gets_the_trough_and_one_too_long_for_it_waits():
    fleet = LiveFleet(DAY)
    fleet.submit("long", 2, 9, comment="priority=9")
    fleet.submit("fits", 4, 5)
    fleet.run(12)
    assert fleet.starts == [("fits", pytest.approx(5 / 3), {"b": (0, 1, 2, 3)})]
    assert serves(fleet, DAY)
    assert min(fleet.ready_gpus) == 2
    assert any(line.startswith("Job 1 long waits: the services") for line in fleet.lines)


@pytest.mark.parametrize("calls", range(36))
def test_a_kill_at_any_call_neither_loses_nor_repeats_a_job(calls):
    fleet = LiveFleet(DAY)
    for name in "xyz":
        fleet.submit(name, 4, 1)
    fleet.calls_left = calls
    fleet.run(10)
    assert fleet.calls_left < 0
    assert (started(fleet), serves(fleet, DAY)) == (list("xyz"), True)


def test_an_early_end_lets_the_next_job_start_and_an_overrun_holds_it_back():
    for runs_minutes in (1, 6):
        fleet = LiveFleet([2] * 20)
        fleet.submit("first", 4, 4, runs_minutes)
        fleet.submit("next", 4, 4)
        fleet.run(8)
        assert fleet.starts[1][1] - fleet.starts[0][1] == pytest.approx(runs_minutes)
        assert any("is past its time limit" in line for line in fleet.lines) == (runs_minutes == 6)
        assert "Planning again: ended: 1 first." in fleet.lines


def test_load_above_the_curve_wakes_replicas_for_a_while_and_ends_no_job():
    fleet = LiveFleet([2] * 30)
    fleet.submit("j", 4, 25)
    fleet.run(2)
    fleet.requests = 35
    fleet.run(2)
    assert (fleet.ready_gpus[-1], len(fleet.jobs)) == (4, 1)
    assert any("chat lacks up to 4 GPUs" in line for line in fleet.lines)
    fleet.requests = 0
    fleet.run(12)
    assert fleet.ready_gpus[-1] == 2


def test_max_change_holds_by_the_clock_however_often_it_plans():
    fleet = LiveFleet([2] * 20, max_change=2)
    fleet.run(3)
    assert fleet.ready_gpus == [6] * 3 + [4] * 3 + [2] * 3


def test_priorities_put_replicas_above_jobs_and_jobs_in_their_order():
    fleet = LiveFleet([2] * 20)
    fleet.submit("low", 2, 9)
    fleet.submit("high", 4, 9, comment="tuning, Priority: 7")
    fleet.run(2)
    assert fleet.priorities == {"a": {0: 1, 1: 1, 2: -2, 3: -2}, "b": dict.fromkeys(range(4), -1)}


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda fleet: fleet.strangers.add(("b", 3)), "Not used: b:3, because an unknown process holds it."),
        (lambda fleet: fleet.bars.update(b="it is drained"), "b takes no job, because it is drained."),
        (
            lambda fleet: commands.withdraw(fleet.rack.controller, "b", "it failed"),
            "out of service: it failed.",
        ),
        (
            lambda fleet: (fleet.rack.cut_off.add("b"), fleet.rack.run(60)),
            "Not used: b, because its agent is silent.",
        ),
    ],
)
def test_what_may_not_be_used_gets_no_job(spoil, why):
    fleet = LiveFleet([0] * 5)
    spoil(fleet)
    fleet.submit("x", 4, 9)
    fleet.submit("y", 4, 9)
    fleet.run(2)
    assert [set(cards) for _, _, cards in fleet.starts] == [{"a"}]
    assert any(line.endswith(why) for line in fleet.lines)


def test_a_job_waits_for_its_time_and_a_blocked_one_is_not_started():
    fleet = LiveFleet([0] * 9)
    fleet.submit("later", 1, 1, begin_at=fleet.now + 180)
    fleet.submit("held", 1, 1, state="blocked", reason="it is held")
    fleet.run(4)
    assert [each[:2] for each in fleet.starts] == [("later", 3)]


def test_a_second_scheduler_ends_the_first():
    fleet = LiveFleet(DAY)
    first = fleet.scheduler
    first.round()
    fleet.restart()
    fleet.scheduler.round()
    with pytest.raises(RackwrightError, match="has taken over"):
        first.patient_round()


def test_a_plan_that_fails_its_check_starts_nothing_and_does_not_end_the_scheduler(monkeypatch):
    fleet = LiveFleet([0] * 9)
    fleet.run(1)
    fleet.submit("j", 1, 1)
    with monkeypatch.context() as patch:
        patch.setattr(validator, "faults", lambda *_: ["a fault"])
        fleet.scheduler.patient_round()
        fleet.scheduler.patient_round()
    assert (fleet.starts, sum("fails its check" in line for line in fleet.lines)) == ([], 1)
    fleet.scheduler.patient_round()
    assert (started(fleet), fleet.lines[-1]) == (["j"], "It follows a plan again.")


@pytest.mark.parametrize("kind", [InputError, UnavailableError])
def test_an_order_that_is_refused_is_told_once_and_tried_again(monkeypatch, kind):
    def refuse(*_, **__):
        raise kind("It knows no node b.")

    fleet = LiveFleet([2] * 9)
    with monkeypatch.context() as patch:
        patch.setattr(fleet, "order", refuse)
        fleet.scheduler.patient_round()
        fleet.scheduler.patient_round()
    assert (fleet.resting, sum(line.startswith("It knows no node b.") for line in fleet.lines)) == ({}, 1)
    fleet.scheduler.patient_round()
    assert fleet.resting == {"a": [2], "b": [0, 2]}


def test_a_node_without_slurm_serves_and_takes_no_job(monkeypatch):
    fleet = LiveFleet([4] * 9)
    whole = fleet.queue
    monkeypatch.setattr(
        fleet, "queue", lambda: whole().model_copy(update={"nodes": {"b": whole().nodes["b"]}})
    )
    fleet.submit("x", 4, 5)
    fleet.submit("wide", 8, 1)
    fleet.run(2)
    assert ([cards for _, _, cards in fleet.starts], min(fleet.ready_gpus)) == ([{"b": (0, 1, 2, 3)}], 4)
    assert "a takes no job, because it is not in Slurm." in fleet.lines
    assert any(line.startswith("Job 2 wide cannot run") for line in fleet.lines)


def test_a_service_must_be_a_model():
    fleet = LiveFleet(DAY)
    fleet.schedule = replace(fleet.schedule, services=(replace(fleet.schedule.services[0], name="caht"),))
    with pytest.raises(InputError, match=r"service caht: .* serving_models: chat"):
        fleet.restart()


def test_a_budget_cut_lowers_the_shares_that_are_planned_with():
    fleet = LiveFleet(DAY)
    commands.set_budget(fleet.rack.controller, "rack1", 3000)
    fleet.rack.run(3)
    view = view_of(fleet.site, fleet.status(), ["chat"])
    assert {node.power.share_watts for node in view.nodes} == {(295,) * 4}
    assert view.nodes[0].power.speed_at_share < 0.9
    assert min(each.room_watts for each in view.power_limits) == pytest.approx(3000 - 400 / 0.92)


@pytest.mark.parametrize(
    ("comment", "priority"), [("", 1), ("priority=0", 0), ("no-priority=4", 1), ("priority=12345678", 1)]
)
def test_the_priority_in_a_comment(comment, priority):
    job = QueuedJob(id="1", name="", user="", state="waiting", gpus=1, submitted_at=0, comment=comment)
    assert priority_of(job) == priority


def test_a_resting_replica_is_not_woken_onto_a_strangers_process():
    fleet = LiveFleet([2] * 9)
    fleet.run(1)
    fleet.strangers.add(("b", 3))
    fleet.run(1)
    assert fleet.resting == {"a": [2], "b": [0, 2]}


@pytest.mark.parametrize("seed", range(4))
def test_jobs_that_come_between_steps_never_cut_into_the_peak(seed):
    fleet, random = LiveFleet(DAY), Random(seed)
    for tick in range(72):
        fleet.submit(f"j{tick}", 1, random.choice([1, 1, 2, 4]))
        fleet.run(1 / 3)
    assert serves(fleet, DAY)
    assert len(fleet.starts) > 20


def test_short_jobs_that_come_between_steps_do_not_starve_an_overdue_one():
    fleet = LiveFleet([0] * 4)
    fleet.submit("first", 1, 5)
    fleet.run(1)
    fleet.submit("wide", 8, 2, comment="priority=0")
    for tick in range(27):
        fleet.submit(f"j{tick}", 1, 1)
        fleet.run(1 / 3)
    assert "wide" in started(fleet)


@pytest.mark.parametrize("minutes", [3, 50])
def test_replicas_make_way_for_an_overdue_job_and_serve_throughout(minutes):
    fleet = LiveFleet([4] * 6)
    fleet.states |= {("a", 2): "resting", ("b", 2): "resting"}
    fleet.submit("whole", 4, minutes)
    fleet.run(10)
    assert ([at for _, at, _ in fleet.starts], min(fleet.ready_gpus)) == ([pytest.approx(7, abs=1)], 4)


def test_a_setback_delays_a_job_and_leaves_it_its_age():
    fleet = LiveFleet([0] * 9)
    fleet.submit("j", 1, 1, submitted_at=fleet.now - 6000, retry_at=fleet.now + 120)
    (job,) = fleet.scheduler._observe().problem.jobs
    assert (job.release, job.waited_steps) == (2, 100)
