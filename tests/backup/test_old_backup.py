"""The invariant after a restore, with the real controller and agents in virtual time."""

import pytest

from rackwright.backup.content import Survey
from rackwright.backup.recovery import recovered_fleet
from rackwright.power.controller import commands
from tests.power.rack import Rack
from tests.site.sites import headrooms, one_circuit_site


@pytest.fixture(autouse=True)
def fake_cards_settle_at_once(monkeypatch):
    monkeypatch.setattr("rackwright.power.agent.cards._SETTLE_PAUSES_SECONDS", ())


def site(names):
    """One node gets 450 W a card, and two get 398 W."""
    return one_circuit_site(*names, watts=3900)


def fits(rack, names):
    limits_watts = {name: rack.nodes[name].limits for name in names}
    return all(left >= -0.001 for left, _ in headrooms(site(names), limits_watts).values())


def holds_for(rack, seconds, **options):
    return all(rack.run(1, **options) or fits(rack, "ab") for _ in range(seconds))


def grown_since_the_backup():
    rack = Rack(site("a"))
    backed_up = rack.fleet
    rack.load(site("ab"))
    rack.run(3)
    assert rack.limits("ab") == {398}
    return rack, backed_up


def test_a_plain_copy_of_the_old_register_would_overload_the_circuit():
    rack, backed_up = grown_since_the_backup()
    rack.start_controller(backed_up)
    assert not holds_for(rack, 60)


def test_a_node_that_came_after_the_backup_keeps_its_watts_while_it_is_silent():
    rack, backed_up = grown_since_the_backup()
    rack.start_controller(recovered_fleet(backed_up, site("ab"), {}, epoch=0))
    rack.want("a", 600)
    assert holds_for(rack, 60, only="a")
    assert rack.controller.clearance("a").waiting_for == ["b"]
    assert holds_for(rack, 5)
    assert all(rack.controller.clearance(name).cleared for name in "ab")
    assert rack.fleet.members["a"].state == "enrolled"


def test_a_node_that_left_since_is_counted_until_it_is_forgotten():
    rack = Rack(site("ab"))
    rack.start_controller(recovered_fleet(rack.fleet, site("a"), {}, epoch=0))
    assert holds_for(rack, 60, only="a")
    commands.forget(rack.controller, "b")
    rack.run(3, only="a")
    assert rack.limits("a") == {450}


def test_a_node_that_has_no_agent_yet_holds_nobody_up():
    rack, backed_up = grown_since_the_backup()
    rack.start_controller(recovered_fleet(backed_up, site("ab"), {"b": Survey()}, epoch=0))
    rack.run(3, only="a")
    assert rack.controller.clearance("a").cleared


def test_the_agents_word_on_budgets_and_maintenance_beats_the_backups():
    rack = Rack(site("ab"))
    commands.set_budget(rack.controller, "rack1", 3500)
    commands.set_maintenance(rack.controller, "a", "fan")
    rack.run(3)
    backed_up = rack.fleet
    commands.set_budget(rack.controller, "rack1", 3000)
    commands.set_maintenance(rack.controller, "a", None)
    rack.run(3)
    rack.start_controller(recovered_fleet(backed_up, site("ab"), {}, epoch=0))
    for _ in range(45):
        rack.run(1)
        assert rack.limits("ab") == {295}  # (3,000 W x 0.92 - 400 W) / 8
    assert rack.nodes["a"].workloads == "allowed"


@pytest.mark.parametrize("moved", "ab")
def test_the_old_controller_comes_back_and_lends_while_the_nodes_move(moved):
    old, new = Rack(site("ab")), Rack()
    new.nodes, stays = old.nodes, "ab".replace(moved, "")

    def run_both(seconds, with_old, with_new):
        for _ in range(seconds):
            new.now_seconds = old.now_seconds
            old.run(1, only=with_old)
            assert fits(old, "ab")
            new.run(1, only=with_new)
            assert fits(old, "ab")

    new.now_seconds = old.now_seconds
    new.start_controller(recovered_fleet(old.fleet, site("ab"), {}, epoch=0))
    old.want("b", 600)
    run_both(60, "ab", "")
    assert min(old.limits("b")) == 450 > 398 > max(old.limits("a"))
    old.want("a", 600)
    run_both(60, stays, moved)
    run_both(10, "", "ab")
    assert old.limits("ab") == {398}
