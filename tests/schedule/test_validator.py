"""Each rule, broken once."""

import ast
from dataclasses import replace
from pathlib import Path

import pytest

from qual.errors import RackwrightError
from rackwright.schedule import policies, validator
from rackwright.schedule.measures import measure
from rackwright.schedule.plan import Placement, Plan
from rackwright.schedule.problem import Held, Needs, Running, Service
from tests.schedule.making import gpus, job, powered, problem

CHAT = Service("chat", 10, 1, (1, 1, 2, 2), max_change=1, warm_up_steps=1)
ONE, TWO, THREE = (tuple((gpu,) for gpu in gpus("a", *range(count))) for count in (1, 2, 3))
PROBLEM = problem(
    job("j", 2, 2, 3, release=1, deadline=4),
    steps=4,
    sizes=(4, 2),
    services=(CHAT,),
    running=(Running("r", gpus("a", 3), 2),),
)
AT = Placement(1, 3, gpus("b", 0, 1))
PLAN = Plan("greedy", {"j": AT}, {"chat": (ONE, TWO, TWO, TWO)})


def faults(at=None, steps=None, service=None, **of_job):
    changed = replace(
        PROBLEM, jobs=(replace(PROBLEM.jobs[0], **of_job),), services=(replace(CHAT, **service or {}),)
    )
    plan = replace(
        PLAN, jobs={"j": replace(AT, **at or {})}, services={"chat": steps or PLAN.services["chat"]}
    )
    return "\n".join(validator.faults(changed, plan))


def test_a_sound_plan_passes_and_its_warm_up_does_not_count():
    assert faults() == ""
    found = measure(PROBLEM, PLAN)
    assert (found.job_value, found.output, found.utilization) == (12, 72, (4 + 2 + 6) / 24)
    assert measure(PROBLEM, replace(PLAN, services={"chat": (ONE, ONE, TWO, TWO)})).shortfall == {
        "chat": (0, 0, 1, 0)
    }


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"at": {"start": 0, "end": 2}}, "before its release"),
        ({"deadline": 2}, "after its deadline"),
        ({"at": {"end": 2}}, "gets 1 steps, and needs 2"),
        ({"at": {"gpus": gpus("b", 0)}}, "does not have 2 GPUs"),
        ({"at": {"gpus": gpus("b", 0, 0)}}, "which is taken"),
        ({"at": {"gpus": gpus("a", 2) + gpus("b", 0)}}, "does not have 2 GPUs"),
        ({"at": {"gpus": gpus("b", 0, 2)}}, "b:2, which may not be used"),
        ({"at": {"gpus": gpus("a", 2, 3)}}, "a:3, which is taken in step 1"),
        ({"at": {"gpus": gpus("a", 1, 2)}}, "a:1, which is taken"),
        ({"needs": Needs(memory_gib=1)}, "does not meet its needs"),
        ({"needs": Needs(gpu_types=frozenset({"h100"}))}, "does not meet its needs"),
        ({"node_count": 2}, "over 2 of the nodes"),
        ({"gpus": 5}, "needs 5 GPUs, and has 2"),
        ({"gpus": 5, "at": {"gpus": gpus("a", 2) + AT.gpus}}, "only a part of one"),
        ({"steps": (ONE, THREE, THREE, THREE)}, "changes by 2 GPUs in step 1"),
        ({"service": {"gpus_per_replica": 2}}, "not on 2 GPUs of one node"),
        ({"service": {"slots": ONE}}, "where none is declared"),
        ({"service": {"held": tuple(map(Held, THREE))}}, "changes by 2 GPUs in step 0"),
    ],
)
def test_a_broken_rule_is_named(change, fault):
    assert fault in faults(**change)


def test_a_job_past_the_horizon_may_not_hold_what_a_service_then_needs_again():
    plan = replace(PLAN, jobs={"j": Placement(3, 5, gpus("a", 0, 1))}, services={"chat": (ONE, ONE, (), ())})
    (fault,) = validator.faults(replace(PROBLEM, jobs=(job("j", 2, 2),)), plan)
    assert "chat then needs again" in fault


def test_a_job_must_be_placed_or_have_a_reason():
    assert "job j " in validator.faults(PROBLEM, replace(PLAN, jobs={}))[0]


def test_full_power_needs_idle_cards_that_lend():
    def at_full_power(count):
        plan = Plan("greedy", {"j": Placement(0, 2, gpus("a", *range(count)), is_at_full_power=True)}, {})
        return validator.faults(powered(problem(job("j", count, 2))), plan)

    assert (at_full_power(2), at_full_power(3)) == ([], ["circuit L1 is 300 W over its limit in step 0"])


def test_it_imports_no_planner():
    imports = [
        each
        for each in ast.parse(Path(validator.__file__).read_text()).body
        if isinstance(each, ast.ImportFrom)
    ]
    ours = {each.module for each in imports if each.module.startswith("rackwright")}
    assert ours == {"rackwright.schedule.plan", "rackwright.schedule.problem", "rackwright.site.constraints"}


def test_a_plan_that_fails_is_not_used(monkeypatch):
    monkeypatch.setattr(policies, "make_plan", lambda *_: replace(PLAN, jobs={"j": replace(AT, end=2)}))
    with pytest.raises(RackwrightError, match="fails its check"):
        policies.checked_plan(PROBLEM, "greedy")
