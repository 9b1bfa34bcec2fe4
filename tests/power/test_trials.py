"""Trials, on a rack in memory. Three of its four nodes fit at 450 W, when the fourth is parked."""

import json
from contextlib import closing
from dataclasses import replace
from datetime import time

import pytest
from pydantic import TypeAdapter

from qual.errors import InputError, RackwrightError, UnavailableError
from rackwright.power.controller import commands, trials, views
from rackwright.power.controller.event_log import EventLog
from rackwright.power.controller.fleet import Fleet, Layout
from rackwright.power.controller.read_back import why_unsettled
from rackwright.power.controller.register import open_register
from rackwright.power.controller.trial_policy import Trial
from rackwright.power.display import sentences
from rackwright.power.messages import Emergency
from rackwright.site.model import Group
from rackwright.site.schedule import Period, Schedule
from tests.power.rack import Rack
from tests.site.sites import one_circuit_site

GROUP, OWNER, RIVAL = "rack1", "the-owners-token", "another-token"
SHARE_WATTS, FLOOR_WATTS = 398, 150
BASELINE = Trial("static", frozenset("d"))


def site_with(**settings):
    group = Group(**{"budget_watts": 7800, "restart_stagger_seconds": 5} | settings)
    return one_circuit_site(*"abcd", watts=20_000).model_copy(update={"groups": {GROUP: group}})


@pytest.fixture
def rack():
    return Rack(site_with())


def begin(rack, trial=BASELINE, term_seconds=600, owner=OWNER):
    trials.begin(rack.controller, GROUP, owner, trial, term_seconds, "pat")
    rack.run(2)


def leave_d_parked(rack):
    begin(rack)
    trials.end(rack.controller, GROUP, OWNER, {"d": "it was refused"})
    rack.run()


def status(rack):
    return views.status(rack.controller, {})


def unsettled(rack):
    return {name for name in rack.nodes if why_unsettled(rack.controller, name)}


def working(rack):
    return "".join(name for name, node in rack.nodes.items() if node.workloads == "allowed")


def has_its_earlier_policy(rack):
    shares_watts = {watts for each in rack.nodes.values() for watts in each.store.stored.limits_watts}
    group = status(rack)["groups"][GROUP]
    found = working(rack), shares_watts, group["trial"], group["mode"]
    return found == ("abcd", {SHARE_WATTS}, None, "dynamic")


def said(rack):
    return " ".join(event.text for event in rack.events)


def test_the_others_rise_only_once_a_parked_node_has_confirmed_its_stop(rack):
    trials.begin(rack.controller, GROUP, OWNER, BASELINE, 600)
    rack.run(3, only="abc")
    assert (rack.limits("abc"), unsettled(rack)) == ({SHARE_WATTS}, set("abcd"))
    rack.run(2)
    assert (rack.limits("abc"), working(rack), unsettled(rack)) == ({450}, "abc", set())
    assert rack.nodes["d"].store.stored.stop == "maintenance"
    assert not rack.controller.pending()
    assert not rack.controller.clearance("d").cleared


@pytest.mark.parametrize("fault", ["unstoppable", "silent"])
def test_a_parked_node_that_may_still_work_is_never_counted_as_idle(fault):
    rack = Rack(site_with(budget_watts=6000))
    rack.nodes["d"].unstoppable = fault == "unstoppable"
    rack.cut_off = {"d"} if fault == "silent" else set()
    begin(rack)
    rack.run(10)
    settled = rack.fleet
    rack.run(5)
    assert rack.fleet is settled
    assert min(status(rack)["nodes"]["d"]["counted_watts"]) >= max(rack.limits("d"))
    assert not rack.controller.pending()
    assert unsettled(rack) == {"d"}


def test_a_process_on_a_node_that_was_left_parked_lowers_its_neighbours_until_it_ends():
    rack = Rack(site_with(budget_watts=6000))
    leave_d_parked(rack)
    (raised_watts,) = rack.limits("abc")
    rack.nodes["d"].unstoppable = True
    rack.run()
    assert (max(rack.limits("abc")) < raised_watts, rack.controller.pending()) == (True, [])
    rack.nodes["d"].unstoppable = False
    rack.run(2)
    assert rack.limits("abc") == {raised_watts}


@pytest.mark.parametrize("loss", ["disk", "driver", "share"])
def test_a_parked_node_that_can_no_longer_vouch_for_its_stop_is_not_counted_as_idle(loss):
    rack = Rack(site_with(budget_watts=6000))
    leave_d_parked(rack)
    (raised_watts,) = rack.limits("abc")
    changes = {
        "disk": {"workloads": "unstoppable"},
        "driver": {"workloads": "unstoppable", "cards": None},
        "share": {"workloads": "allowed", "share": None},
    }[loss]
    report = rack.nodes["d"].round().model_copy(update=changes)
    if loss == "disk":  # a share that it cannot store
        commands.set_budget(rack.controller, GROUP, 6000)
    for _ in range(8):
        rack.controller.hear("d", report)
        rack.run(only="abc")
    assert min(status(rack)["nodes"]["d"]["counted_watts"]) >= FLOOR_WATTS
    assert (max(rack.limits("abc")) < raised_watts, rack.controller.pending()) == (True, [])


@pytest.mark.parametrize(("has_confirmed", "state"), [(True, "parked"), (False, "told to stop")])
def test_a_silent_parked_node_is_a_problem_unless_it_has_confirmed_its_stop(rack, has_confirmed, state):
    rack.cut_off = set() if has_confirmed else {"d"}
    begin(rack)
    rack.run(7, only="abc")
    node = status(rack)["nodes"]["d"]
    assert (sentences.node_state(node).text, node["problem"] is None) == (state, has_confirmed)


def test_an_unparked_node_starts_only_once_its_neighbours_have_confirmed_lower_shares(rack):
    begin(rack)
    trials.change(rack.controller, GROUP, OWNER, Trial("static"), 600)
    rack.run(4, only="bcd")
    assert (working(rack), rack.limits("d")) == ("abc", {FLOOR_WATTS})
    rack.run(2)
    assert (working(rack), rack.limits("abcd"), unsettled(rack)) == ("abcd", {SHARE_WATTS}, set())


def test_unparked_nodes_start_in_turn(rack):
    begin(rack, Trial("static", frozenset("cd")))
    trials.end(rack.controller, GROUP, OWNER)
    rack.run(3)
    assert (working(rack), unsettled(rack)) == ("abc", {"d"})
    rack.run(6)
    assert has_its_earlier_policy(rack)


def test_the_trials_mode_decides_whether_the_group_lends():
    rack = Rack(site_with(mode="static"))
    rack.want("a", 600)
    begin(rack, Trial("dynamic"))
    rack.run(20)
    assert rack.limits("a") == {450}
    trials.change(rack.controller, GROUP, OWNER, Trial("static"), 600)
    assert "a" in unsettled(rack)
    rack.run(3)
    assert (rack.limits("abcd"), unsettled(rack)) == ({SHARE_WATTS}, set())


def test_a_parked_node_neither_lends_nor_borrows(rack):
    rack.nodes["d"].wants_full_power = True
    begin(rack, Trial("dynamic", frozenset("d"), budget_watts=6000))
    for name in "abc":
        rack.want(name, 600)
    rack.run(20)
    assert rack.limits("d") == {FLOOR_WATTS}
    assert 0 <= status(rack)["groups"][GROUP]["headroom_watts"] < 15


@pytest.mark.parametrize(
    ("cut", "limit_watts"),
    [
        ({"budget_watts": 6000}, 5880),
        ({"budget_watts": 99_000}, 6860),
        ({"extra_reserve_percent": 8}, 6300),
        ({"budget_watts": 6000, "extra_reserve_percent": 8}, 5400),
    ],
)
def test_a_trial_only_ever_lowers_the_operators_budget(cut, limit_watts):
    rack = Rack(site_with(reserve_percent=2))
    commands.set_budget(rack.controller, GROUP, 7000)
    begin(rack, Trial("static", **cut))
    assert status(rack)["groups"][GROUP]["limit_watts"] == limit_watts
    trials.end(rack.controller, GROUP, OWNER)
    assert status(rack)["groups"][GROUP]["limit_watts"] == 6860


def test_a_trials_budget_raises_no_hour_of_a_schedule():
    periods = [Period(start=time(hour), end=time(hour + 1), budget_watts=1000 * hour) for hour in (5, 9)]
    group = Trial("static", budget_watts=7000).applied_to(
        Group(budget_watts=8000, schedule=Schedule(periods=periods))
    )
    assert [group.limit_watts_at(time(hour)) for hour in (5, 7, 9)] == [5000, 7000, 7000]


def test_a_trial_lasts_while_it_is_renewed_and_no_longer(rack):
    begin(rack, term_seconds=10)
    for _ in range(3):
        rack.run(7)
        trials.renew(rack.controller, GROUP, OWNER)
    assert working(rack) == "abc"
    rack.run(13)
    assert has_its_earlier_policy(rack)
    assert "The trial of rack1 is over, because it was not renewed within 10 s." in said(rack)


def test_a_late_request_revives_nothing_even_before_the_controller_has_stepped(rack):
    begin(rack, term_seconds=10)
    rack.now_seconds += 9
    for late in (
        lambda: trials.renew(rack.controller, GROUP, OWNER),
        lambda: trials.change(rack.controller, GROUP, OWNER, BASELINE, 10),
        lambda: trials.end(rack.controller, GROUP, OWNER, {"d": "refused"}),
    ):
        with pytest.raises(RackwrightError, match="not renewed within 10 s"):
            late()
    assert not trials.end(rack.controller, GROUP, OWNER)


def test_a_second_owner_can_neither_begin_nor_touch_a_trial(rack):
    begin(rack)
    with pytest.raises(RackwrightError, match="pat is running a trial"):
        begin(rack, Trial("dynamic"), owner=RIVAL)
    with pytest.raises(RackwrightError, match="pat is running a trial"):
        trials.release(rack.controller, GROUP)
    with pytest.raises(RackwrightError):
        trials.silence(rack.controller, GROUP, RIVAL, 10)
    assert not trials.end(rack.controller, GROUP, RIVAL)
    assert rack.fleet.layout.controls.trials == {GROUP: BASELINE}
    assert OWNER not in json.dumps(status(rack)) + said(rack)


def test_a_restart_drops_the_trial_and_tells_its_owner(rack):
    begin(rack)
    rack.start_controller()
    rack.run(3)
    assert has_its_earlier_policy(rack)
    with pytest.raises(RackwrightError, match="restarted"):
        trials.renew(rack.controller, GROUP, OWNER)


def test_after_a_lost_register_a_parked_node_is_in_maintenance(rack):
    begin(rack)
    rack.start_controller(Fleet(epoch=200, unaccounted=frozenset("abcd")))
    rack.load(site_with())
    rack.run(3)
    assert (working(rack), status(rack)["groups"][GROUP]["maintenance"]) == ("abc", ["d"])
    commands.set_maintenance(rack.controller, "d", None)
    rack.run(2)
    assert has_its_earlier_policy(rack)


def test_a_trial_that_cannot_be_ended_on_the_disk_ends_once_it_can(rack, monkeypatch):
    def fail(_fleet):
        raise UnavailableError("the disk is full")

    begin(rack, term_seconds=5)
    with monkeypatch.context() as patch:
        patch.setattr(rack.register, "commit", fail)
        with pytest.raises(UnavailableError):
            rack.run(5)
    rack.run(3)
    assert has_its_earlier_policy(rack)


def test_nodes_that_are_kept_parked_outlast_restarts_and_later_trials_until_released(rack):
    leave_d_parked(rack)
    assert "waits for its turn" not in said(rack)
    rack.start_controller()
    rack.run(3)
    assert (working(rack), rack.limits("abc")) == ("abc", {450})
    begin(rack, Trial("static"), term_seconds=10, owner=RIVAL)
    assert working(rack) == "abcd"
    rack.run(12)
    assert (working(rack), status(rack)["nodes"]["d"]["parked"]) == ("abc", "it was refused")
    assert trials.release(rack.controller, GROUP)
    rack.run(3)
    assert has_its_earlier_policy(rack)
    assert not trials.release(rack.controller, GROUP)


def test_the_register_holds_parking_and_reads_a_layout_that_has_none(rack, tmp_path):
    leave_d_parked(rack)
    begin(rack, Trial("dynamic", frozenset("c"), 5, 7000))
    with open_register(tmp_path, rack.fleet):
        pass
    with open_register(tmp_path, Fleet(epoch=0)) as register:
        assert register.fleet == rack.fleet
    kind = TypeAdapter(Layout)
    stored = json.loads(kind.dump_json(rack.fleet.layout))
    del stored["controls"]["trials"], stored["controls"]["parked"]
    controls = replace(rack.fleet.layout.controls, trials={}, parked={})
    assert kind.validate_json(json.dumps(stored)).controls == controls


def test_maintenance_wins_over_parking_and_outlasts_the_trial(rack):
    begin(rack)
    commands.set_maintenance(rack.controller, "d", "fan")
    rack.run(3)
    assert (working(rack), rack.limits("abcd")) == ("abc", {SHARE_WATTS})
    trials.end(rack.controller, GROUP, OWNER)
    rack.run(10)
    assert working(rack) == "abc"


@pytest.mark.parametrize(
    ("act", "reason"),
    [
        (
            lambda c: commands.set_emergency(c, GROUP, Emergency(budget_watts=7000, cause="battery")),
            "in an emergency",
        ),
        (lambda c: commands.load_site(c, site_with(mode="observe")), "in mode observe"),
        (lambda c: commands.set_budget(c, GROUP, 3600), "it leaves 2160 W"),
    ],
)
def test_what_operators_do_ends_a_trial_and_bars_the_next(rack, act, reason):
    trial = replace(BASELINE, extra_reserve_percent=40)
    begin(rack, trial)
    assert act(rack.controller)
    assert not rack.fleet.layout.controls.trials
    with pytest.raises(RackwrightError, match=reason):
        trials.renew(rack.controller, GROUP, OWNER)
    with pytest.raises(RackwrightError, match=reason):
        begin(rack, trial)


def test_an_emergency_stops_no_work_that_parking_has_made_room_for(rack):
    begin(rack)
    trials.end(rack.controller, GROUP, OWNER, {"a": "it was refused"})
    commands.set_emergency(rack.controller, GROUP, Emergency(budget_watts=3200, cause="operator"))
    rack.run(3)
    assert (working(rack), rack.controller.pending()) == ("bcd", [])


@pytest.mark.parametrize(
    ("trial", "phrase"),
    [
        (Trial("static", frozenset("z")), "z: not in group rack1"),
        (Trial("static", budget_watts=3200), "it leaves 3200 W"),
        (Trial("static", extra_reserve_percent=99), "whole budget in reserve"),
    ],
)
def test_a_trial_that_cannot_be_met_changes_nothing(trial, phrase):
    rack = Rack(site_with(reserve_percent=1 if trial.extra_reserve_percent else 0))
    before = rack.fleet
    with pytest.raises(InputError, match=phrase):
        begin(rack, trial)
    assert (rack.fleet, rack.controller.tenures.running) == (before, {})


@pytest.fixture
def drilled(rack):
    rack.want("a", 600)
    begin(rack, Trial("dynamic"))
    rack.run(20)
    assert rack.limits("a") == {450}
    trials.silence(rack.controller, GROUP, OWNER, 60)
    return rack


def test_in_a_drill_the_agents_end_leases_and_then_loans_themselves(drilled):
    drilled.run(7)
    assert status(drilled)["nodes"]["a"]["limits_watts"] == [SHARE_WATTS] * 4
    assert min(drilled.limits("bcd")) < SHARE_WATTS
    drilled.run(45)
    assert drilled.limits("abcd") == {SHARE_WATTS}
    assert status(drilled)["groups"][GROUP]["trial"]["silent_seconds_left"] == 8
    drilled.run(12)
    assert drilled.limits("a") == {450}


def test_a_cut_goes_out_during_a_drill_and_is_confirmed_at_once(drilled):
    drilled.run(2)
    commands.set_budget(drilled.controller, GROUP, 3600)
    drilled.run(2)
    assert not drilled.controller.pending()
    assert "The drill in rack1 is cut short, because a cut is pending." in said(drilled)


def test_a_drill_holds_back_no_order_to_shut_down(drilled):
    # With a full disk, a low battery cannot store the emergency that would end the trial.
    drilled.controller.shutting_down = frozenset("abcd")
    drilled.run()
    assert {node.workloads for node in drilled.nodes.values()} == {"shutting_down"}


def test_status_and_why_tell_of_a_trial_and_of_what_it_left(rack, tmp_path):
    def shown():
        fleet = status(rack)
        lines = [*sentences.group_lines(fleet, GROUP), *sentences.node_notes(fleet)]
        return " ".join(line.text for line in lines)

    begin(rack, replace(BASELINE, budget_watts=7000))
    trials.silence(rack.controller, GROUP, OWNER, 30)
    for phrase in ("mode static, budget 7000 W for the trial", "trial by pat", "another 30 s", "d: parked"):
        assert phrase in shown()
    trials.end(rack.controller, GROUP, OWNER, {"d": "it was refused"})
    assert "`rackwright capacity validate --release` ends that. d: parked: it was refused" in shown()
    node = status(rack)["nodes"]["d"]
    assert (sentences.node_state(node).text, node["problem"], node["maintenance"]) == ("parked", None, None)
    with closing(EventLog(tmp_path)) as log:
        (note,) = views.why(rack.controller, log, "d", None)["notes"]
    assert note.startswith("It is parked")
