"""The controller's decisions, against real agents on fake cards."""

import pynvml
import pytest

from qual.errors import InputError
from qual.hardware.nvml import Nvml, NvmlError
from qual.profile import Supply
from rackwright.power.controller import commands, decisions, views
from rackwright.power.controller.clearance import judge_clearance
from rackwright.power.controller.fleet import Fleet, Membership
from rackwright.power.controller.register import open_register
from rackwright.site.model import Circuit
from tests.power.fakes import FakeNode
from tests.power.rack import Rack
from tests.site.sites import one_circuit_site


class LetteredRack(Rack):
    def list(self, names):
        before = self.fleet.layout
        self.load(one_circuit_site(*names))
        return list(views.describe_changes(before, self.fleet.layout))

    def talk(self, names):
        self.run(2, only=names)

    def clearance(self, name):
        return self.controller.clearance(name)


@pytest.fixture
def rack():
    rack = LetteredRack()
    rack.list("abc")
    rack.talk("abc")
    assert rack.limits("abc") == {450}
    return rack


def test_a_new_node_waits_for_its_neighbours_by_name(rack):
    assert rack.list("abcd")[0] == "a: 450 W to 398 W, because circuit L1 has no room for more."
    rack.talk("d")
    assert rack.clearance("d").waiting_for == ["a", "b", "c"]
    rack.talk("abd")
    waiting = rack.clearance("d")
    assert (waiting.cleared, waiting.waiting_for, waiting.problem) == (False, ["c"], None)
    rack.talk("c")
    assert rack.clearance("d").cleared
    assert rack.clearance("d").limits_watts == [398] * 4


def test_a_new_node_also_waits_where_only_its_host_draws(rack):
    site = one_circuit_site(*"abcd", watts=6600)
    supplies = {"A": Supply(watts=1600, host=True), "B": Supply(watts=2000, gpus=[0, 1, 2, 3])}
    profile = site.nodes["d"].profile.model_copy(update={"supplies": supplies})
    apart = site.nodes["d"].model_copy(update={"profile": profile, "feeds": {"A": "L1", "B": "L2"}})
    circuits = site.circuits | {"L2": Circuit(watts=9000)}
    rack.load(site.model_copy(update={"circuits": circuits, "nodes": site.nodes | {"d": apart}}))
    rack.talk("abd")
    assert rack.clearance("d").waiting_for == ["c"]


def test_a_node_never_seen_keeps_its_reservation_and_blocks_nobody(rack):
    rack.list("abcd")
    rack.talk("abc")
    assert rack.limits("abc") == {398}
    assert rack.clearance("a").cleared
    assert "has not reported" in rack.clearance("d").problem


def test_a_silent_node_is_not_cleared(rack):
    assert not judge_clearance(rack.fleet, "a", None).cleared


def test_a_departed_node_keeps_its_reservation_until_it_is_forgotten(rack):
    rack.list("abcd")
    rack.talk("abcd")
    assert "rackwright-controller forget d" in rack.list("abc")[0]
    rack.talk("abc")
    assert rack.limits("abc") == {398}
    assert views.status(rack.controller, {})["nodes"]["d"]["state"] == "departed"
    rack.run(5, only="abc")
    commands.forget(rack.controller, "d")
    rack.talk("abc")
    assert rack.limits("abc") == {450}


def test_a_departed_node_whose_circuit_is_gone_counts_on_the_one_above(rack):
    site = one_circuit_site(*"abcd")
    wired = site.nodes["d"].model_copy(update={"feeds": {"A": "strip", "B": "strip"}})
    circuits = site.circuits | {"strip": Circuit(parent="L1", watts=9000)}
    site = site.model_copy(update={"circuits": circuits, "nodes": site.nodes | {"d": wired}})
    rack.load(site)
    rack.talk("abcd")
    rack.list("abc")
    rack.talk("abc")
    assert rack.limits("abc") == {398}


def test_no_increase_is_sent_before_every_decrease_is_confirmed(rack):
    def site_with_budgets(**budgets):
        site = one_circuit_site(*"abc")
        nodes = {
            n: node.model_copy(update={"budget_watts": budgets.get(n)}) for n, node in site.nodes.items()
        }
        return site.model_copy(update={"nodes": nodes})

    rack.load(site_with_budgets(a=1522))
    rack.talk("abc")
    rack.load(site_with_budgets(b=1522))
    rack.talk("ac")
    assert rack.limits("a") == {300}
    assert rack.clearance("a").waiting_for == ["b"]
    rack.talk("ba")
    assert (rack.limits("a"), rack.limits("b")) == ({450}, {300})


def test_a_neighbour_without_its_driver_has_not_confirmed(rack):
    rack.nodes["c"].has_driver = False
    rack.list("abcd")
    rack.talk("abcd")
    assert rack.clearance("d").waiting_for == ["c"]


def test_a_neighbour_with_a_missing_card_blocks_only_itself(rack):
    del rack.nodes["c"].cards[0]
    rack.list("abcd")
    rack.talk("abcd")
    assert [rack.clearance(name).cleared for name in "abcd"] == [True, True, False, True]


@pytest.mark.parametrize(
    ("fault", "counted_watts"), [({"ignores_limit": True}, 450), ({"readable": False}, 600)]
)
def test_a_stuck_card_counts_as_it_is_and_the_others_make_room(rack, fault, counted_watts):
    card = rack.nodes["c"].cards[0]
    healthy = dict(vars(card))
    vars(card).update(fault)
    rack.list("abcd")
    rack.talk("abcd")
    assert rack.limits("abd") == {int((7800 * 0.92 - 800 - counted_watts) / 15)}
    assert [rack.clearance(name).cleared for name in "abcd"] == [True, True, False, True]
    vars(card).update(healthy)
    rack.talk("abcd")
    assert rack.limits("abcd") == {398}


def error_of_opening(monkeypatch, code):
    def refuse(_):
        raise pynvml.NVMLError(code)

    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", refuse)
    with pytest.raises(NvmlError) as caught:
        Nvml().by_index(0)
    return caught.value


@pytest.mark.parametrize("was_stuck", [False, True])
@pytest.mark.parametrize(
    ("code", "counted_watts", "neighbours_watts"),
    [
        (pynvml.NVML_ERROR_UNKNOWN, 600, 385),
        (pynvml.NVML_ERROR_RESET_REQUIRED, 600, 385),
        (pynvml.NVML_ERROR_NO_PERMISSION, 600, 385),
        (pynvml.NVML_ERROR_GPU_IS_LOST, 398, 398),
    ],
)
def test_a_card_that_cannot_be_opened_counts_at_its_maximum_unless_it_is_gone(
    rack, monkeypatch, was_stuck, code, counted_watts, neighbours_watts
):
    card = rack.nodes["c"].cards[0]
    rack.list("abcd")
    if was_stuck:
        card.limit_watts, card.ignores_limit = 600, True
    rack.talk("abcd")
    card.open_error = error_of_opening(monkeypatch, code)
    rack.talk("abcd")
    assert rack.fleet.accounts["c"].counted_watts[0] == counted_watts
    assert rack.limits("abd") == {neighbours_watts}
    assert [rack.clearance(name).cleared for name in "abcd"] == [True, True, False, True]
    card.open_error, card.ignores_limit = None, False
    rack.talk("abcd")
    assert rack.limits("abcd") == {398}


def test_with_no_card_to_go_by_the_earlier_count_stands(rack, monkeypatch):
    for card in rack.nodes["c"].cards:
        card.open_error = error_of_opening(monkeypatch, pynvml.NVML_ERROR_UNKNOWN)
    rack.list("abcd")
    rack.talk("abcd")
    assert rack.fleet.accounts["c"].counted_watts == (450,) * 4
    assert rack.limits("abd") == {int((7800 * 0.92 - 800 - 4 * 450) / 12)}


@pytest.mark.parametrize(
    ("minimum_watts", "held_watts", "neighbours_watts"), [(100, 199, 398), (250, 250, 364)]
)
def test_extra_cards_stay_within_the_reservation_or_are_counted(
    rack, minimum_watts, held_watts, neighbours_watts
):
    rack.add("d", 8)
    for card in rack.nodes["d"].cards:
        card.range_watts = (minimum_watts, 600)
    rack.list("abcd")
    rack.talk("abcd")
    assert (rack.limits("d"), rack.limits("abc")) == ({held_watts}, {neighbours_watts})
    assert (sum(sum(node.limits) for node in rack.nodes.values()) + 800) / 0.92 <= 7800
    assert [rack.clearance(name).cleared for name in "abcd"] == [True, True, True, False]


def test_an_extra_card_that_cannot_be_opened_is_counted(rack, monkeypatch):
    rack.nodes["c"].cards = FakeNode(5).cards
    rack.nodes["c"].cards[4].open_error = error_of_opening(monkeypatch, pynvml.NVML_ERROR_UNKNOWN)
    rack.talk("abc")
    assert sum(rack.fleet.accounts["c"].counted_watts) == 4 * 450 + 600


def test_withdrawing_leaves_a_node_that_was_never_enrolled_reserved(rack):
    fleet = decisions.set_membership(rack.fleet, "a", Membership("enrolled", "pass"))
    for name in "ab":
        fleet = decisions.withdraw(fleet, name, "burn")
        assert decisions.withdraw(fleet, name, "burn") == fleet
    rack.controller.change(fleet, "Withdrawn.")
    nodes = views.status(rack.controller, {})["nodes"]
    assert (nodes["a"]["state"], nodes["b"]["state"]) == ("withdrawn", "reserved")


def test_a_change_of_gpu_count_is_a_fault_until_the_cards_match(rack):
    site = one_circuit_site(*"abc")
    supplies = {"A": site.nodes["a"].profile.supplies["A"]}
    profile = site.nodes["a"].profile.model_copy(update={"gpu_count": 2, "supplies": supplies})
    smaller = site.nodes["a"].model_copy(update={"profile": profile, "feeds": {"A": "L1"}})
    rack.load(site.model_copy(update={"nodes": site.nodes | {"a": smaller}}))
    rack.talk("a")
    assert "4 cards answer and the profile has 2" in rack.clearance("a").problem
    del rack.nodes["a"].cards[2:]
    rack.talk("a")
    assert rack.clearance("a").cleared


@pytest.mark.parametrize("epoch", [50, 200], ids=["clock set back", "later"])
@pytest.mark.parametrize("certified", ["abc", ""], ids=["CA kept", "CA lost too"])
def test_a_lost_register_is_rebuilt_from_reports(rack, epoch, certified):
    rack.start_controller(Fleet(epoch, unaccounted=frozenset(certified)))
    rack.list("abcd")
    rack.talk("abd")
    assert rack.limits("abd") == {398}
    assert rack.clearance("d").waiting_for == ["c"]
    rack.talk("abcd")
    assert all(rack.clearance(name).cleared for name in "abcd")


def test_after_a_lost_register_a_new_node_waits_even_if_it_is_the_first_to_report(rack):
    rack.start_controller(Fleet(200, unaccounted=frozenset("abc")))
    rack.list("abcd")
    rack.talk("d")
    assert rack.clearance("d").waiting_for == ["a", "b", "c"]


def test_the_register_gives_back_what_was_committed(rack, tmp_path):
    rack.list("ab")
    with open_register(tmp_path, Fleet(100)) as register:
        for fleet in (rack.fleet, decisions.forget(rack.fleet, "b")):
            register.commit(fleet := decisions.set_membership(fleet, "a", Membership("enrolled", "pass")))
        with pytest.raises(InputError, match="another controller"), open_register(tmp_path, Fleet(1)):
            pass
    with open_register(tmp_path, Fleet(999)) as register:
        assert register.fleet == fleet


def test_a_damaged_register_is_refused_and_kept(tmp_path):
    (tmp_path / "register.sqlite").write_text("not a database " * 99)
    with pytest.raises(InputError, match="move it away"), open_register(tmp_path, Fleet(1)):
        pass
    assert (tmp_path / "register.sqlite").read_text().startswith("not a database")
