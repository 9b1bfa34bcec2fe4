"""The five steps in virtual time, against the real controller and agents."""

import pytest

from qual.errors import InputError, UnavailableError
from rackwright.capacity.validation.evidence import Evidence
from rackwright.capacity.validation.page import evidence_page
from rackwright.capacity.validation.ports import StoppedError
from rackwright.power.controller import commands, trials
from rackwright.power.controller.trial_policy import Trial
from rackwright.power.messages import Emergency
from rackwright.site.devices import Meter
from rackwright.site.model import Circuit
from tests.capacity.validation.fleet import (
    CARRIES_FOUR_WATTS,
    CARRIES_THREE_WATTS,
    METHOD,
    TERM_SECONDS,
    Fleet,
    site_of,
    three,
    three_after,
)

ADDED = "Step, 3 nodes: mode"


def verdicts(attempts):
    return [(each.nodes, each.verdict) for each in attempts]


def short_of(attempt):
    return {each.name: each.verdict for each in attempt.checks if each.verdict != "pass"}


def raising(error):
    def happen():
        raise error

    return happen


def assert_restored(fleet, evidence, outcome):
    assert (evidence.outcome, evidence.approved_nodes, evidence.aftermath.confirmed) == (outcome, None, True)
    assert (fleet.working(), fleet.status()["groups"]["rack1"]["trial"]) == ("".join(fleet.site.nodes), None)
    assert "Nothing is approved" in evidence_page(evidence)


def test_sound_steps_are_approved_and_the_inventorys_policy_returns():
    fleet = Fleet(site_of(CARRIES_FOUR_WATTS, mode="static", reserve_percent=1))
    before, policies = fleet.status()["groups"], set()

    def note_the_policy():
        group = fleet.rack.fleet.layout.whole_site.groups["rack1"]
        if fleet.traffic and not fleet.traffic.resting:
            policies.add((fleet.working(), group.mode, group.reserve_percent))

    fleet.after_each_second = note_the_policy
    evidence = fleet.validate()
    assert (evidence.outcome, evidence.approved_nodes, evidence.aftermath.confirmed) == ("approved", 4, True)
    assert policies == {
        ("ab", "static", 1),
        ("ab", "dynamic", 6),
        ("abc", "dynamic", 1),
        ("abcd", "dynamic", 1),
    }
    assert verdicts(evidence.drills) == [(4, "pass")]
    assert evidence.drills[0].figures.silence.leases == 8
    assert [list(hands.values()) for hands, _ in fleet.loads[:4]] == [[0, 1], [0, 1], [0, 1, 0], [0, 1, 0, 1]]
    assert len({load for _, load in fleet.loads[:4]}) == 1
    assert all(load.timeout_seconds > load.warm_up_seconds + load.seconds + 600 for _, load in fleet.loads)
    after = fleet.status()["groups"]["rack1"]
    assert all(after[key] == before["rack1"][key] for key in ("mode", "limit_watts", "trial", "parked"))
    assert "The approval is for mode dynamic" in evidence_page(evidence)


def test_an_unsound_step_is_refused_and_its_node_stays_parked_through_a_restart():
    fleet = Fleet(site_of(CARRIES_THREE_WATTS))
    evidence = fleet.validate()
    assert verdicts(evidence.steps) == [(2, "pass"), (2, "pass"), (3, "pass"), (4, "fail")]
    assert {"output for each node", "P99 time to first token"} <= short_of(evidence.steps[-1]).keys()
    assert verdicts(evidence.drills) == [(3, "pass")]
    assert (evidence.outcome, evidence.approved_nodes, evidence.aftermath.parked) == ("refused", 3, ("d",))
    fleet.rack.start_controller()
    fleet.sleep(TERM_SECONDS + 1)
    assert fleet.working() == "abc"
    assert "STILL PARKED, and serving nothing: d" in evidence_page(evidence)


def test_a_failed_drill_falls_back_and_drills_the_step_below():
    fleet = Fleet(site_of(CARRIES_FOUR_WATTS))
    fleet.when("Cutting the budget", lambda: fleet.failing.add("d"))
    evidence = fleet.validate()
    assert verdicts(evidence.drills) == [(4, "fail"), (3, "pass")]
    assert short_of(evidence.drills[0]) == {"failed requests": "fail"}
    assert (evidence.approved_nodes, fleet.working()) == (3, "abc")
    assert "&lt;b&gt;dead" in evidence_page(evidence)


def test_a_cautious_policy_that_hurts_leaves_the_baseline():
    fleet = Fleet(site_of(CARRIES_THREE_WATTS, gpus=(0, 1, 2, 3)))
    evidence = fleet.validate(method=METHOD.model_copy(update={"extra_reserve_percent": 20}))
    assert verdicts(evidence.steps) == [(2, "pass"), (2, "fail")]
    assert (evidence.approved_nodes, evidence.drills, fleet.working()) == (2, [], "ab")


def test_a_baseline_that_misses_an_objective_parks_nothing():
    fleet = three()
    evidence = fleet.validate(max_ttft_ms=150, max_tpot_ms=6)
    assert short_of(evidence.steps[0]) == {"P99 time to first token, objective": "fail"}
    assert_restored(fleet, evidence, "refused")


def test_an_added_node_that_serves_nothing_is_refused():
    fleet = three()
    fleet.stand_ins["c"] = "a"
    evidence = fleet.validate(three_after(2))
    assert (short_of(evidence.steps[-1]), evidence.approved_nodes) == ({"spread": "fail"}, 2)


def test_a_meter_outranks_the_cards_readings():
    site = site_of(5400, "abc")
    circuit = Circuit(
        watts=8000, derate=1, meter=Meter(name="pdu", host="pdu.invalid", variable="input.realpower")
    )
    fleet = Fleet(site.model_copy(update={"circuits": {"L1": circuit}}))
    fleet.meters["circuits"] = {"L1": (meter := {"measured_watts": 4000})}
    fleet.when(ADDED, lambda: meter.update(measured_watts=8001))
    evidence = fleet.validate()
    assert (short_of(evidence.steps[-1]), evidence.approved_nodes) == ({"peak draw": "fail"}, 2)


@pytest.mark.parametrize(
    ("options", "thresholds", "check"),
    [({"wanted_watts": 100}, {}, "draw of the load"), ({}, {"min_requests": 1000}, "requests measured")],
)
def test_a_load_too_light_to_tell_is_no_pass(options, thresholds, check):
    fleet = three(**options)
    evidence = fleet.validate(**thresholds)
    assert [short_of(each) for each in evidence.steps] == [{check: "incomplete"}]
    assert_restored(fleet, evidence, "incomplete")


def test_a_gap_in_the_telemetry_is_no_pass():
    fleet = three()
    fleet.when("16 users", lambda: setattr(fleet, "away", True), 4.5)
    fleet.when("16 users", lambda: setattr(fleet, "away", False), 6.5)
    evidence = fleet.validate(three_after(1, max_gap_seconds=2))
    assert short_of(evidence.steps[-1]) == {"telemetry": "incomplete"}
    assert_restored(fleet, evidence, "incomplete")


def test_a_model_that_never_loads_is_no_pass():
    fleet = three()
    fleet.when("Waiting for the model on c", lambda: fleet.loaded_at.update(c=1e9))
    evidence = fleet.validate(three_after(1))
    assert "c/0: not ready after 30 s" in evidence.steps[-1].void
    assert_restored(fleet, evidence, "incomplete")


@pytest.mark.parametrize(
    ("meddle", "said"),
    [
        (lambda rack: commands.set_budget(rack.controller, "rack1", 5300), "changed its budget"),
        (lambda rack: commands.set_maintenance(rack.controller, "b", "fan"), "b went into maintenance"),
        (lambda rack: commands.tighten(rack.controller, "L1", 500), "meter of L1"),
        (lambda rack: rack.start_controller(), "the trial is over"),
        (
            lambda rack: commands.set_emergency(
                rack.controller, "rack1", Emergency(budget_watts=None, cause="operator")
            ),
            "emergency",
        ),
    ],
)
def test_a_change_of_policy_voids_the_step_and_is_left_standing(meddle, said):
    fleet, left = three(), []
    fleet.when("16 users", lambda: (meddle(fleet.rack), left.append(fleet.rack.fleet.layout.controls)), 2)
    evidence = fleet.validate()
    assert (evidence.outcome, verdicts(evidence.steps)) == ("incomplete", [(2, "incomplete")])
    assert said in evidence.steps[0].void
    controls = fleet.rack.fleet.layout.controls
    assert not controls.trials
    assert all(getattr(controls, key) == getattr(left[0], key) for key in ("budgets_watts", "emergencies"))
    assert "void" in evidence_page(evidence)


def test_an_interrupted_run_restores_and_resumes_with_the_step_that_it_was_in():
    fleet, stored = three(), []
    fleet.when("24 users", raising(StoppedError("SIGTERM")))
    evidence = fleet.validate(store=lambda evidence: stored.append(evidence.model_dump_json()))
    assert_restored(fleet, evidence, "interrupted")
    assert fleet.traffic.resting == {"a", "b", "c"}
    assert [len(Evidence.model_validate_json(each).steps) for each in stored] == [0, 1, 2, 2]

    fleet.loads.clear()
    resumed = fleet.validate(Evidence.model_validate_json(stored[-1]))
    assert (resumed.outcome, resumed.problem, resumed.steps[:2]) == ("approved", None, evidence.steps)
    assert [len(hands) for hands, _ in fleet.loads] == [3, 3]


def test_a_defect_or_a_full_disk_restores_too():
    fleet = three()
    fleet.when("16 users", raising(ZeroDivisionError()))
    with pytest.raises(ZeroDivisionError):
        fleet.validate()
    assert_restored(fleet, fleet.evidence, "incomplete")

    def store(evidence):
        if evidence.steps:
            raise InputError("No space left on device")

    with pytest.raises(InputError):
        fleet.validate(store=store)
    assert_restored(fleet, fleet.evidence, "incomplete")


def test_a_restore_that_reaches_nobody_says_so_and_the_term_does_it():
    fleet = three()
    fleet.when("16 users", lambda: setattr(fleet, "away", True))
    fleet.when("16 users", raising(StoppedError("Ctrl-C")), 1)
    evidence = fleet.validate()
    assert (evidence.aftermath.confirmed, fleet.working()) == (False, "ab")
    assert "NOT CONFIRMED" in evidence_page(evidence)
    fleet.sleep(TERM_SECONDS + 3)
    assert fleet.working() == "abc"


def test_a_node_that_does_not_confirm_the_cut_fails_the_drill():
    fleet = three()
    fleet.when("24 users", lambda: fleet.rack.cut_off.add("c"), 4.5)
    evidence = fleet.validate(three_after(3, max_recovery_seconds=3))
    (drill,) = evidence.drills
    assert short_of(drill)[f"cut to {drill.figures.cut.budget_watts:,.0f} W confirmed"] == "fail"
    assert (evidence.approved_nodes, evidence.aftermath.confirmed) == (2, False)


def test_cards_that_read_back_the_cut_and_draw_on_fail_the_drill(monkeypatch):
    fleet = three()

    def disobey():
        for node in fleet.rack.nodes.values():
            for card in node.cards[:2]:
                monkeypatch.setattr(card, "instant_draw_watts", lambda: 450)

    fleet.when("24 users", disobey)
    assert short_of(fleet.validate(three_after(3)).drills[0])["cut seen in the draw"] == "fail"


def test_a_lease_that_outlasts_the_silence_fails_the_drill():
    fleet = three()
    fleet.when("is silent", lambda: setattr(fleet.rack.nodes["b"].cards[1], "ignores_limit", True))
    (drill,) = fleet.validate(three_after(3, max_recovery_seconds=3)).drills
    assert (drill.verdict, drill.figures.silence.outlasting) == ("fail", ("b:1",))


def test_under_an_even_load_one_node_rests_so_that_there_is_a_lease():
    fleet = three(gpus=(0, 1, 2, 3))
    evidence = fleet.validate(three_after(3))
    silence = evidence.drills[0].figures.silence
    assert (evidence.outcome, silence.provoked_by, silence.leases) == ("approved", "resting c", 8)


def test_a_drill_with_nothing_to_bite_on_is_no_pass():
    fleet = three(wanted_watts=150)
    evidence = fleet.validate(three_after(3))
    assert short_of(evidence.drills[0]) == {"cut": "incomplete", "silence": "incomplete"}
    assert_restored(fleet, evidence, "incomplete")


def test_leases_whose_end_nobody_saw_are_no_pass():
    fleet = three()
    fleet.when("is silent", lambda: setattr(fleet, "away", True))
    fleet.when("is silent", lambda: setattr(fleet, "away", False), 9)
    (drill,) = fleet.validate(three_after(3, max_expiry_seconds=8.9, max_gap_seconds=20)).drills
    assert short_of(drill) == {"leases end in silence": "incomplete"}


def test_a_node_whose_work_goes_elsewhere_in_the_drill_is_no_pass():
    fleet = three()
    fleet.when("Cutting the budget", lambda: fleet.stand_ins.update(c="a"))
    assert short_of(fleet.validate(three_after(3)).drills[0]) == {"failed requests": "incomplete"}


def test_a_restore_waits_for_nodes_that_start_in_turn():
    site = site_of(CARRIES_FOUR_WATTS, "abcde")
    group = site.groups["rack1"].model_copy(update={"restart_stagger_seconds": 25})
    fleet = Fleet(site.model_copy(update={"groups": {"rack1": group}}))
    fleet.when("users are at work", raising(StoppedError("Ctrl-C")))
    evidence = fleet.validate()
    assert len(evidence.boundary.members) - evidence.boundary.baseline_count >= 3
    assert_restored(fleet, evidence, "interrupted")


def test_under_another_trial_the_earlier_policy_is_not_said_to_be_back():
    fleet = three()

    def store(evidence):
        trials.begin(fleet.rack.controller, "rack1", "another owner", Trial("static", frozenset("c")), 600)

    evidence = fleet.validate(store=store)
    assert (evidence.outcome, evidence.aftermath.confirmed) == ("incomplete", False)
    assert "Another trial" in evidence.aftermath.problem


def test_an_end_whose_answer_is_lost_still_concludes(monkeypatch):
    fleet = three()
    fleet.stand_ins["c"], ask = "a", fleet.ask_json

    def lose_the_end(method, path, body=None):
        answer = ask(method, path, body)
        if b"keep_parked" in (body or b""):
            raise UnavailableError("control.invalid:1: the controller does not answer.")
        return answer

    monkeypatch.setattr(fleet, "ask_json", lose_the_end)
    evidence = fleet.validate(three_after(2))
    assert (evidence.outcome, evidence.approved_nodes, evidence.aftermath.parked) == ("refused", 2, ("c",))
