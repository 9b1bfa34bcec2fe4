import pytest

from qual.errors import UnavailableError
from rackwright.power.controller import commands
from rackwright.power.messages import Emergency
from rackwright.power.meters.ups import UpsState, at_least, follow
from rackwright.site.devices import Ups
from rackwright.site.model import Group
from tests.power.metered_rack import STALE, MeteredRack
from tests.power.miswired import PHASES, three_phase_site

UPS = Ups(name="ups", host="ups.invalid", stable_seconds=10, shutdown_seconds=20)
NODES = {"node0", "node1", "node2"}
ON_BATTERY = Emergency(budget_watts=3500, cause="battery")


def ups_site(ups=UPS, control=None, **settings):
    group = Group(ups=ups, emergency_budget_watts=3500, restart_stagger_seconds=5, **settings)
    return three_phase_site(3, group=group, unmetered=PHASES).model_copy(update={"control": control})


def after(rack, status, seconds=2):
    rack.ups_status = status
    rack.run(seconds)
    return rack.controls.emergencies.get("rack1")


def by_operator(rack, watts):
    emergency = Emergency(budget_watts=watts, cause="operator") if watts else None
    commands.set_emergency(rack.controller, "rack1", emergency)
    rack.watch.uphold()
    return emergency


@pytest.fixture
def rack():
    return MeteredRack(ups_site())


@pytest.mark.parametrize(
    ("statuses", "source", "is_stable"),
    [
        (["OL CHRG RB SOMETHING"], "mains", True),
        (["OL LB"], "mains", True),
        (["BYPASS"], "mains", True),
        (["OL OVER"], "mains", False),
        (["OL OFF"], "unknown", False),
        (["OB DISCHRG"], "battery", False),
        (["OL OB"], "battery", False),
        (["OB LB"], "low_battery", False),
        (["OB LB", "OB"], "low_battery", False),
        (["OB CAL"], "mains", False),
        (["OB CAL LB"], "battery", False),
        (["OB", "OB CAL"], "battery", False),
        (["OL", "FSD OL"], "low_battery", False),
        (["FSD OB"], "low_battery", False),
        (["FSD OL"], "mains", True),
        (["OL", *["FSD OL"] * 6], "mains", True),
        (["WAIT"], "unknown", False),
        (["OL", None, None], "mains", False),
        (["OB", None], "battery", False),
        (["OB", None, "", None, "WAIT"], "low_battery", False),
        (["OB CAL", None, None], "mains", False),
    ],
)
def test_what_statuses_ten_seconds_apart_mean(statuses, source, is_stable):
    state = UpsState()
    for number, status in enumerate(statuses):
        state = follow(state, status, UPS, 10 * number)
    assert (state.source, state.mains_is_stable(UPS, 10 * len(statuses))) == (source, is_stable)


@pytest.mark.parametrize(("held", "needed", "stricter"), [(None, 3000, None), (None, 2000, 2000), (9, 8, 8)])
def test_the_floors_are_stricter_only_than_a_budget_above_them(held, needed, stricter):
    emergencies = (
        Emergency(budget_watts=held, cause="operator"),
        Emergency(budget_watts=needed, cause="battery"),
    )
    assert at_least(*emergencies, 2600) == Emergency(budget_watts=stricter, cause="operator")


def test_battery_sheds_until_mains_has_been_stable_without_a_break(rack):
    assert after(rack, "OB") == ON_BATTERY
    assert rack.limits(NODES) == {218}
    assert rack.watch.status()["ups"] == {
        "rack1": {"state": "battery", "charge_percent": 80, "runtime_seconds": None, "problem": None}
    }
    for status, seconds in [("OL", 9), ("OB", 1), ("OL", 9), (STALE, 30), ("OL", 10)]:
        assert after(rack, status, seconds) == ON_BATTERY
    assert after(rack, "OL") is None
    assert (rack.limits(NODES), rack.power_offs, rack.warnings) == ({450}, 0, "")
    assert len(rack.said("alert", "on battery")) == 1


def test_an_operator_cannot_lift_what_the_battery_needs(rack):
    after(rack, "OB")
    by_operator(rack, None)
    assert rack.controls.emergencies["rack1"] == ON_BATTERY
    by_operator(rack, 5000)
    assert rack.controls.emergencies["rack1"].budget_watts == 3500
    after(rack, "OL")
    by_operator(rack, None)
    assert after(rack, "OL") is None


@pytest.mark.parametrize("watts", [3000, 5000])
def test_an_operators_emergency_outlasts_the_outage_as_it_was(rack, watts):
    emergency = by_operator(rack, watts)
    assert after(rack, "OB").budget_watts == min(watts, 3500)
    assert after(rack, "OB LB").stops_everything
    assert after(rack, "OL", 15) == emergency


def test_an_operator_who_adopts_the_batterys_budget_keeps_it(rack):
    by_operator(rack, 5000)
    after(rack, "OB")
    emergency = by_operator(rack, 3500)
    assert after(rack, "OL", 15) == emergency


def test_after_a_restart_an_operators_emergency_stays_as_the_outage_left_it(rack):
    by_operator(rack, 5000)
    strict = after(rack, "OB LB")
    rack.start_controller()
    assert after(rack, "OL", 15) == strict
    assert "rackwright power emergency leave rack1" in rack.warnings


@pytest.mark.parametrize("status_after", ["OL CHRG LB", "FSD OL"])
def test_low_battery_shuts_down_once_and_work_returns_staggered(rack, status_after):
    assert after(rack, "OB LB", 1).stops_everything
    assert (rack.controller.shutting_down, rack.power_offs) == (NODES, 0)
    rack.run(3)
    assert ({each.workloads for each in rack.nodes.values()}, rack.power_offs) == ({"shutting_down"}, 1)

    rack.start_controller()
    for node in rack.nodes.values():
        node.start_agent()
    assert after(rack, STALE, 20).stops_everything
    rack.ups_status, working = status_after, []
    for _ in range(30):
        rack.run()
        working.append(sum(each.workloads == "allowed" for each in rack.nodes.values()))
        assert not rack.controller.shutting_down
    assert (rack.power_offs, working[9], working[-1]) == (1, 0, 3)
    assert min(working.count(1), working.count(2)) >= 5


def test_a_ups_that_dies_on_battery_counts_as_low_after_15_seconds(rack):
    after(rack, "OB")
    assert after(rack, STALE, 15) == ON_BATTERY
    assert rack.watch.status()["ups"]["rack1"]["state"] == "unknown"
    assert after(rack, STALE, 3).stops_everything
    assert rack.power_offs == 1


@pytest.mark.parametrize("status_before", ["OB", STALE])
def test_a_stall_of_the_controller_is_not_a_dead_ups(rack, status_before):
    after(rack, "OB")
    for _ in range(4):
        after(rack, status_before, 1)
        rack.now_seconds += 30
        rack.watch.act()
        assert after(rack, "OB") == ON_BATTERY
    assert (rack.controller.shutting_down, rack.power_offs) == (set(), 0)


def test_the_host_waits_for_a_node_that_stays_up_but_not_for_ever(rack, monkeypatch):
    monkeypatch.setattr(type(rack.nodes["node0"]), "workloads", "stopping")
    after(rack, "OB LB", 20)
    assert rack.power_offs == 0
    rack.run()
    assert rack.power_offs == 1
    assert rack.said("policy", "Still running: node0, node1, node2.")


def test_a_new_controller_gives_silent_nodes_time_to_be_heard(rack):
    rack.start_controller()
    rack.cut_off = set(NODES)
    after(rack, "OB LB", 5)
    assert rack.power_offs == 0
    rack.run()
    assert rack.power_offs == 1


def test_mains_that_returns_in_time_keeps_the_host_up(rack):
    rack.cut_off = {"node0"}
    after(rack, "OB LB")
    assert after(rack, "OL", 8).stops_everything
    assert (rack.controller.shutting_down, rack.power_offs) == (set(), 0)


def test_a_control_host_that_is_a_gpu_node_goes_last():
    rack = MeteredRack(ups_site(control="node0"))
    after(rack, "OB LB", 3)
    assert (rack.controller.shutting_down, rack.power_offs) == (NODES - {"node0"}, 1)
    assert rack.nodes["node0"].workloads == "stopped"


def test_a_control_host_on_other_power_stays_up():
    rack = MeteredRack(ups_site(UPS.model_copy(update={"powers_controller": False})))
    after(rack, "OB LB", 25)
    assert (rack.controller.shutting_down, rack.power_offs) == (NODES, 0)


def test_a_register_that_cannot_be_written_does_not_stop_the_shutdown(rack, monkeypatch):
    def full(_):
        raise UnavailableError("The disk is full.")

    monkeypatch.setattr(rack.register, "commit", full)
    assert after(rack, "OB LB", 3) is None
    assert ({each.workloads for each in rack.nodes.values()}, rack.power_offs) == ({"shutting_down"}, 1)
    assert "The disk is full." in rack.warnings


def test_an_observed_group_only_gets_a_record():
    rack = MeteredRack(ups_site(mode="observe"))
    for status in ("OB", "OB LB", "OL"):
        assert after(rack, status, 12) is None
        assert (rack.controller.shutting_down, rack.power_offs) == (set(), 0)
    assert [text.split()[2] for text in rack.said("would", "rack1 would")] == ["enter", "stop", "leave"]


def test_an_emergency_whose_ups_left_the_inventory_waits_for_an_operator(rack):
    after(rack, "OB")
    rack.load(ups_site(ups=None))
    assert after(rack, "OL", 15) == ON_BATTERY
    assert "rackwright power emergency leave rack1" in rack.warnings
