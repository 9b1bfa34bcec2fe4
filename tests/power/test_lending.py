"""Leases, loans, budgets and emergencies from end to end, in memory. Four nodes have 329 W a card."""

from datetime import time

import pytest

from qual.errors import InputError, RackwrightError
from rackwright.power import timing
from rackwright.power.controller import commands
from rackwright.power.controller.fleet import Fleet
from rackwright.power.controller.register import open_register
from rackwright.power.messages import Emergency
from rackwright.site.model import Group
from rackwright.site.schedule import Period, Schedule
from tests.power.rack import Rack
from tests.site.sites import headrooms, one_circuit_site

SHARE_WATTS = 329
SPAN_SECONDS, LOAN_SECONDS = int(timing.LEASE_SPAN_SECONDS) + 1, int(timing.LOAN_SECONDS) + 1


def site_with(**group):
    """In order of importance: b, a, c, d."""
    site = one_circuit_site(*"abcd", watts=20_000)
    nodes = site.nodes | {"b": site.nodes["b"].model_copy(update={"priority": 2})}
    return site.model_copy(update={"groups": {"rack1": Group(budget_watts=6600, **group)}, "nodes": nodes})


def total_watts(rack):
    return (sum(sum(node.limits) for node in rack.nodes.values()) + 800) / 0.92


def stopped(rack):
    return "".join(name for name, node in rack.nodes.items() if node.workloads != "allowed")


def emergency(rack, watts):
    commands.set_emergency(rack.controller, "rack1", Emergency(budget_watts=watts, cause="operator"))
    rack.run()


@pytest.fixture
def rack():
    """a, b and c are busy, and d lends them all that it can."""
    rack = Rack(site_with())
    rack.run(20)
    assert rack.limits("abcd") == {SHARE_WATTS}
    for name in "abc":
        rack.want(name, 600)
    rack.run(5)
    assert max(rack.limits("d")) < SHARE_WATTS < min(rack.limits("b"))
    return rack


def test_a_lender_has_its_share_back_in_the_second_that_it_presses(rack):
    rack.want("d", 600)
    rack.run()
    assert min(rack.limits("abcd")) == SHARE_WATTS


def test_a_lender_waits_out_the_lease_of_a_borrower_that_is_cut_off(rack):
    rack.cut_off = {"b"}
    rack.want("d", 600)
    rack.run(SPAN_SECONDS - 4)
    assert rack.limits("b") == {SHARE_WATTS}
    assert max(rack.limits("d")) < SHARE_WATTS
    assert "waits for others" in rack.controller.reason("d", 0)
    rack.run(5 + int(timing.QUIET_SECONDS))
    assert rack.limits("d") == {SHARE_WATTS}


def test_with_no_controller_leases_end_first_and_then_the_loan(rack):
    rack.cut_off = set("abcd")
    rack.run(int(timing.LEASE_SECONDS))
    assert rack.limits("abc") == {SHARE_WATTS} != rack.limits("d")
    rack.run(LOAN_SECONDS)
    assert rack.limits("abcd") == {SHARE_WATTS}


@pytest.mark.parametrize("blank", [None, Fleet(200, unaccounted=frozenset("abcd"))], ids=["kept", "lost"])
def test_a_new_controller_lends_again_once_every_node_has_answered(rack, blank):
    before = rack.limits("b")
    rack.start_controller(blank)
    rack.load(site_with())
    rack.run(2, only="acd")
    assert max(rack.limits("ac")) == SHARE_WATTS
    rack.run(2)
    for name in "abcd":
        commands.enroll(rack.controller, name, "pass")
    rack.run(3)
    assert rack.limits("b") == before


def test_a_lender_that_cannot_be_lowered_any_more_is_counted_as_it_is(rack):
    card = rack.nodes["d"].cards[0]
    card.limit_watts, card.ignores_limit = 600, True
    rack.run(2)
    assert total_watts(rack) <= 6600


def test_a_budget_cut_is_pending_until_the_last_node_confirms(rack):
    commands.set_budget(rack.controller, "rack1", 5000)
    rack.run(2, only="abd")
    assert [str(each) for each in rack.controller.pending()] == ["group rack1"]
    rack.run()
    assert not rack.controller.pending()
    assert total_watts(rack) <= 5000


def test_a_budget_below_the_floors_is_refused_with_the_least_that_fits(rack):
    with pytest.raises(InputError, match="a budget of 3479 W"):
        commands.set_budget(rack.controller, "rack1", 3478)
    assert commands.set_budget(rack.controller, "rack1", 3479)


def test_a_static_group_holds_its_shares():
    rack = Rack(site_with(mode="static"))
    rack.want("a", 600)
    rack.run(20)
    assert rack.limits("abcd") == {SHARE_WATTS}


def test_an_observed_group_is_left_alone_and_what_would_happen_is_recorded():
    rack = Rack(site_with(mode="observe"))
    rack.want("a", 600)
    rack.run(20)
    with pytest.raises(RackwrightError, match="mode observe"):
        emergency(rack, 1000)
    assert rack.limits("abcd") == {SHARE_WATTS}
    assert rack.controller.would_watts("a") == [450] * 4
    assert any(each.kind == "would" and each.node == "a" and "to 450 W" in each.text for each in rack.events)


@pytest.mark.parametrize("mode", ["static", "dynamic"])
@pytest.mark.parametrize("cut_off", ["", "abcd"], ids=["with the controller", "without"])
def test_the_watts_of_a_better_hour_end_with_it(mode, cut_off):
    schedule = Schedule(periods=[Period(start=time(12), end=time(12, 1), budget_watts=7800)])
    rack = Rack(site_with(mode=mode, schedule=schedule))
    for name in "abcd":
        rack.want(name, 600)
    rack.run(20)
    assert min(rack.limits("abcd")) == 398
    rack.cut_off = set(cut_off)
    rack.run(37)
    assert min(rack.limits("abcd")) == SHARE_WATTS
    assert total_watts(rack) <= 6600


@pytest.mark.parametrize(
    ("watts", "stops", "power_off"),
    [
        (None, "", ""),
        (3479, "", ""),
        (3400, "d", ""),
        (2600, "acd", ""),
        (1000, "abcd", "dc"),
        (400, "abcd", "dcab"),
    ],
)
def test_an_emergency_stops_the_least_important_work_and_then_names_nodes(rack, watts, stops, power_off):
    emergency(rack, watts)
    assert (stopped(rack), "".join(rack.fleet.layout.shed.power_off)) == (stops, power_off)
    assert bool(rack.controller.pending()) == bool(power_off)
    draws_watts = {
        name: [60] * 4 if name in stops else rack.nodes[name].limits
        for name in "abcd"
        if name not in power_off
    }
    site = site_with().model_copy(update={"groups": {"rack1": Group(budget_watts=watts or 3479)}})
    assert all(left_watts > -0.01 for left_watts, _ in headrooms(site, draws_watts).values())


@pytest.mark.parametrize("fault", ["unstoppable", "silent"])
def test_the_next_node_stops_in_place_of_one_that_cannot(rack, fault):
    rack.nodes["d"].unstoppable = fault == "unstoppable"
    rack.cut_off = {"d"} if fault == "silent" else set()
    emergency(rack, 3400)
    rack.run(7)
    assert rack.nodes["c"].workloads == "stopped"


@pytest.mark.parametrize("blank", [None, Fleet(200, unaccounted=frozenset("abcd"))], ids=["kept", "lost"])
def test_an_emergency_and_maintenance_survive_restarts(rack, blank):
    commands.set_maintenance(rack.controller, "b", "fans")
    emergency(rack, 3400)
    before = {name: node.limits for name, node in rack.nodes.items()}
    rack.start_controller(blank)
    rack.load(site_with())
    for node in rack.nodes.values():
        node.start_agent()
    rack.run(LOAN_SECONDS)
    assert (stopped(rack), {name: node.limits for name, node in rack.nodes.items()}) == ("bd", before)


@pytest.mark.parametrize("register", ["kept", "lost"])
@pytest.mark.parametrize("silent", "ad")
def test_in_an_emergency_the_others_make_up_for_a_silent_node(register, silent):
    rack = Rack(site_with())
    rack.cut_off = {silent}
    if register == "lost":
        rack.start_controller(Fleet(200, unaccounted=frozenset("abcd")))
        rack.load(site_with())
    emergency(rack, 4200)
    rack.run(8)
    assert rack.limits(silent) == {SHARE_WATTS}
    draws_watts = [240 if node.workloads == "stopped" else sum(node.limits) for node in rack.nodes.values()]
    assert (sum(draws_watts) + 800) / 0.92 <= 4200
    assert not rack.controller.pending()


def test_a_dead_node_does_not_hold_the_rack_at_its_emergency_level():
    rack = Rack(site_with())
    rack.cut_off = {"a"}
    commands.set_budget(rack.controller, "rack1", 6000)
    rack.run(10)
    assert rack.limits("bcd") == {295}
    emergency(rack, 2000)
    commands.set_emergency(rack.controller, "rack1", None)
    rack.run(60)
    assert (stopped(rack), rack.limits("bcd")) == ("", {int((6000 * 0.92 - 800 - 4 * SHARE_WATTS) / 12)})
    rack.cut_off = set()
    rack.run(3)
    assert rack.limits("abcd") == {295}


def test_a_node_that_cannot_start_does_not_block_the_queue():
    site = site_with()
    site.nodes["b"] = site.nodes["b"].model_copy(update={"budget_watts": 1000})
    rack = Rack(site)
    emergency(rack, 1000)
    rack.nodes["b"].cards[0].readable = False
    commands.set_emergency(rack.controller, "rack1", None)
    rack.run(60)
    assert stopped(rack) == "b"


def test_a_lease_that_the_driver_will_not_end_is_made_up_for_across_a_restart(rack):
    rack.nodes["b"].has_driver = False
    rack.run(2)
    rack.start_controller()
    rack.cut_off = set("abcd")
    rack.run(2 * LOAN_SECONDS)
    assert min(rack.limits("b")) > SHARE_WATTS
    assert total_watts(rack) <= 6600


def test_nodes_can_be_shut_down_without_a_step(rack):
    rack.controller.shutting_down = frozenset("ab")
    for name, order in rack.controller.last_words().items():
        rack.nodes[name].round(order)
    assert [name for name, node in rack.nodes.items() if node.workloads == "shutting_down"] == ["a", "b"]


def test_a_node_cannot_declare_an_emergency(rack):
    store = rack.nodes["a"].store
    claim = {
        "version": 99,
        "emergency": Emergency(budget_watts=1, cause="operator"),
        "operator_budget_watts": 4000,
    }
    store.stored = store.stored.model_copy(update=claim)
    rack.run(3)
    assert rack.fleet.layout.controls.emergencies == rack.fleet.layout.controls.budgets_watts == {}


def test_work_starts_again_one_node_at_a_time_and_the_most_important_first(rack):
    emergency(rack, 1000)
    commands.set_emergency(rack.controller, "rack1", None)
    started_at = {}
    for second in range(60):
        rack.run()
        for name in sorted(set("abcd") - set(stopped(rack))):
            started_at.setdefault(name, second)
    assert started_at == {"b": 0, "a": 15, "c": 30, "d": 45}


def test_a_node_in_maintenance_stops_its_work_and_lends(rack):
    commands.set_maintenance(rack.controller, "b", "fans")
    rack.run(20)
    assert stopped(rack) == "b"
    assert max(rack.limits("b")) < SHARE_WATTS
    commands.set_maintenance(rack.controller, "b", None)
    rack.run(2)
    assert stopped(rack) == ""


def test_the_register_keeps_every_control(rack, tmp_path):
    commands.set_budget(rack.controller, "rack1", 6000)
    commands.tighten(rack.controller, "L1", 500)
    commands.set_maintenance(rack.controller, "a", "fans")
    emergency(rack, 3400)
    with open_register(tmp_path, Fleet(100)) as register:
        register.commit(rack.fleet)
    with open_register(tmp_path, Fleet(1)) as register:
        assert register.fleet == rack.fleet
        assert register.fleet.highest_lease_watts == 450
