import json
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest

from rackwright.power.certificates import read_certificate, time_left
from rackwright.power.controller import authority
from rackwright.site.model import Group
from tests.power.rig import eventually
from tests.site.sites import one_circuit_site

pytestmark = pytest.mark.slow


def load(rig, names, *options):
    """One node gets 450 W a card, and two get 398 W."""
    return rig.controller("load-site", *options, stdin=one_circuit_site(*names, watts=3900).model_dump_json())


def bring_up(rig, name):
    agent = rig.agent(name)
    assert agent("join")["changed"]
    agent.run()
    return agent


def clearance(rig, name, wait=60):
    return rig.controller("clearance", name, "--wait", wait)


def test_a_node_joins_holds_its_share_and_needs_no_controller_to_keep_it(rig):
    assert (
        load(rig, "a", "--dry-run") == load(rig, "a") != load(rig, "a") == {"changed": False, "changes": []}
    )
    agent = bring_up(rig, "a")
    assert agent.limits() == {450}
    assert agent("csr") == {"changed": False, "csr": None}
    assert not agent("join")["changed"]
    assert clearance(rig, "a") == {
        "cleared": True,
        "limits_watts": [450] * 4,
        "waiting_for": [],
        "problem": None,
    }
    assert [rig.controller("enroll", "a", "--verdict", "pass")["changed"] for _ in range(2)] == [True, False]
    assert "still reporting" in rig.controller.attempt("forget", "a").stderr

    rig.controller.kill()
    assert rig.controller.attempt("members").returncode == 3
    agent.on_each_card("nvmlDeviceSetPowerManagementLimit(card, 490_000)")
    eventually(lambda: agent.limits() == {450})
    agent.daemon.terminate()
    assert (agent.daemon.wait(), agent.limits()) == (0, {450})
    agent.boot()
    assert agent.limits() == {500}
    assert agent("apply")["limits_watts"] == [450] * 4
    assert agent.limits() == {450}

    rig.controller.serve()
    assert rig.controller("members")["groups"]["rack1"]["members"] == ["a"]


@pytest.mark.parametrize("register_is_lost", [False, True])
def test_a_new_node_is_cleared_only_after_its_neighbour_is_lowered(rig, register_is_lost):
    load(rig, "a")
    old = bring_up(rig, "a")
    old.kill()
    if register_is_lost:
        rig.controller.kill()
        shutil.rmtree(rig.controller.state)
        rig.controller.serve()
    load(rig, "ab")
    new = bring_up(rig, "b")
    waiting = clearance(rig, "b", wait=0)
    assert (waiting["cleared"], waiting["waiting_for"], old.limits()) == (False, ["a"], {450})
    old.run()
    assert clearance(rig, "b")["cleared"]
    assert old.limits() == new.limits() == {398}


def test_a_card_that_ignores_its_limit_keeps_its_node_out(rig):
    load(rig, "a")
    agent = rig.agent("a", {"ignores_limit": True})
    assert agent.attempt("join").returncode == agent.attempt("apply").returncode == 1
    agent.run()
    refused = rig.controller.attempt("enroll", "a", "--verdict", "pass")
    assert refused.returncode == 1
    assert "set to 450 W and reads back 500 W" in refused.stderr


def test_a_hung_card_is_reported_and_the_others_are_limited(rig):
    load(rig, "a")
    agent = rig.agent("a")
    agent("join")
    node = agent.node.model_dump(exclude_unset=True)
    node["gpus"][2]["faults"] = {"hang_after_seconds": 0}
    agent.node = type(agent.node).model_validate(node)
    agent.boot(persistent=(0, 1, 3))
    applied = agent.attempt("apply", "--wait", 0)
    assert applied.returncode == 1
    assert "cannot open GPU 2: the card hangs" in applied.stderr
    assert json.loads(applied.stdout)["limits_watts"] == [450] * 3
    assert agent.limits() == {450, 500}
    agent.run()
    eventually(lambda: "the card hangs" in (clearance(rig, "a", wait=0)["problem"] or ""))
    assert rig.controller("members")["nodes"]["a"]["reserved_watts"][2] > 450
    agent.daemon.terminate()
    assert agent.daemon.wait() == 0


def test_watts_are_lent_and_cut_and_an_emergency_outlasts_the_controller(rig):
    controller, site = rig.controller, one_circuit_site(*"ab", watts=3900)
    controller.load(site.model_copy(update={"groups": {"rack1": Group(emergency_budget_watts=2400)}}))
    pat = controller.certify_operator(rig.folder / "operator")
    a, b = rig.agent("a"), rig.agent("b")
    for agent in (a, b):
        agent.run()
    controller(
        "enroll", "a", "--verdict", "pass", "--curves", stdin=json.dumps([[[200, 90], [450, 160]]] * 4)
    )
    controller.ask("/enroll", node="b", verdict="pass")

    a.work()
    eventually(lambda: a.limits() == {450})
    assert max(b.limits()) <= 347
    b.work()
    eventually(lambda: min(b.limits()) >= 398)
    assert sum(card.limit_watts for each in (a, b) for card in each.cards()) <= 3188, "lower, then raise"

    cut = controller.ask("/v1/budget", pat, group="rack1", watts=3000, wait_seconds=60)
    assert (cut["confirmed"], cut["pending"], cut["cut"], cut["budget_watts"]) == (["a", "b"], {}, None, 3000)
    assert max(a.limits() | b.limits()) == 295

    b.kill()
    entered = controller.ask("/v1/emergency", pat, group="rack1", active=True, wait_seconds=0)
    assert (entered["budget_watts"], entered["stopped"]) == (2400, [])
    assert "b" in entered["pending"]
    assert "b" in entered["cut"]["waiting_for"]
    said = [each["text"] for each in controller.ask("/v1/events?kind=policy&limit=2", pat)["events"]]
    assert [text.endswith("(by pat)") for text in said] == [True, True]
    controller.kill()
    controller.serve()
    b.run()
    eventually(lambda: a.limits() == b.limits() == {226})

    deeper = controller.ask("/v1/emergency", pat, group="rack1", active=True, watts=500, wait_seconds=60)
    assert (deeper["stopped"], deeper["power_off"]) == (["a", "b"], ["b"])
    assert controller.ask("/v1/emergency", pat, group="rack1", active=False)["emergency"] is None


def test_an_agent_renews_its_certificate_by_itself(rig, monkeypatch):
    rig.controller.load(one_circuit_site("a"))
    monkeypatch.setattr(authority, "CERTIFICATE_LIFETIME", timedelta(days=10))
    agent = rig.agent("a")
    assert rig.controller("renew")["renewed"] == ["node a"]
    agent.run()
    eventually(lambda: time_left(read_certificate(agent.credentials.certificate.read_bytes())).days > 700)
    assert clearance(rig, "a")["cleared"]


def test_status_shows_the_fleet_to_an_operator(rig):
    inventory = rig.folder / "inventory"
    rig.controller.certify_operator(inventory / ".operator")
    url = f"https://127.0.0.1:{rig.controller.port}"
    (inventory / "hosts").write_text(f"[control]\njump.invalid power_controller_operator_url={url}\n")
    load(rig, "ab")
    bring_up(rig, "a")
    rig.controller("enroll", "a", "--verdict", "pass")
    withdraw = ("withdraw", "b", "--reason", "[bold]fan[/] :fire:")
    assert rig.controller(*withdraw) == {"changed": False}
    bring_up(rig, "b")
    rig.controller("enroll", "b", "--verdict", "pass")
    assert [rig.controller(*withdraw)["changed"] for _ in range(2)] == [True, False]
    rig.agents[-1].kill()
    eventually(lambda: not rig.controller("members")["nodes"]["b"]["online"])

    def status(*options):
        command = [sys.executable, "-m", "rackwright.cli", "status", "-i", inventory, *options]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    fleet = json.loads(status("--json").stdout)
    assert fleet["groups"]["rack1"]["members"] == ["a"]
    assert [(node["state"], node["online"], node["limits_watts"]) for node in fleet["nodes"].values()] == [
        ("enrolled", True, [398] * 4),
        ("withdrawn", False, [None] * 4),
    ]
    text = status().stdout
    assert "(simulated)" in text
    assert "b: withdrawn: [bold]fan[/] :fire:" in text
    rig.controller.kill()
    unanswered = status()
    assert (unanswered.returncode, unanswered.stdout) == (3, "")
    assert "Traceback" not in unanswered.stderr
