"""The real controller and agents in memory: disabled cards, and nodes that took themselves out."""

import pytest

from qual.errors import RackwrightError
from rackwright.power.controller import commands, metrics, views
from rackwright.power.controller.read_back import why_pending
from rackwright.power.display import page, terminal
from rackwright.power.display.feed import Snapshot
from tests.health.watched import OFF_THE_BUS, UNOPENED, samples_in, share_without, values_of
from tests.power.fakes import FakeCard, FakeNode
from tests.power.rack import Rack
from tests.site.sites import one_circuit_site

SITE, SHARE_WATTS = one_circuit_site("a", "b", watts=3900), 398
# What becomes of GPU 2, and what it then counts at.
DEATHS = {
    "settable": (lambda cards: None, SHARE_WATTS),
    "off the bus": (lambda cards: setattr(cards[2], "open_error", OFF_THE_BUS), SHARE_WATTS),
    "taken out": (lambda cards: cards.pop(2), SHARE_WATTS),
    "not opened": (lambda cards: setattr(cards[2], "open_error", UNOPENED), 600),
    "unreadable": (lambda cards: setattr(cards[2], "readable", False), 600),
    "stuck": (lambda cards: vars(cards[2]).update(ignores_limit=True, limit_watts=500), 500),
}


def disabling(*numbers, **more):
    node = SITE.nodes["a"].model_copy(update={"disabled_gpus": numbers, **more})
    return SITE.model_copy(update={"nodes": {**SITE.nodes, "a": node}})


def status_of(rack):
    return views.status(rack.controller, {})


def terminal_text(rack):
    return "\n".join(line.text for line in terminal.status_lines(status_of(rack), each_gpu=False))


def limits_by_number(rack):
    return {card.number: card.limit_watts for card in rack.controller.fresh_report("a").enabled_cards}


@pytest.mark.parametrize("death", DEATHS)
def test_a_degraded_node_is_a_normal_member_and_its_dead_card_is_counted(death):
    rack, (die, counted_watts) = Rack(SITE), DEATHS[death]
    node = rack.nodes["a"]
    die(node.cards)
    rack.run(2)
    assert rack.controller.clearance("a").cleared == (death == "settable")
    rack.load(disabling(2, teams=((0, 1, 2, 3),)))
    rack.start_controller(), node.start_agent()
    rack.run(3)
    clearance = rack.controller.clearance("a")
    assert (clearance.cleared, len(clearance.limits_watts), why_pending(rack.controller, "a")) == (
        True,
        4,
        None,
    )
    assert rack.controller.clearance("b").cleared

    rack.want("a", 600), rack.run(10)
    assert limits_by_number(rack) == {0: 450, 1: 450, 3: 450}
    assert status_of(rack)["nodes"]["a"]["counted_watts"][2] == counted_watts
    assert rack.controller.pending() == []
    rack.want("a", 0), rack.want("b", 600), rack.run(20)
    assert max(limits_by_number(rack).values()) < SHARE_WATTS
    assert status_of(rack)["nodes"]["a"]["counted_watts"][2] == counted_watts
    rack.want("b", 0), rack.run(20)
    node.wants_full_power = True
    rack.run(5)
    assert limits_by_number(rack) == {0: 450, 1: 450, 3: 450}
    assert rack.controller.ledger.ordered_watts[2] <= SHARE_WATTS


@pytest.mark.parametrize("death", DEATHS)
def test_at_boot_only_an_enabled_card_is_a_problem(death):
    node = FakeNode()
    node.keep(share_without(2))
    DEATHS[death][0](node.cards)
    assert node.keep().problem is None
    node.cards[0].open_error = OFF_THE_BUS
    assert "add 0 to node_disabled_gpus" in node.keep().problem


def test_an_extra_card_that_cannot_be_opened_does_not_pass_for_the_disabled_one():
    node = FakeNode()
    node.keep(share_without(2))
    node.cards.append(FakeCard("0000:09:00.0", open_error=UNOPENED))
    assert node.keep().problem


def test_a_dead_card_that_is_on_the_bus_at_first_contact_is_bound_there():
    node = FakeNode()
    bus_ids = node.on_the_bus = [card.bus_id for card in node.cards]
    node.cards[1].open_error = UNOPENED
    assert "add 1 to node_disabled_gpus" in node.keep(share_without(2)).problem
    report = node.keep(share_without(1, version=2))
    assert (report.problem, report.provisional, node.store.bus_ids) == (None, False, bus_ids)


def test_a_card_that_the_driver_failed_to_start_is_not_taken_for_gone():
    node = FakeNode()
    node.on_the_bus = [card.bus_id for card in node.cards]
    node.cards.pop(2)
    report = node.keep(share_without(2))
    assert (report.problem, report.unanswered) == (None, 1)


def test_a_node_first_met_without_its_card_holds_its_lowest_share_until_that_comes():
    rack = Rack()
    rack.load(disabling(2))
    node = rack.nodes["a"]
    replacement = node.cards.pop(2)
    rack.run(3)
    for name in "ab":
        commands.enroll(rack.controller, name, "pass")
    rack.want("a", 600), rack.run(10)
    assert (limits_by_number(rack), node.store.bus_ids) == (dict.fromkeys((0, 1, 3), SHARE_WATTS), [])
    assert "borrows nothing" in terminal_text(rack)
    assert node.keeper.rebind() is False

    node.cards.insert(2, replacement)
    rack.want("a", 600), rack.run(10)
    assert node.limits == [450, 450, SHARE_WATTS, 450]
    rack.load(SITE), rack.run(10)
    assert (node.limits, status_of(rack)["nodes"]["a"]["degraded"]) == ([450] * 4, False)


def test_provisional_numbers_are_safe_whichever_card_is_really_absent():
    node = FakeNode(3)
    uneven = share_without(0).model_copy(update={"limits_watts": (200, 300, 400, 400)})
    assert (node.keep(uneven).provisional, node.limits) == (True, [200] * 3)
    vars(node.cards[1]).update(ignores_limit=True, limit_watts=500)
    assert [card.number for card in node.keep().cards] == [None] * 3


def test_status_marks_a_degraded_node_everywhere():
    rack = Rack(disabling(2))
    rack.nodes["a"].cards.pop(2)
    rack.run(2)
    status = status_of(rack)
    assert [(each["degraded"], each["disabled_gpus"]) for each in status["nodes"].values()] == [
        (True, [2]),
        (False, []),
    ]
    assert "a: degraded: GPU 2 disabled." in terminal_text(rack)
    assert '<span class="badge">degraded</span>' in page.contents(Snapshot(status, 0, None), [], [], None)
    assert values_of(samples_in(metrics.render(rack.controller, {}).decode()), "node_degraded") == [1, 0]


def test_a_fatal_event_withdraws_the_node_until_it_is_cleared():
    rack = Rack(SITE)
    node, reason = rack.nodes["a"], "GPU 2 (0000:02:00.0) logged Xid 119"
    plain_round = node.round
    node.round = lambda order=None: plain_round(order).model_copy(update={"fatal_event": reason})
    rack.want("a", 600), rack.run(10)
    assert (rack.fleet.members["a"].state, node.limits) == ("withdrawn", [SHARE_WATTS] * 4)
    assert [each.kind for each in rack.events if reason in each.text] == ["alert", "policy"]
    assert f"a: out of service, because {reason}." in terminal_text(rack)
    with pytest.raises(RackwrightError, match="Xid 119"):
        commands.enroll(rack.controller, "a", "pass")
    node.wants_full_power = True
    rack.run(5)
    assert (rack.controller.clearance("a").cleared, node.limits) == (True, [450] * 4)

    node.round = plain_round
    rack.run(1)
    assert commands.enroll(rack.controller, "a", "pass")
