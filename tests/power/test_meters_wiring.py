import asyncio
import json
from collections import Counter

import pytest
import typer
import yaml
from typer.testing import CliRunner

from qual.errors import InputError, UnavailableError
from rackwright.cli.verify_wiring import verify_wiring
from rackwright.power.controller import commands
from rackwright.power.messages import Emergency
from rackwright.site.model import Group
from tests.power.metered_rack import STALE, MeteredRack
from tests.power.miswired import PHASES, SCENES, outcome, three_phase_site

STEP = {"step": ["node0", "A"]}


def busy_rack(**settings):
    rack = MeteredRack(three_phase_site(2, lag_seconds=1, **settings), lag_seconds=1)
    rack.want("node0", 450)
    rack.run()
    return rack


async def answer(rack, request, meanwhile=lambda: None):
    task = asyncio.create_task(rack.watch.verify_wiring(request))
    for second in range(1000):
        await asyncio.sleep(0)
        if task.done():
            assert rack.controller.probes == {}
            return task.result()
        rack.run()
        if second == 3:
            meanwhile()
    raise AssertionError("it never ended")


def command(rack, monkeypatch, *arguments, after_each=lambda: None):
    class ToTheRack:
        def close(self):
            pass

        def ask_json(self, _method, path, body=None):
            if path == "/v1/status":
                return {"nodes": list(rack.nodes)}
            result = json.loads(json.dumps(asyncio.run(answer(rack, json.loads(body)))))
            if "verdict" in result:
                after_each()
            return result

    monkeypatch.setattr("rackwright.cli.remote.connect_as_operator", lambda *_: ToTheRack())
    app = typer.Typer()
    app.command()(verify_wiring)
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def enter_emergency(rack):
    commands.set_emergency(rack.controller, "rack1", Emergency(budget_watts=None, cause="operator"))


@pytest.mark.parametrize("scene", SCENES)
def test_no_seeded_rack_gets_a_wrong_answer(scene):
    tally = Counter(outcome(seed, SCENES[scene])[0] for seed in range(4))
    assert tally["wrong"] == 0
    assert tally["right"] == 4 or scene != "other nodes idle"


def test_right_wiring_passes_and_the_limits_return(monkeypatch):
    rack = busy_rack()
    result = command(rack, monkeypatch, "NODE0", "--json")
    assert (result.exit_code, json.loads(result.stdout)["verdict"]) == (0, "confirmed")
    assert "slows busy GPUs" in result.stderr.splitlines()[0]
    rack.run()
    assert (rack.limits(rack.nodes), rack.controls.tightened_watts) == ({450}, {})


def test_swapped_cables_give_one_line_for_the_inventory(monkeypatch):
    rack = busy_rack()
    rack.cables = {("node0", "A"): "L2", ("node0", "B"): "L1"}
    result = command(rack, monkeypatch, "node0")
    assert result.exit_code == 1
    assert "node0 supply A: MISWIRED: it is on L2, not on L1." in result.stdout
    line = result.stdout.splitlines()[-1].removeprefix("  node0: ")
    assert yaml.safe_load(line) == {"power_feeds": {"A": "L2", "B": "L1"}}


def test_a_refusal_halfway_keeps_what_was_found_and_is_no_pass(monkeypatch):
    rack = busy_rack()
    result = command(rack, monkeypatch, "--json", after_each=lambda: enter_emergency(rack))
    verdicts = [each["verdict"] for each in json.loads(result.stdout)["supplies"]]
    assert (result.exit_code, verdicts) == (3, ["confirmed", *["undecided"] * 3])


@pytest.mark.parametrize(
    ("settings", "spoil", "why"),
    [
        ({"unmetered": ["L1"]}, lambda rack: None, "L1 has no meter"),
        ({"unmetered": ["L3"]}, lambda rack: rack.cables.update({("node0", "A"): "L3"}), "did not follow"),
        ({}, lambda rack: rack.shown.update(L1="1234"), "did not follow"),
        ({}, lambda rack: rack.shown.update(L1=STALE), "no meter with fresh readings"),
        ({}, lambda rack: rack.want("node0", 160), "moved by less than"),
        ({}, lambda rack: rack.cut_off.add("node0"), "silent"),
        ({}, lambda rack: commands.set_maintenance(rack.controller, "node0", "fans"), "(maintenance)"),
        ({}, lambda rack: setattr(rack.nodes["node0"], "wants_full_power", True), "being qualified"),
        ({}, lambda rack: rack.load(three_phase_site(3)), "inventory changed"),
        ({}, enter_emergency, "in an emergency"),
        ({"group": Group(mode="observe")}, lambda rack: None, "mode observe"),
    ],
)
def test_what_cannot_be_told_says_why(settings, spoil, why):
    rack = busy_rack(**settings)
    result = asyncio.run(answer(rack, STEP, lambda: spoil(rack)))
    assert result["verdict"] == "undecided"
    assert why in result["message"]


def test_a_departed_node_that_is_forgotten_meanwhile_ends_the_check():
    rack = busy_rack()
    rack.cut_off.add("node1")
    rack.load(three_phase_site(1, lag_seconds=1))
    rack.run(6)
    result = asyncio.run(answer(rack, STEP, lambda: commands.forget(rack.controller, "node1")))
    assert "inventory changed" in result["message"]


@pytest.mark.parametrize(
    "request_", [{"nodes": ["node9"]}, {"nodes": "node0"}, {"step": ["node0", "C"]}, {"step": 1}, {"x": 1}]
)
def test_a_bad_request_is_bad_input(request_):
    with pytest.raises(InputError):
        asyncio.run(answer(busy_rack(), request_))


def test_it_is_refused_without_meters():
    with pytest.raises(UnavailableError, match="no circuit has a meter"):
        asyncio.run(answer(busy_rack(unmetered=PHASES), {}))


def test_one_runs_at_a_time_and_cancelling_it_frees_the_cards():
    async def scene(rack):
        first = asyncio.create_task(rack.watch.verify_wiring(STEP))
        await asyncio.sleep(0)
        rack.run(2)
        assert rack.nodes["node0"].limits == [150, 150, 450, 450]
        with pytest.raises(UnavailableError, match="already running"):
            await rack.watch.verify_wiring({"step": ["node1", "A"]})
        first.cancel()
        await asyncio.wait([first])
        rack.run(2)
        assert (rack.controller.probes, rack.limits(rack.nodes)) == ({}, {450})
        assert (await answer(rack, STEP))["verdict"] == "confirmed"

    asyncio.run(scene(busy_rack()))
