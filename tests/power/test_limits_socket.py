"""A real agent on the simulated driver, and clients of its socket."""

import json
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import pytest

from rackwright.power.agent import limits_socket
from rackwright.power.agent.ceilings import Ceilings
from tests.power.rig import PATIENCE_SECONDS, Rig, eventually
from tests.site.sites import one_circuit_site

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def rig():
    """Node a runs at 398 W a card. It would get 450 W, were b not on its circuit."""
    # Not tmp_path: a socket's path must be short.
    with tempfile.TemporaryDirectory() as folder, closing(Rig(Path(folder))) as rig:
        rig.controller.serve()
        rig.controller("load-site", stdin=one_circuit_site("a", "b", watts=3900).model_dump_json())
        rig.agent("a").run()
        yield rig


@pytest.fixture
def agent(rig):
    agent = rig.agents[0]
    eventually(lambda: agent.limits() == {398})
    return agent


class Client(socket.socket):
    def __init__(self, path):
        super().__init__(socket.AF_UNIX)
        self.connect(str(path))
        self.settimeout(PATIENCE_SECONDS)

    def answer(self):
        with self.makefile("rb") as lines:
            return json.loads(lines.readline())

    def ask(self, ceilings_watts):
        self.sendall(request(ceilings_watts))
        return self.answer()


def request(ceilings_watts):
    return json.dumps({"format": 1, "ceilings_watts": ceilings_watts}).encode() + b"\n"


def limits(agent):
    return [card.limit_watts for card in agent.cards()]


def bus_ids(agent):
    with Client(agent.limits_socket) as client:
        return list(client.ask({})["shares_watts"])


def test_ceilings_hold_when_answered_and_end_with_their_connection(agent):
    assert agent.limits_socket.stat().st_mode & 0o777 == 0o600
    cards = bus_ids(agent)
    with Client(agent.limits_socket) as first:
        answer = first.ask(dict(zip([*cards, "0000:ff:00.0"], [300, 1, 600, 250.7, 300], strict=True)))
        assert limits(agent) == [300, 150, 398, 250]
        assert answer == {
            "format": 1,
            "limits_watts": dict(zip(cards, limits(agent), strict=True)) | {"0000:ff:00.0": None},
            "shares_watts": dict.fromkeys(cards, 398),
            "granted_watts": dict.fromkeys(cards, 398),
        }
        first.ask({cards[0]: 300})
        assert limits(agent) == [300, 398, 398, 398]
        with Client(agent.limits_socket) as second:
            second.ask({cards[0]: 350, cards[1]: 200})
            assert limits(agent) == [300, 200, 398, 398]
        eventually(lambda: limits(agent) == [300, 398, 398, 398])
    eventually(lambda: agent.limits() == {398})


def test_the_controller_sees_no_fault_and_gives_nothing_away(rig, agent):
    def members():
        return rig.controller("members")

    with Client(agent.limits_socket) as client:
        client.ask(dict.fromkeys(bus_ids(agent), 200))
        fleet = eventually(lambda: (now := members())["nodes"]["a"]["limits_watts"] == [200] * 4 and now)
        assert rig.controller("clearance", "a", "--wait", 60)["limits_watts"] == [398] * 4
    a, b = fleet["nodes"].values()
    assert (a["cleared"], a["problem"], b["waiting_for"], fleet["warnings"]) == (True, None, [], [])
    assert a["reserved_watts"] == b["reserved_watts"] == [398] * 4
    assert [gpu["ceiling_watts"] for gpu in a["gpus"]] == [200] * 4


def test_a_command_beside_the_daemon_moves_a_card_for_one_round_only(agent):
    with Client(agent.limits_socket) as client:
        client.ask(dict.fromkeys(bus_ids(agent), 200))
        assert agent("apply")["limits_watts"] == [398] * 4
        eventually(lambda: agent.limits() == {200})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"hello\n", "Invalid JSON"),
        (b"\xff\x00\n", "Invalid JSON"),
        (b"[" * 5000 + b"\n", "Invalid JSON"),
        (b'{"format": 2, "ceilings_watts": {}}\n', "format"),
        (request({"GPU 0": 300}), "should match pattern"),
        *((request({"0000:01:00.0": watts}), "ceilings_watts") for watts in (0, "300", True, float("nan"))),
        (request({f"0000:{bus:02x}:00.0": 300 for bus in range(65)}), "at most 64"),
        (b" " * 20_000, "longer than 16 KiB"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_garbled_request_is_refused_and_ends_that_clients_ceilings(agent, line, cause):
    with Client(agent.limits_socket) as client:
        client.ask({bus_ids(agent)[0]: 200})
        client.sendall(line)
        assert cause in client.answer()["refused"]
        eventually(lambda: agent.limits() == {398})


def test_clients_that_stall_hold_up_neither_a_repair_nor_another_client(agent):
    path = agent.limits_socket
    with Client(path), Client(path) as halting, Client(path) as deaf:
        halting.sendall(b'{"format": 1, ')
        deaf.settimeout(0.5)
        with suppress(TimeoutError):
            deaf.sendall(request({}) * 20_000)
        agent.on_each_card("nvmlDeviceSetPowerManagementLimit(card, 490_000)")
        eventually(lambda: agent.limits() == {398})
        assert len(bus_ids(agent)) == 4


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_no_ceiling_outlives_the_agent(agent, ending):
    with Client(agent.limits_socket) as client:
        client.ask(dict.fromkeys(bus_ids(agent), 200))
        getattr(agent.daemon, ending)()
        agent.daemon.wait()
        assert agent.limits() == {398 if ending == "terminate" else 200}
        agent.run()
        assert agent.limits() == {398}
        assert client.recv(1) == b""
    assert len(bus_ids(agent)) == 4


def test_a_request_and_a_closed_connection_each_start_a_round_at_once():
    rounds = []
    ceilings = Ceilings(lambda: rounds.append(None))
    applied = [ceilings.replace("sweep", {"card": 200}), ceilings.replace("burn", {}, full_power=True)]
    assert (len(rounds), ceilings.take()) == (2, ({"card": 200}, True, applied))
    ceilings.drop("burn")
    assert (len(rounds), ceilings.take()) == (3, ({"card": 200}, False, []))
    ceilings.drop("sweep")
    assert (len(rounds), ceilings.take()) == (4, ({}, False, []))


def test_clients_past_the_limit_are_refused(rig, monkeypatch):
    monkeypatch.setattr(limits_socket, "MAX_CLIENTS", 2)
    limits_socket.serve(path := rig.folder / "full.sock", Ceilings(lambda: None))
    with Client(path), Client(path), Client(path) as third:
        assert "2 clients already" in third.answer()["refused"]


def test_a_socket_that_cannot_be_had_is_logged_and_nothing_is_replaced(rig, agent, caplog):
    (file := rig.folder / "notes").write_text("mine")
    for path in (agent.limits_socket, file, rig.folder / "absent/limits.sock"):
        limits_socket.serve(path, Ceilings(lambda: None))
    assert caplog.text.count("No power sweep can run") == 3
    assert (file.read_text(), len(bus_ids(agent))) == ("mine", 4)


def start_qual(agent, out, **environment):
    command = [sys.executable, "-m", "qual", "run", "--level=quick", "--expect-limits=398,398,398,398"]
    environment |= {"QUAL_AGENT_SOCKET": str(agent.limits_socket), "QUAL_BURN_SECONDS": "1"}
    environment["QUAL_POWER_WAIT_SECONDS"] = "0"  # b is silent, so it lends nothing
    environment = agent.environment | environment
    return subprocess.Popen([*command, f"--out={out}"], env=environment, stdin=subprocess.DEVNULL)


def test_qual_sweeps_through_the_agent_and_a_kill_leaves_every_card_at_its_share(agent, tmp_path):
    logged_before = len(agent.log.read_text())
    assert start_qual(agent, tmp_path, QUAL_PROFILE="rtx4090x4").wait() == 0
    report = json.loads((tmp_path / "report.json").read_text())
    (warning,) = report["findings"]
    assert "burnt at the safe share of 398 W, not at 450 W" in warning["message"]
    for gpu in report["measurements"]["gpus"]:
        swept = [(point["asked_watts"], point["limit_watts"]) for point in gpu["sweep"] if point["rate"]]
        assert all(asked == held for asked, held in swept)
        assert min(swept) < max(swept) == (398, 398)
    eventually(lambda: agent.limits() == {398})

    qual = start_qual(agent, tmp_path, QUAL_SWEEP_SECONDS="5")
    try:
        eventually(lambda: max(agent.limits()) < 398)
    finally:
        qual.kill()
    assert qual.wait() == -signal.SIGKILL
    eventually(lambda: agent.limits() == {398})
    log = agent.log.read_text()[logged_before:]
    assert "a client's ceiling" in log
    assert "drift" not in log
