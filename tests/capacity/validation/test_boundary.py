"""What is validated, in which order, and what is refused."""

import json
from collections import Counter

import pytest

from qual.errors import InputError, UnavailableError
from rackwright.capacity.study.fitting import floor_limits, shared_constraints
from rackwright.capacity.validation import ladder
from rackwright.capacity.validation.boundary import draw_boundary
from rackwright.power.controller import commands
from rackwright.power.controller.fleet import Layout
from rackwright.power.messages import Emergency
from rackwright.site.model import Circuit
from rackwright.site.schedule import Period, Schedule
from tests.capacity.validation.fleet import CARRIES_THREE_WATTS, Fleet, site_of
from tests.power.planning import reference_rack

WORKING_WATTS, PARKED_WATTS = ((200 + 4 * watts) / 0.92 for watts in (450, 60))


def trial(fleet, **fields):
    body = {"group": "rack1", "owner": "somebody else", "wait_seconds": 0, **fields}
    fleet.ask_json("POST", "/v1/trial", json.dumps(body))


def begin(fleet):
    trial(fleet, action="begin", mode="static", term_seconds=60)


def test_every_third_node_leaves_the_phases_even_however_the_inventory_is_ordered():
    site = reference_rack(9)
    by_wiring = sorted(site.nodes, key=lambda name: site.nodes[name].feeds["A"])
    order = ladder.balanced_order(Layout(site), by_wiring)
    for count in (3, 6, 9):
        phases = Counter(site.nodes[name].feeds["A"] for name in order[:count])
        assert phases == dict.fromkeys(("L1", "L2", "L3"), count // 3)


def test_among_equals_the_higher_priority_works_first():
    site = reference_rack(6, n3={"priority": 5})
    order = ladder.balanced_order(Layout(site), list(site.nodes))
    assert order.index("n3") < order.index("n0")


@pytest.mark.parametrize(("spare_watts", "count"), [(-1, 2), (1, 3)])
def test_the_baseline_counts_parked_nodes_at_their_idle_draw(spare_watts, count):
    site = site_of(3 * WORKING_WATTS + PARKED_WATTS + spare_watts)
    assert ladder.baseline_count(Layout(site), "abcd") == count


def test_the_last_step_takes_what_is_left():
    assert [nodes for _, nodes in ladder.rungs(3, 10, 3)] == [3, 3, 6, 9, 10]


def test_the_budget_is_the_operators_or_else_the_lowest_of_the_day():
    night = Period(start="22:00", end="06:00", budget_watts=5700)
    fleet = Fleet(site_of(9000, schedule=Schedule(periods=(night,))))
    assert (fleet.boundary().budget_watts, fleet.boundary().baseline_count) == (5700, 2)
    commands.set_budget(fleet.rack.controller, "rack1", 7100)
    fleet.sleep(2)
    assert (fleet.boundary().budget_watts, fleet.boundary().baseline_count) == (7100, 3)


def test_others_on_a_circuit_are_named_and_leave_less_room():
    site = site_of(None)
    nodes = {**site.nodes, "a": site.nodes["a"].model_copy(update={"group": None})}
    circuits = {"L1": Circuit(watts=7500, derate=1, other_load_watts=300), "L9": Circuit(watts=100)}
    boundary = Fleet(site.model_copy(update={"nodes": nodes, "circuits": circuits})).boundary()
    assert [(each.name, each.other_nodes, each.other_load_watts) for each in boundary.circuits] == [
        ("L1", ("a",), 300)
    ]
    assert (boundary.names, boundary.baseline_count, boundary.budget_watts) == (["b", "c", "d"], 2, None)


@pytest.mark.parametrize(
    ("upset", "cure"),
    [
        (lambda fleet: (fleet.rack.cut_off.add("b"), fleet.sleep(6)), "b: its agent is silent"),
        (lambda fleet: commands.withdraw(fleet.rack.controller, "b", "Xid"), "b: it is withdrawn.*site.yml"),
        (lambda fleet: commands.set_maintenance(fleet.rack.controller, "c", "fan"), "maintenance c --end"),
        (lambda fleet: commands.set_budget(fleet.rack.controller, "rack1", 5000), "a cut is pending"),
        (
            lambda fleet: commands.set_emergency(
                fleet.rack.controller, "rack1", Emergency(budget_watts=None, cause="operator")
            ),
            "emergency leave",
        ),
        (begin, "ends by itself in 60 s"),
        (
            lambda fleet: (begin(fleet), trial(fleet, action="end", keep_parked=["d"], reason="no")),
            "--release",
        ),
    ],
)
def test_a_fleet_that_is_not_ready_is_refused_with_the_cure(upset, cure):
    fleet = Fleet(site_of(CARRIES_THREE_WATTS))
    upset(fleet)
    with pytest.raises(UnavailableError, match=cure):
        fleet.boundary()


@pytest.mark.parametrize(
    ("running", "local", "model", "cure"),
    [
        (site_of(9000), None, "chat", "nothing to prove"),
        (site_of(3550), None, "chat", "not even one node"),
        (site_of(5700, mode="observe"), None, "chat", "mode observe"),
        (site_of(1500, "a"), None, "chat", "two nodes or more"),
        (site_of(5700), None, "other", "no replica of other"),
        (site_of(5700), site_of(5700, "abc"), "chat", "other nodes or circuits.*site.yml"),
        (site_of(5700), site_of(6000), "chat", "safe shares are.*site.yml"),
    ],
)
def test_a_group_that_cannot_be_validated_is_refused_with_the_cure(running, local, model, cure):
    with pytest.raises(InputError, match=cure):
        draw_boundary(local or running, Fleet(running).status(), "rack1", model)


def test_a_host_that_either_supply_may_feed_counts_as_the_budget_counts_it():
    site = site_of(7500)
    profile = site.nodes["a"].profile
    supplies = {label: each.model_copy(update={"host": True}) for label, each in profile.supplies.items()}
    twice = {"profile": profile.model_copy(update={"supplies": supplies})}
    site = site.model_copy(
        update={"nodes": {name: each.model_copy(update=twice) for name, each in site.nodes.items()}}
    )
    members = draw_boundary(site, Fleet(site).ask_json("GET", "/v1/status"), "rack1", "chat").members
    budget = next(each for each in shared_constraints(site) if each.kind == "group")
    assert len(supplies) == 2
    assert sum(each.at_floors_watts for each in members) == pytest.approx(
        budget.load_watts(floor_limits(site))
    )
