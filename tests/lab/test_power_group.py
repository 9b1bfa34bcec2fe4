"""Faults in a tight group, each while leases and loans are in force. The tests run in order.

After each one, every sample of the cards' limits must have fitted every supply, circuit and the group.
"""

import ctypes
import json
import os
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from rackwright.lab import layout, lifecycle, network
from rackwright.lab.machine import all_machines, find_machine
from rackwright.lab.simulator import layout as state_file
from rackwright.power.timing import LEASE_SPAN_SECONDS
from tests.lab.driving import (
    CHECKOUT,
    Site,
    boot_id,
    cards,
    chat,
    eventually,
    host,
    lab,
    reboot,
    undisturbed_marks,
)
from tests.lab.rack import (
    BATTERY_WATTS,
    BORROWERS,
    BUDGET_WATTS,
    LENDERS,
    NODES,
    SHARE_WATTS,
    Rack,
    journal,
    on_each,
    signal_unit,
)
from tests.power.nut_server import NutServer

pytestmark = pytest.mark.lab

site = Site(CHECKOUT)
AGENT, CONTROLLER = "rackwright-agent", "rackwright-controller"


@pytest.fixture(scope="module")
def ups(demo):
    """On the lab's switch, so that it outlasts the control host."""
    place = {"address": network.address(network.HUB_NUMBER), "inside": network.inside(network.HUB)}
    # Not tmp_path: a socket's path must be short.
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(NutServer(Path(folder), {"ups.status": "OL"}, **place)) as server,
    ):
        server.start()
        yield server


@pytest.fixture(scope="module")
def tight_rack(ups, tight_budget):
    if len(all_machines()) == len(NODES):  # this file runs alone
        lab("add", "node04")
        assert site.play(only=["node04"]).exit_code == 0
    rack = Rack({"name": "ups", "host": layout.MIRROR_HOST, "port": ups.port, "stable_seconds": 2})
    with closing(rack.sampler):
        rack.load_site()
        yield rack
    lifecycle.switch_on("control")
    rack.load_site(rack.plain_site)


@pytest.fixture
def rack(tight_rack):
    tight_rack.start_lending()
    yield tight_rack
    samples = tight_rack.sampler.take()
    assert [each for each in samples if each.excess_watts][:3] == []
    assert len(samples) >= 5 * (samples[-1].at_seconds - samples[0].at_seconds), "it saw too little"


def raise_by_hand(node):
    host(node).check_output("nvidia-smi -i 2 -pl 600")


def test_the_sampler_sees_an_excess_where_there_is_one(rack):
    assert not any(each.excess_watts for each in rack.sampler.take())
    signal_unit("node03", AGENT, "STOP")
    try:
        raise_by_hand("node03")
        rack.wait_until(lambda: rack.sampler.now["node03"][2] == 600, seconds=5)
    finally:
        signal_unit("node03", AGENT, "CONT")
    rack.wait_until(lambda: rack.sampler.now["node03"][2] <= SHARE_WATTS)
    assert any(("group", "rack1") in each.excess_watts for each in rack.sampler.take())


@pytest.mark.parametrize("node", ["node01", "node04"], ids=["on a borrower", "on a lender"])
def test_a_limit_raised_by_hand_is_back_within_2_s(rack, node):
    assert not any(each.excess_watts for each in rack.sampler.take())
    since_seconds = time.time()
    raise_by_hand(node)
    time.sleep(2)
    assert rack.sampler.now[node][2] <= (450 if node in BORROWERS else SHARE_WATTS)
    raised_at_seconds = [each.at_seconds for each in rack.sampler.take() if each.limits_watts[node][2] == 600]
    assert max(raised_at_seconds, default=0) - min(raised_at_seconds, default=0) < 2
    assert "drift" in journal(node, AGENT, since_seconds)


@contextmanager
def power_unreadable(node, number):
    gpu_offset = state_file.Node.gpus.offset + number * ctypes.sizeof(state_file.Gpu)
    offset = gpu_offset + state_file.Gpu.faults.offset + state_file.Faults.unsupported.offset
    with find_machine(node).driver_state.open("r+b") as state:
        healthy = os.pread(state.fileno(), 1, offset)
        os.pwrite(state.fileno(), bytes([healthy[0] | state_file.Unsupported.POWER]), offset)
        try:
            yield
        finally:
            os.pwrite(state.fileno(), healthy, offset)


def test_one_card_that_cannot_report_its_power_does_not_blind_the_others(rack):
    def draws_watts():
        return [gpu["draw_watts"] for gpu in rack.status()["nodes"]["node03.lab.invalid"]["gpus"]]

    with power_unreadable("node03", 1):
        lab("load", "on", "node03", "--gpu", 0)
        rack.wait_until(lambda: rack.sampler.now["node03"][0] >= SHARE_WATTS)
        _, blind, *idle = eventually(lambda: (now := draws_watts())[0] > 300 and now, pause_seconds=1)
        assert blind is None
        assert all(0 < watts < 100 for watts in idle)
        rack.wait_until(lambda: max(rack.sampler.now["node03"][2:]) < SHARE_WATTS)


def test_a_borrowers_and_a_lenders_agent_are_killed(rack):
    since_seconds = time.time()
    on_each(["node01", "node03"], lambda node: signal_unit(node, AGENT, "KILL"))
    rack.wait_until(lambda: not rack.borrows("node01"))
    assert rack.lends("node03"), "the loan is on its disk"
    rack.wait_until(rack.is_lending)
    assert "status=9/KILL" in journal("node03", AGENT, since_seconds)


def freeze_until_lowered(rack, node, meanwhile):
    since_seconds = time.time()
    signal_unit(node, AGENT, "STOP")
    assert rack.borrows(node)
    meanwhile()
    rack.wait_until(lambda: not rack.borrows(node), seconds=LEASE_SPAN_SECONDS)
    # What the stop hook printed, so it is not the next agent that did it.
    log = eventually(lambda: '"changes"' in (text := journal(node, AGENT, since_seconds)) and text)
    assert "Watchdog timeout" in log
    hook = json.loads(next(line for line in log.splitlines() if '"changes"' in line))
    assert hook["changed"]
    assert hook["limits_watts"] == [SHARE_WATTS] * 4


def test_a_borrowers_agent_freezes_and_the_lenders_want_their_watts_back(rack):
    freeze_until_lowered(rack, "node01", lambda: [lifecycle.switch_load(node, on=True) for node in LENDERS])
    rack.wait_until(lambda: rack.is_at_share(*NODES))


@pytest.mark.exhaustive
def test_the_controller_is_killed_while_a_borrowers_agent_is_frozen(rack):
    def kill_controller():
        assert rack.borrows("node01")
        host("control").check_output(
            f"systemctl kill --signal=KILL {CONTROLLER}; systemctl stop {CONTROLLER}"
        )

    try:
        freeze_until_lowered(rack, "node02", kill_controller)
        rack.wait_until(lambda: rack.is_at_share(*BORROWERS))
        assert all(map(rack.lends, LENDERS)), "a loan outlasts every lease that rests on it"
        rack.wait_until(lambda: rack.is_at_share(*NODES))
    finally:
        host("control").check_output(f"systemctl start {CONTROLLER}")


@pytest.mark.exhaustive
def test_a_borrower_and_a_lender_are_cut_off(rack):
    lab("link", "off", "node01")
    lifecycle.switch_link("node03", on=False)
    try:
        assert rack.lends("node03")
        rack.wait_until(lambda: rack.is_at_share("node01"))
        rack.wait_until(lambda: rack.is_at_share("node03"))
        rack.wait_until(lambda: rack.borrows("node02") and rack.lends("node04"))
    finally:
        for node in ("node01", "node03"):
            lifecycle.switch_link(node, on=True)


def test_a_borrower_and_a_lender_reboot(rack):
    started_at_seconds = time.monotonic()
    on_each(["node02", "node04"], reboot)
    assert all(on_each(["node02", "node04"], lambda node: eventually(lambda: chat(node), pause_seconds=1)))
    samples = rack.sampler.since(started_at_seconds)
    back_at = max(at for at, each in enumerate(samples) if "node04" not in each.limits_watts) + 1
    assert min(samples[back_at].limits_watts["node04"]) < SHARE_WATTS, "the loan is on its disk"
    assert cards("node02")[0].highest_context_limit_watts <= SHARE_WATTS


@pytest.mark.exhaustive
def test_the_register_is_lost(rack):
    rack.lose_register()
    rack.wait_until(lambda: not any(map(rack.borrows, NODES)))
    rack.enroll()
    rack.wait_until(rack.is_lending)


def test_an_emergency_outlives_the_register(rack):
    site.succeed("rackwright", "power", "emergency", "enter", "--watts", "5000", "--wait", "60")
    rack.hold_to(5000)
    rack.lose_register()
    assert rack.status()["groups"]["rack1"]["emergency"]["budget_watts"] == 5000
    rack.enroll()
    rack.hold_to(BUDGET_WATTS)
    site.succeed("rackwright", "power", "emergency", "leave", "--wait", "60")


@pytest.mark.exhaustive
def test_site_yml_disturbs_no_lease_and_defers_a_node_in_maintenance(rack):
    site.succeed("rackwright", "power", "maintenance", "node04", "--wait", "60")
    before = [undisturbed_marks(node) for node in NODES]
    try:
        first, second = site.play(), site.play()  # the first takes the UPS out, and restores the curves
        assert [undisturbed_marks(node) for node in NODES] == before
        assert not chat("node04")
    finally:
        rack.load_site()
        site.succeed("rackwright", "power", "maintenance", "node04", "--end", "--wait", "60")
    assert first.results == second.results == dict.fromkeys(NODES, "passed") | {"node04": "deferred"}, second
    assert "It is in maintenance" in second.setback("node04")
    assert second.changes == {}
    assert "above its share" not in second.output
    assert all(map(rack.borrows, BORROWERS))


@pytest.mark.exhaustive
def test_the_whole_rack_starts_cold_with_the_controller_down(rack):
    for machine in ("control", *NODES):
        lifecycle.switch_off(machine)
    try:
        on_each(NODES, lifecycle.switch_on)
        assert all(on_each(NODES, lambda node: eventually(lambda: chat(node), pause_seconds=1)))
        assert rack.is_at_share(*BORROWERS)
        assert all(max(rack.sampler.now[node]) <= SHARE_WATTS for node in LENDERS)
        # The engine runs on card 0, which boots at 450 W or more.
        assert all(cards(node)[0].highest_context_limit_watts <= SHARE_WATTS for node in NODES)
    finally:
        lifecycle.switch_on("control")


def test_on_battery_the_least_important_work_stops_and_on_mains_it_starts_again(rack, ups):
    def group():
        return rack.status()["groups"]["rack1"]

    ups.show({"ups.status": "OB"})
    try:
        rack.wait_until(lambda: all(max(rack.sampler.now[node]) < 200 for node in NODES))
        eventually(lambda: not group()["pending_cut"], pause_seconds=1)
        assert (group()["emergency"]["cause"], group()["stopped"]) == ("battery", ["node04.lab.invalid"])
        eventually(lambda: not chat("node04"))
        host("node04").check_output("systemctl start rackwright-model@0")
        assert not host("node04").service("rackwright-model@0").is_running
        assert chat("node03")
        # The stopped node's cards idle at about 20 W.
        cards_watts = sum(sum(rack.sampler.now[node]) for node in NODES[:3]) + 4 * 20
        assert (cards_watts + 4 * 200) / 0.92 <= BATTERY_WATTS
    finally:
        ups.show({"ups.status": "OL"})
    assert eventually(lambda: chat("node04"), pause_seconds=1)


@pytest.mark.exhaustive
def test_on_low_battery_the_nodes_shut_down_and_then_the_controller(rack, ups):
    def stopped_at_seconds(machine, unit):
        options = f"--boot=-1 UNIT={unit}.service JOB_TYPE=stop JOB_RESULT=done --lines=1 --output=short-unix"
        return float(host(machine).check_output(f"journalctl {options}").split()[0])

    before = boot_id("control")
    running = [each.name for each in all_machines() if network.process_ids(each.namespace)]
    ups.show({"ups.status": "OB LB"})
    try:
        eventually(lambda: not any(network.process_ids(each.namespace) for each in all_machines()))
    finally:
        ups.show({"ups.status": "OL"})
        on_each(running, lifecycle.switch_on)  # later files use the same lab
    assert boot_id("control") != before
    assert "The control host shuts down.\n" in journal("control", CONTROLLER, boot=-1), "no node still ran"
    assert stopped_at_seconds("node01", "rackwright-model@0") < stopped_at_seconds("control", CONTROLLER)
    assert eventually(lambda: chat("node01"), pause_seconds=1)
