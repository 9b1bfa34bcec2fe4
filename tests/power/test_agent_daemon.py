"""The daemon's rounds on fake cards and a clock that the test moves, with a stand-in systemctl."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from qual.hardware.nvml import ErrorKind, NvmlError
from rackwright.agent import loops
from rackwright.power.agent import daemon, press_watch
from rackwright.power.agent.gate import Gate
from rackwright.power.agent.store import Store
from rackwright.power.agent.systemctl import Systemctl
from rackwright.power.agent.terms import Terms
from rackwright.power.agent.workloads import DRAIN_PATIENCE_SECONDS, STOP_PATIENCE_SECONDS, Workloads
from rackwright.power.messages import Grant, Order, Receipt
from rackwright.power.timing import LEASE_SECONDS
from tests.power import fake_systemd
from tests.power.fakes import FakeNode, Hang, share
from tests.power.rig import eventually

SHARE = share(300, 300, 300, 300)
UNITS = ("model.service", "batch.service", "spare.service")


class Agent:
    def __init__(self, folder):
        self.node, self.gate = FakeNode(store=Store(folder)), Gate(folder)
        self.now, self.serial, self.share = 100.0, 0, SHARE
        self.sent, self.pings, self.rings, self.exercised = [], [], [], []
        self.node.keeper.terms = Terms(self.node.store, self.clock)
        self.workloads = Workloads(self.gate, lambda: UNITS, Systemctl(), self.ring, self.clock)
        exercise = SimpleNamespace(update=self.exercised.append, close=lambda: None)
        self.waiting_dir = folder / "waiting"
        self.daemon = daemon.Daemon(
            self.node.keeper, self.workloads, exercise, self.ring, self.waiting_dir, self.clock
        )

    def clock(self):
        return self.now

    def ring(self):
        self.rings.append(self.now)

    def round(self, after_seconds=0):
        self.now += after_seconds
        return self.daemon.round(self.sent.append)

    def offer(self, **changes):
        self.share = self.share.model_copy(update={"version": self.share.version + 1, **changes})
        self.daemon.inbox.put(Order(share=self.share))

    def grant(self, *limits_watts, **more):
        asker = self.sent[-1].asker
        self.serial += 1
        grant = Grant(
            receipt=Receipt(life=1, serial=self.serial),
            nonce=asker.nonce,
            share_order=self.share.order,
            limits_watts=limits_watts or None,
            asked_at_seconds=asker.at_seconds,
            **more,
        )
        self.daemon.inbox.put(Order(share=self.share, grant=grant))

    def settle(self, after_seconds=0):
        self.round(after_seconds)
        self.workloads.tend()
        self.round()
        return self.sent[-1].workloads


@pytest.fixture(autouse=True)
def systemd(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    return fake_systemd.install(tmp_path / "bin")


@pytest.fixture
def start(tmp_path, monkeypatch):
    agents = []

    def start():
        agents.append(agent := Agent(tmp_path))
        monkeypatch.setattr(daemon, "notify_systemd", agent.pings.append)
        return agent

    monkeypatch.setattr(press_watch, "POLL_SECONDS", 0.01)
    yield start
    for agent in agents:
        agent.daemon.close()


@pytest.fixture
def agent(start):
    agent = start()
    agent.offer()
    agent.round()
    return agent


def test_a_grant_is_confirmed_at_once_and_its_renewal_by_the_regular_report(agent):
    agent.grant(450, 300, 300, 200)
    assert (agent.round(0.25), agent.node.limits) == (1, [450, 300, 300, 200])
    assert (len(agent.sent), agent.sent[-1].receipt.serial) == (2, 1)
    agent.rings.clear()
    agent.grant(450, 300, 300, 200)
    assert (agent.rings, agent.round(0.25), len(agent.sent)) == ([], 0.75, 2)
    agent.round(0.75)
    assert agent.sent[-1].receipt.serial == 2


def test_a_report_tells_which_replicas_read_a_prompt_and_no_limit_moves(agent):
    def prefilling():
        agent.round(1)
        return [card.number for card in agent.sent[-1].cards if card.prefilling]

    assert prefilling() == []
    agent.waiting_dir.mkdir()
    marks = [agent.waiting_dir / name for name in ("2.ab", "9.cd")]
    for mark in marks:
        mark.touch()
        os.utime(mark, (0, time.time() - 1))
    assert (prefilling(), agent.node.limits) == ([2], [300] * 4)
    marks[0].unlink()
    assert prefilling() == []


def test_orders_that_pile_up_lose_neither_the_share_nor_the_grant(agent):
    older = agent.share
    agent.offer(limits_watts=(280,) * 4)
    agent.grant(400, 280, 280, 280)
    agent.grant(450, 280, 280, 280)
    agent.daemon.inbox.put(Order(share=older))
    agent.round()
    assert agent.node.limits == [450, 280, 280, 280]


def test_a_round_is_due_when_the_lease_ends_and_a_late_renewal_starts_one(agent):
    agent.grant(450, 300, 300, 300)
    assert agent.round(LEASE_SECONDS - 0.25) == 0.25
    assert agent.node.limits[0] == 450
    assert (agent.round(0.25), agent.node.limits[0]) == (1, 300)
    agent.rings.clear()
    agent.grant(450, 300, 300, 300)
    assert agent.rings


def test_a_round_that_the_lease_ran_out_under_does_not_feed_the_watchdog(agent):
    def set_slowly(watts, set_limit=agent.node.cards[0].set_power_limit):
        agent.now += LEASE_SECONDS
        set_limit(watts)

    agent.node.cards[0].set_power_limit = set_slowly
    agent.grant(450, 300, 300, 300)
    agent.pings.clear()
    assert (agent.round(), agent.node.limits[0], agent.pings) == (0, 450, [])
    agent.round()
    assert (agent.node.limits[0], len(agent.pings)) == (300, 1)


@pytest.mark.parametrize(("watts", "pings"), [(450, 0), (300, 1)])
def test_without_a_driver_the_watchdog_is_fed_only_if_no_lease_was_in_force(agent, watts, pings):
    agent.grant(watts, 300, 300, 300)
    agent.round()
    agent.node.has_driver = False
    agent.pings.clear()
    agent.round(LEASE_SECONDS)
    assert len(agent.pings) == pings


def test_an_agent_that_ends_drops_its_lease_and_keeps_its_loan(agent):
    agent.grant(450, 300, 300, 200)
    agent.round()
    agent.daemon.close()
    assert agent.node.limits == [300, 300, 300, 200]


def test_a_wish_for_full_power_is_reported_at_once(agent):
    agent.daemon.ceilings.replace("qual", {}, full_power=True)
    agent.round()
    agent.daemon.ceilings.drop("qual")
    agent.round()
    assert [report.wants_full_power for report in agent.sent] == [False, True, False]


def press(card):
    """The card shows the flag only to the next who asks."""
    answers = iter([4])
    card.clock_event_reasons = lambda: next(answers, 0)


def test_a_brief_press_is_reported_at_once_and_a_flicker_waits_for_the_regular_report(agent, monkeypatch):
    monkeypatch.setattr(press_watch, "HOLD_OFF_SECONDS", 3600)
    agent.rings.clear()
    press(agent.node.cards[2])
    eventually(lambda: agent.rings)
    agent.round()
    agent.round(1)
    press(agent.node.cards[2])
    eventually(lambda: agent.daemon._presses.has_news)
    agent.round(1)
    assert [report.card(2).pressing for report in agent.sent] == [False, True, False, True]
    assert len(agent.rings) == 1


def test_a_card_that_hangs_between_rounds_keeps_no_other_from_being_watched(agent):
    card = agent.node.cards[0]
    hang = Hang(card, "clock_event_reasons")
    eventually(lambda: hang.threads)
    del card.clock_event_reasons  # the round runs on this thread
    time.sleep(2 * press_watch.POLL_SECONDS)
    agent.round()
    agent.rings.clear()
    press(agent.node.cards[3])
    eventually(lambda: agent.rings)
    hang.release()


def test_only_free_cards_are_exercised_and_only_while_the_grant_is_fresh(agent):
    cards = agent.node.cards
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as load:
        cards[1].pids, cards[2].pids, cards[3].pids = {load.pid}, {os.getppid()}, None
        agent.grant(exercise=(0, 1, 2, 3))
        agent.round()
        load.kill()
    assert agent.exercised[-1] == [cards[0].uuid, cards[1].uuid]
    agent.round(LEASE_SECONDS)
    assert agent.exercised[-1] == []
    agent.offer(stop="maintenance")
    agent.grant(exercise=(0,))
    agent.round()
    assert (agent.sent[-1].receipt.serial, agent.exercised[-1]) == (2, [])


def test_workloads_are_stopped_kept_stopped_and_started_again(agent, systemd):
    systemd.mark("model.service", "active")
    systemd.mark("batch.service", "enabled")
    assert (agent.settle(), systemd.changes) == ("allowed", [])
    agent.offer(stop="emergency")
    agent.round()
    assert (agent.sent[-1].workloads, agent.gate.is_closed) == ("stopping", True)
    assert (agent.settle(), systemd.active) == ("stopped", set())
    systemd.mark("model.service", "active")
    assert (agent.settle(), systemd.changes) == ("stopped", ["stop model.service"] * 2)
    agent.offer(stop=None)
    assert (agent.settle(), agent.gate.is_closed) == ("allowed", False)
    assert systemd.active == {"model.service", "batch.service"}
    agent.settle()
    assert len(systemd.changes) == 4


@pytest.mark.parametrize("obstacle", ["process", "unreadable", "unanswered", "driver", "unit", "gate"])
def test_a_stop_that_cannot_be_proven_is_never_called_done(agent, systemd, obstacle):
    card = agent.node.cards[1]
    card.pids = {"process": {1}, "unreadable": None}.get(obstacle, set())
    agent.node.has_driver = obstacle != "driver"
    if obstacle == "unanswered":
        card.open_error = NvmlError(ErrorKind.other, "open it")
    if obstacle == "unit":
        systemd.mark("is-active", "fails"), systemd.mark("stop", "fails")
    if obstacle == "gate":
        agent.gate.path = agent.gate.path / "in-no-folder"
    agent.offer(stop="emergency")
    assert agent.settle() == "stopping"
    assert agent.settle(STOP_PATIENCE_SECONDS) == "unstoppable"


def test_a_process_that_appears_later_is_reported_at_once(agent):
    agent.offer(stop="emergency")
    assert agent.settle() == "stopped"
    agent.node.cards[0].pids = {1}
    assert agent.settle() == "unstoppable"
    agent.node.cards[0].pids = set()
    assert agent.settle() == "stopped"


def test_after_a_crash_the_gate_follows_the_share_and_what_was_stopped_starts(agent, start, systemd):
    def apply():
        return loops.apply(FakeNode(store=store).keeper, agent.gate, store.share(), 0).changes

    store = agent.node.store
    store.save_share(agent.share.model_copy(update={"stop": "emergency"}))
    assert ("workloads may not start" in apply(), agent.gate.is_closed) == (True, True)
    systemd.mark("spare.service", "active")
    agent.settle()
    (store.folder / "share.json").write_text("damaged")
    apply()
    assert agent.gate.is_closed
    store.save_share(agent.share)
    apply()
    assert (agent.gate.is_closed, systemd.active) == (False, set())
    assert (start().settle(), systemd.active) == ("allowed", {"spare.service"})


@pytest.mark.parametrize(("pids", "said"), [(set(), "shutting_down"), ({1}, "unstoppable")])
def test_a_node_stops_its_work_says_so_and_then_powers_off_once(agent, systemd, pids, said):
    systemd.mark("model.service", "active")
    agent.node.cards[0].pids = pids
    agent.grant(shut_down=True)
    agent.round()
    assert (agent.settle(15 if pids else 0), systemd.changes) == (said, ["stop model.service"])
    for _ in range(3):
        assert agent.settle(1) == said
    assert systemd.changes == ["stop model.service", "poweroff"]


def test_a_shutdown_that_is_called_off_in_time_starts_the_work_again(agent, systemd):
    systemd.mark("model.service", "active")
    agent.grant(shut_down=True)
    assert agent.settle() == "shutting_down"
    agent.grant()
    assert (agent.settle(5), systemd.active) == ("allowed", {"model.service"})
    assert "poweroff" not in systemd.changes


@pytest.fixture
def fill_disk(monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    def fill(*modules):
        for module in modules:
            monkeypatch.setattr(f"rackwright.power.agent.{module}.write_atomically", refuse)

    return fill


@pytest.mark.parametrize("modules", [("store",), ("store", "gate")])
def test_a_stop_that_cannot_be_stored_stops_work_and_is_never_called_done(agent, systemd, fill_disk, modules):
    systemd.mark("model.service", "active")
    fill_disk(*modules)
    agent.offer(stop="emergency")
    assert (agent.settle(), systemd.active) == ("stopping", set())
    systemd.mark("model.service", "active")
    assert (agent.settle(STOP_PATIENCE_SECONDS), systemd.active) == ("unstoppable", set())
    agent.offer(stop=None)
    assert (agent.settle(), systemd.active) == ("allowed", {"model.service"})


def test_a_start_that_cannot_be_stored_starts_nothing(agent, systemd, fill_disk):
    systemd.mark("model.service", "active")
    agent.offer(stop="emergency")
    agent.settle()
    fill_disk("store")
    agent.offer(stop=None)
    agent.settle()
    assert (agent.gate.is_closed, systemd.active) == (True, set())


@pytest.mark.parametrize(("modules", "said"), [(("store", "gate"), "shutting_down"), (("gate",), "stopping")])
def test_a_full_disk_does_not_delay_a_shutdown(agent, systemd, fill_disk, modules, said):
    systemd.mark("model.service", "active")
    fill_disk(*modules)
    agent.offer(stop="emergency")
    agent.grant(shut_down=True)
    assert agent.settle() == said
    agent.settle(1)
    assert systemd.changes == ["stop model.service", "poweroff"]


@pytest.fixture
def draining(agent, systemd):
    systemd.mark("model.service", "active"), systemd.mark("model.service", "slow")
    agent.node.cards[0].pids = {1}
    agent.offer(stop="emergency")
    assert agent.settle() == "stopping"
    return systemd.mark("model.service", "draining")


def test_a_unit_may_drain_for_its_whole_stop_timeout(agent, systemd, draining, caplog):
    unit = (Path(__file__).parents[2] / "roles/serving/files/rackwright-model@.service").read_text()
    assert agent.settle(int(re.search(r"TimeoutStopSec=(\d+)\n", unit)[1])) == "stopping"
    draining.unlink()
    assert agent.settle(2) == "stopping"
    agent.node.cards[0].pids = set()
    assert (agent.settle(1), systemd.changes) == ("stopped", ["stop model.service"])
    assert "failed" not in "".join(each.message for each in caplog.get_records("setup"))


def test_a_process_that_outlasts_the_drain_is_unstoppable(agent, draining):
    agent.settle(STOP_PATIENCE_SECONDS)
    draining.unlink()
    assert (agent.settle(), agent.settle(5)) == ("stopping", "unstoppable")


@pytest.mark.usefixtures("draining")
def test_a_unit_that_drains_for_ever_is_unstoppable(agent):
    assert agent.settle(DRAIN_PATIENCE_SECONDS) == "unstoppable"


@pytest.mark.usefixtures("draining")
def test_a_shutdown_does_not_wait_for_a_drain(agent, systemd):
    agent.grant(shut_down=True)
    agent.settle(15), agent.settle(1)
    assert systemd.changes == ["stop model.service", "poweroff"]
