import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from qual.errors import InputError, RackwrightError
from rackwright.agent import loops
from rackwright.power.agent import lock, session
from rackwright.power.agent.calls import Calls
from rackwright.power.agent.gate import Gate
from rackwright.power.agent.store import Store, read_config
from tests.power.fakes import FakeCard, FakeNode, Hang, share
from tests.power.rig import eventually

UNEVEN = share(300, 310, 320, 330)


@pytest.fixture
def node(tmp_path):
    return FakeNode(store=Store(tmp_path))


def test_a_share_is_stored_and_holds_after_a_reboot(node, tmp_path):
    assert node.keep(UNEVEN).problem is None
    rebooted = FakeNode(store=Store(tmp_path))
    assert rebooted.keep().share == UNEVEN
    assert rebooted.limits == [300, 310, 320, 330]


def test_a_second_round_changes_nothing_but_repairs_drift(node):
    node.keep(UNEVEN)
    assert node.keeper.keep(UNEVEN).changes == []
    node.cards[1].limit_watts = 600
    assert node.keeper.keep().changes == ["GPU 0000:01:00.0: 600 W to 310 W, repairing drift"]


@pytest.mark.parametrize(
    ("epoch", "version", "expected"), [(5, 4, 300), (4, 9, 300), (5, 5, 300), (6, 1, 450)]
)
def test_only_a_newer_share_is_taken(node, epoch, version, expected):
    node.keep(share(*[300] * 4, epoch=5, version=5))
    node.keep(share(*[450] * 4, epoch=epoch, version=version))
    assert node.limits == [expected] * 4


@pytest.mark.parametrize("content", [b"", b'{"format": 1, "epo', b"\xff\x00"])
def test_an_unreadable_share_means_floors(node, tmp_path, content):
    node.keep(UNEVEN)
    (tmp_path / "share.json").write_bytes(content)
    assert node.keep().share is None
    assert node.limits == [100] * 4


def test_a_share_that_cannot_be_stored_raises_nothing_and_is_not_confirmed():
    node = FakeNode()
    node.keep(UNEVEN)
    node.store.full = True
    report = node.keep(share(*[450] * 4, version=2))
    assert (report.share, node.limits) == (UNEVEN, [300, 310, 320, 330])
    assert "No space left" in report.problem


def test_a_missing_card_keeps_its_number(node):
    node.keep(UNEVEN)
    del node.cards[1]
    report = node.keep()
    assert node.limits == [300, 320, 330]
    assert "GPU 1 (0000:01:00.0) is missing" in report.problem


def test_cards_are_not_numbered_until_all_are_there(node):
    first = node.cards.pop(0)
    assert "3 cards answer and the profile has 4" in node.keep(UNEVEN).problem
    assert node.limits == [300] * 3
    with pytest.raises(RackwrightError, match="profile has 4"):
        node.keeper.rebind()
    node.cards.insert(0, first)
    assert node.keep().problem is None
    assert node.limits == [300, 310, 320, 330]


def test_a_moved_card_holds_all_at_the_lowest_share_until_rebound(node):
    node.keep(UNEVEN)
    node.cards = [*node.cards[1:], FakeCard("0000:09:00.0")]
    assert "rackwright-agent rebind" in node.keep().problem
    assert node.limits == [300] * 4
    assert node.keeper.rebind()
    assert node.keep().problem is None
    assert node.limits == [300, 310, 320, 330]


@pytest.mark.parametrize(
    ("fault", "held_watts", "phrase"),
    [
        ({"range_watts": (350, 600)}, 350, "cannot go below 350 W"),
        ({"ignores_limit": True}, 500, "set to 300 W and reads back 500 W"),
        ({"readable": False}, 300, "no readable limit"),
        ({"persistence": False}, 300, "persistence mode off"),
    ],
)
def test_a_faulty_card_is_reported_and_the_others_are_still_set(node, fault, held_watts, phrase):
    node.cards[0] = FakeCard("0000:00:00.0", **fault)
    assert phrase in node.keep(UNEVEN).problem
    assert node.limits == [held_watts, 310, 320, 330]


def test_a_share_above_the_cards_maximum_is_no_fault(node):
    node.cards[3].range_watts = (100, 320)
    assert node.keep(UNEVEN).problem is None
    assert node.limits == [300, 310, 320, 320]


@pytest.mark.parametrize("was_numbered", [False, True])
def test_extra_cards_share_what_is_reserved_for_the_node(node, was_numbered):
    if was_numbered:
        node.keep(UNEVEN)
    node.cards = FakeNode(8).cards
    assert "held at 150 W" in node.keep(UNEVEN).problem
    assert node.limits == [150] * 8


def test_a_ceiling_is_no_fault_and_no_drift_and_never_raises_a_card(node):
    node.keep(UNEVEN)
    done = node.keeper.keep(None, {"0000:00:00.0": 200, "0000:01:00.0": 50, "0000:02:00.0": 600})
    assert (node.limits, done.report.problem) == ([200, 100, 320, 330], None)
    assert done.changes[0] == "GPU 0000:00:00.0: 300 W to 200 W, a client's ceiling"
    assert [card.lasting_limit_watts for card in done.report.cards] == [300, 310, 320, 330]
    assert node.keeper.keep().changes[0] == "GPU 0000:00:00.0: 200 W to 300 W"


def test_a_share_that_drops_below_a_ceiling_wins(node):
    node.keeper.keep(UNEVEN, {"0000:00:00.0": 250})
    node.keeper.keep(share(*[200] * 4, version=2), {"0000:00:00.0": 250})
    assert node.limits == [200] * 4


@pytest.fixture
def threaded_node(monkeypatch):
    node = FakeNode(calls=Calls())
    node.keep(UNEVEN)
    node.keeper.session.open_patience_seconds = 1
    monkeypatch.setattr(session, "CARD_PATIENCE_SECONDS", 1)
    return node


@pytest.mark.parametrize("call", ["open", "limit_range_watts", "set_power_limit"])
def test_a_hung_card_costs_one_thread_and_holds_up_no_other(threaded_node, call):
    node = threaded_node
    hang = Hang(node, "by_index", lambda index: index == 1) if call == "open" else Hang(node.cards[1], call)
    for version in range(2, 8):
        report = node.keep(share(*[300 - version] * 4, version=version))
        assert node.limits == [300 - version, 310, 300 - version, 300 - version]
        assert "the card hangs" in report.problem
    assert len(hang.threads) == 1
    hang.release()
    eventually(lambda: node.keep().problem is None)
    assert node.limits == [293] * 4


def test_apply_ends_when_the_driver_itself_hangs(threaded_node, tmp_path):
    threaded_node.keeper.session.driver_patience_seconds = 0.1
    hang = Hang(threaded_node, "count")
    report = loops.apply(threaded_node.keeper, Gate(tmp_path), UNEVEN, 0).report
    hang.release()
    assert report.cards is None
    assert "no answer" in report.problem


def test_apply_sets_the_cards_that_answer_before_it_waits_for_another(threaded_node, tmp_path, monkeypatch):
    node = threaded_node
    monkeypatch.setattr(session, "CARD_PATIENCE_SECONDS", 600)
    node.keeper.session.open_patience_seconds = 600
    hang = Hang(node, "by_index", lambda index: index == 1)
    for card in node.cards:
        card.limit_watts = 450
    with ThreadPoolExecutor() as pool:
        applied = pool.submit(loops.apply, node.keeper, Gate(tmp_path), UNEVEN, 0)
        try:
            eventually(lambda: node.limits == [300, 450, 320, 330])
        finally:
            hang.release()
    assert (applied.result().report.problem, node.limits) == (None, [300, 310, 320, 330])


@pytest.mark.parametrize(("holder", "patience_seconds"), [("dead", 600), ("frozen", 0.05)])
def test_a_lock_that_is_never_given_back_is_taken(node, tmp_path, monkeypatch, holder, patience_seconds):
    monkeypatch.setattr(lock, "PATIENCE_SECONDS", patience_seconds)
    with node.store.locked(), subprocess.Popen(["true"]) as unreaped:
        if holder == "dead":
            (tmp_path / "lock").write_text(str(unreaped.pid))
        assert node.keep(UNEVEN).problem is None


def test_a_lock_that_is_in_use_is_awaited(node, monkeypatch):
    monkeypatch.setattr(lock, "PATIENCE_SECONDS", 600)
    with ThreadPoolExecutor() as pool, node.store.locked():
        kept = pool.submit(node.keep, UNEVEN)
        with pytest.raises(TimeoutError):
            kept.result(0.1)
    assert kept.result().share == UNEVEN


@pytest.mark.parametrize(
    ("reasons", "utilization", "draw_watts", "pressing"),
    [
        (0x4, 100, 299, True),
        (0x24, None, None, True),
        (0x4, 0, 299, True),  # the utilization lags
        (0x4, 100, 40, True),  # the draw lags
        (0x5, 0, 25, False),
        (0x4, None, 25, False),
        (0x20, 100, 299, False),
        (None, 100, 295, True),
        (None, 100, 250, False),
        (None, 100, None, False),
    ],
)
def test_a_card_presses_when_its_limit_holds_work_back(node, reasons, utilization, draw_watts, pressing):
    node.cards[0] = FakeCard("0000:00:00.0", reasons=reasons, utilization=utilization, draw_watts=draw_watts)
    report = node.keep(UNEVEN)
    card = report.card(0)
    assert (card.reasons, card.utilization_percent, card.draw_watts) == (reasons, utilization, draw_watts)
    assert (card.pressing, card.min_watts, report.problem) == (pressing, 100, None)


def test_absurd_readings_are_unknown_and_spoil_no_other(node):
    node.cards[0] = FakeCard("0000:00:00.0", reasons=2**64 - 1, utilization=255, draw_watts=float("nan"))
    node.cards[1].draw_watts = 120
    first, second, *_ = node.keep(UNEVEN).cards
    assert (first.reasons, first.utilization_percent, first.draw_watts) == (None, None, None)
    assert (first.limit_watts, second.draw_watts) == (300, 120)


def test_repairs_are_counted_and_orders_are_not(node):
    node.keep(UNEVEN)
    node.cards[1].limit_watts = 600
    assert [node.keep(offered).repairs for offered in (None, share(*[200] * 4, version=2))] == [1, 1]


def test_a_clock_ceiling_holds_across_a_reboot_and_only_our_locks_are_released(node, tmp_path, caplog):
    def locks(node):
        return [card.locked_mhz for card in node.cards]

    node.cards[3].locks_clock = False
    node.cards[0].locked_mhz = 900
    node.keep(UNEVEN)
    assert locks(node) == [900, None, None, None]
    done = node.keeper.keep(UNEVEN.model_copy(update={"version": 2, "clock_ceiling_mhz": 1800}))
    assert "GPU 0000:00:00.0: clock held to 1800 MHz" in done.changes
    node.cards[1].release_sm_clock()
    assert (node.keep().problem, locks(node)) == (None, [1800, 1800, 1800, None])
    assert caplog.text.count("does not support it") == 1

    rebooted = FakeNode(store=Store(tmp_path))
    rebooted.cards[3].locks_clock, rebooted.cards[3].locked_mhz = False, 900
    assert not any("clock" in change for change in rebooted.keeper.keep().changes)
    assert locks(rebooted) == [1800, 1800, 1800, 900]
    restarted = FakeNode(store=Store(tmp_path))
    restarted.cards = rebooted.cards
    restarted.keep(UNEVEN.model_copy(update={"version": 3}))
    restarted.cards[0].locked_mhz = 700
    restarted.keep()
    assert locks(restarted) == [700, None, None, 900]


@pytest.mark.parametrize(
    "name", ["vllm", "*.service", "--all.service", "a b.service", "rackwright-agent.service"]
)
def test_a_workload_must_be_one_unit_by_its_full_name(tmp_path, name):
    def read(**more):
        config = {"format": 1, "node": "a", "controller": {"host": "control.invalid", "port": 1}, **more}
        (tmp_path / "agent.json").write_text(json.dumps(config))
        return read_config(tmp_path).workload_units

    assert read()[:2] == ("rackwright-model@0.service", "rackwright-model@1.service")
    assert read(workload_units=["train@big-1.service"]) == ("train@big-1.service",)
    with pytest.raises(InputError, match=r"agent\.json: workload_units\.0"):
        read(workload_units=[name])
