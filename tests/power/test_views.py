"""Status, why and metrics, of a rack in memory."""

import asyncio
import json
from datetime import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from qual.errors import InputError
from rackwright.power.controller import commands, metrics, views
from rackwright.power.display import terminal
from rackwright.power.messages import Emergency
from rackwright.site.model import Circuit, Group
from rackwright.site.schedule import Period, Schedule
from tests.power.rack import Rack
from tests.power.viewing import RackConnection
from tests.site.sites import one_circuit_site

UPS = {"state": "battery", "charge_percent": 80, "runtime_seconds": None, "problem": None}


def rack_of(circuits=None, **group):
    """Four nodes at 398 W a card."""
    site = one_circuit_site(*"abcd")
    return Rack(
        site.model_copy(update={"groups": {"rack1": Group(**group)}, "circuits": circuits or site.circuits})
    )


def lending_rack(**group):
    rack = rack_of(**group)
    rack.want("a", 500)
    rack.run(6)
    return rack


def status(rack, **meters):
    return json.loads(json.dumps(views.status(rack.controller, meters), allow_nan=False))


def text(rack, each_gpu=False, **meters):
    return "\n".join(line.text for line in terminal.status_lines(status(rack, **meters), each_gpu=each_gpu))


def samples(rack, **meters):
    families = text_string_to_metric_families(metrics.render(rack.controller, meters).decode())
    return {
        (each.name.removeprefix("rackwright_"), *sorted(each.labels.values())): each.value
        for family in families
        for each in family.samples
    }


@pytest.fixture
def why(tmp_path):
    def ask(rack, node, gpu):
        connection = RackConnection(rack, tmp_path)
        try:
            return connection.ask_json("GET", f"/v1/why?node={node}&gpu={gpu}")
        finally:
            connection.log.close()

    return ask


def test_under_lending_the_figures_are_those_of_the_cards(why):
    rack = lending_rack()
    fleet = status(rack)

    cards = [card for node in rack.nodes.values() for card in node.cards]
    circuit, first = fleet["circuits"]["L1"], fleet["nodes"]["a"]["gpus"][0]
    for key, reading in (("counted_watts", "limit_watts"), ("model_watts", "draw_watts")):
        wall_watts = (4 * 200 + sum(getattr(card, reading) for card in cards)) / 0.92
        assert circuit[key] == fleet["groups"]["rack1"][key] == pytest.approx(wall_watts, abs=0.1)
    assert circuit["headroom_watts"] == pytest.approx(7800 - circuit["counted_watts"], abs=0.1)
    assert (first["limit_watts"], first["borrowed_watts"], first["throttled_by"]) == (
        450,
        52,
        ["its power limit"],
    )
    assert sum(card["lent_watts"] for node in fleet["nodes"].values() for card in node["gpus"]) >= 200
    assert fleet["warnings"] == []
    assert "borrows 208 W" in text(rack)
    assert "borrows 52 W" in text(rack, each_gpu=True)
    assert samples(rack)["gpu_utilization_ratio", "0", "a"] == 1
    answer = why(rack, "a", 2)
    assert answer["gpus"][0]["reason"].startswith("It is at 450 W, because it pressed")
    assert answer["events"][-1]["text"].startswith("398 W to 450 W")


def test_a_circuit_counts_other_loads_as_its_meter_does_and_tightening_is_no_draw():
    rack = rack_of(
        {"L1": Circuit(parent="mains", watts=12000, other_load_watts=300), "mains": Circuit(watts=20000)}
    )
    before = status(rack)["circuits"]
    commands.tighten(rack.controller, "L1", 500)
    after = status(rack, circuits={"L1": {"measured_watts": 2000.0, "problem": None}})["circuits"]

    assert list(after) == ["mains", "L1"]
    assert [after["L1"][f"{key}_watts"] for key in ("rating", "limit", "measured", "tightened")] == [
        12000,
        9600,
        2000,
        500,
    ]
    for name in after:
        assert before[name]["counted_watts"] == pytest.approx(300 + 4 * 2000 / 0.92, abs=0.1)
        assert after[name]["counted_watts"] == pytest.approx(before[name]["counted_watts"] + 500)
        assert after[name]["model_watts"] == before[name]["model_watts"]


def test_a_silent_node_has_no_readings_and_in_maintenance_no_problem(why):
    rack = lending_rack()
    rack.cut_off.add("b")
    rack.run(6)
    fleet, exported = status(rack), samples(rack)

    known = {key for key, value in fleet["nodes"]["b"]["gpus"][0].items() if value is not None}
    assert known == {"number", "bus_id", "name", "min_watts", "max_watts"}
    circuit = fleet["circuits"]["L1"]
    assert circuit["model_watts"] is None
    assert circuit["model_at_least_watts"] < circuit["model_at_most_watts"]
    assert (
        not {("gpu_draw_watts", "0", "b"), ("gpu_limit_watts", "0", "b"), ("circuit_model_watts", "L1")}
        & exported.keys()
    )
    assert (exported["node_online", "b"], exported["node_report_age_seconds", "b"]) == (0, 6)
    assert "b: Its agent has not reported" in text(rack)
    assert why(rack, "b", 0)["gpus"][0]["reason"].startswith("Its node is silent")

    commands.set_maintenance(rack.controller, "b", "new fan")
    assert "not reported" not in text(rack)
    assert "b: in maintenance: new fan" in text(rack)


def test_a_pending_cut_names_only_who_has_not_confirmed():
    rack = lending_rack()
    rack.cut_off.add("d")
    commands.set_budget(rack.controller, "rack1", 6000)
    rack.run(8)

    (warning,) = status(rack)["warnings"]
    assert warning.startswith("A cut is pending: d has not confirmed")
    assert samples(rack)["group_unconfirmed_nodes", "rack1"] == 1
    rack.cut_off.clear()
    rack.run(2)
    assert (views.pending_cut(rack.controller, "rack1"), status(rack)["warnings"]) == (None, [])


def test_an_emergency_with_no_budget_is_pending_until_every_card_is_at_its_floor():
    rack = lending_rack()
    commands.set_emergency(rack.controller, "rack1", Emergency(budget_watts=None, cause="operator"))
    rack.run(1, only="abc")
    assert views.pending_cut(rack.controller, "rack1")["waiting_for"] == ["d"]
    rack.run(2)
    assert views.pending_cut(rack.controller, "rack1") is None


def test_an_emergency_shows_what_stops_what_to_power_off_and_what_restarts():
    rack = rack_of(budget_watts=9000)
    commands.set_emergency(rack.controller, "rack1", Emergency(budget_watts=1000, cause="battery"))
    rack.run(2)

    group = status(rack)["groups"]["rack1"]
    assert (group["budget_source"], group["stopped"], group["power_off"]) == (
        "emergency",
        [*"abcd"],
        ["d", "c"],
    )
    assert text(rack).splitlines()[-1].startswith("POWER OFF d, c:")
    assert "UPS: on battery, charge 80%, runtime ?." in text(rack, ups={"rack1": UPS})
    exported = samples(rack, ups={"rack1": UPS})
    assert exported["node_power_off_needed", "d"] == exported["ups_state", "battery", "rack1"] == 1
    assert ("ups_runtime_seconds", "rack1") not in exported

    rack.cut_off.add("d")
    rack.run(6)
    commands.forget(rack.controller, "d")
    assert status(rack)["power_off"] == ["c"]
    commands.set_emergency(rack.controller, "rack1", None)
    rack.run(2)
    assert status(rack)["groups"]["rack1"]["restart_queue"] == ["b", "c"]


def test_the_budget_says_where_it_comes_from():
    noon = Schedule(periods=(Period(start=time(11), end=time(13), budget_watts=7000),))
    rack = rack_of(budget_watts=6000, reserve_percent=10, schedule=noon)

    def budget():
        group = status(rack)["groups"]["rack1"]
        return group["budget_watts"], group["limit_watts"], group["budget_source"]

    assert budget() == (7000, 6300, "schedule")
    rack.now_seconds += 7200
    assert budget() == (6000, 5400, "inventory")
    commands.set_budget(rack.controller, "rack1", 5000)
    commands.set_emergency(rack.controller, "rack1", Emergency(budget_watts=5500, cause="operator"))
    assert budget() == (5000, 4500, "operator")


def test_a_card_out_of_hand_is_a_warning_and_explains_its_neighbours(why):
    rack = rack_of(mode="static")
    rack.nodes["a"].cards[1].limit_watts, rack.nodes["a"].cards[1].ignores_limit = 600, True
    rack.run(3)

    (warning,) = status(rack)["warnings"]
    assert warning.startswith("GPU 1 of a is out of hand, and counts at 600 W.")
    assert [samples(rack)["gpu_out_of_hand", number, "a"] for number in "01"] == [0, 1]
    assert why(rack, "a", 1)["gpus"][0]["reason"].startswith("It is at 600 W, because it is out of hand")
    assert "and not 398 W, since it makes room" in why(rack, "b", 0)["gpus"][0]["reason"]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"range_watts": (420, 600)}, "It is at 420 W, because the card goes no lower."),
        ({"range_watts": (100, 300)}, "It is at 300 W, because the card goes no higher."),
        ({"readable": False}, "Its limit cannot be read"),
    ],
)
def test_why_tells_what_the_card_itself_does(why, fault, said):
    rack = rack_of(mode="static")
    vars(rack.nodes["a"].cards[0]).update(fault)
    rack.nodes["a"].start_agent()
    rack.run(2)
    assert why(rack, "a", 0)["gpus"][0]["reason"].startswith(said)


def test_why_tells_of_a_tests_ceiling_and_refuses_a_gpu_that_is_not_there(why):
    rack = rack_of()
    rack.controller.hear("a", rack.nodes["a"].keeper.keep(None, {"0000:00:00.0": 250}).report)
    assert "250 W, because a test on the node asks" in why(rack, "a", 0)["gpus"][0]["reason"]
    with pytest.raises(InputError, match="Its GPUs are numbered 0 to 3"):
        why(rack, "a", 4)


def test_an_observed_group_shows_what_it_would_get(why):
    rack = lending_rack(mode="observe")
    card = status(rack)["nodes"]["a"]["gpus"][0]
    assert (card["limit_watts"], card["would_watts"]) == (398, 450)
    assert "Would be" in text(rack)
    assert "it would have 450 W" in why(rack, "a", 0)["gpus"][0]["reason"]


def test_a_controller_with_no_inventory_or_no_reports_still_answers(why):
    rack = Rack()
    assert "no inventory" in text(rack)
    assert samples(rack) == {("warnings",): 1}
    rack.load(one_circuit_site("a"))
    assert "? W" in text(rack, each_gpu=True)
    assert "? (at most 2174 W)" in text(rack)
    assert "It is to get 450 W" in why(rack, "a", 0)["gpus"][0]["reason"]


def test_metrics_in_small_parts_are_the_same_text(monkeypatch):
    controller = rack_of().controller
    whole = metrics.render(controller, {})
    monkeypatch.setattr(metrics, "_PART_SAMPLES", 3)
    assert metrics.render(controller, {}) == whole


def test_a_status_taken_in_turns_is_the_same_and_starts_over_if_the_site_changes(monkeypatch):
    monkeypatch.setattr("rackwright.power.controller.views.overview._NODES_A_TURN", 3)
    rack = lending_rack()

    async def take(meanwhile):
        asyncio.get_running_loop().call_soon(meanwhile)
        return await views.status_in_turns(rack.controller, {})

    assert asyncio.run(take(lambda: None)) == views.status(rack.controller, {})
    assert list(asyncio.run(take(lambda: rack.load(one_circuit_site(*"abcde"))))["nodes"]) == [*"abcde"]
