import json
from datetime import time
from random import Random

import pytest
from typer.testing import CliRunner

from qual.errors import InputError
from qual.measurements import GpuMeasurements, Measurements, SweepPoint
from qual.report import Report
from rackwright.cli.app import app
from rackwright.power.allocation.curves import curves_of
from rackwright.power.allocation.reported import read_curves
from rackwright.power.what_if import inputs
from rackwright.power.what_if.answer import answer
from rackwright.power.what_if.inputs import parse_budgets, parse_moment, read_demand
from rackwright.power.what_if.text import draw
from rackwright.site.model import Group
from tests.power.planning import Desk, fitting_site, reference_rack
from tests.site.sites import headrooms

SITE = reference_rack()


def limits(answered):
    return {name: node["limits_watts"] for name, node in answered["nodes"].items()}


def ask(wanted, budgets=None, at=time(12), **group):
    site = SITE.model_copy(
        update={"groups": {"rack1": Group(budget_watts=17000, reserve_percent=3, **group)}}
    )
    return answer(site, {name: [wanted.get(name, 0)] * 4 for name in site.nodes}, budgets or {}, at, None)


def test_the_command_answers_for_the_example(tmp_path):
    (tmp_path / "demand.json").write_text(
        '{"node01.example.invalid": [500, 380, 200, 0]}', encoding="utf-8-sig"
    )
    arguments = ["-i", "inventory/example", "--demand", str(tmp_path / "demand.json"), "--json"]
    answered = json.loads(CliRunner().invoke(app, ["power", "what-if", *arguments]).stdout)
    assert limits(answered)["node01.example.invalid"] == [450, 405, 329, 329]
    assert "GPU 2, 3: that is its share" in draw(answered)


@pytest.mark.parametrize("seed", range(30))
def test_limits_fit_and_give_each_gpu_its_wish_or_its_share(seed):
    random = Random(seed)
    site = fitting_site(random, random.randint(1, 8), priorities=(0, 1), teams=seed % 2)
    demand = {
        name: [random.choice([0, random.uniform(0, 700)]) for _ in range(node.profile.gpu_count)]
        for name, node in site.nodes.items()
    }
    answered = answer(site, demand, {}, time(0), None)
    assert min(left for left, _ in headrooms(site, limits(answered)).values()) > -0.001
    for name, node in answered["nodes"].items():
        profile = site.nodes[name].profile
        for limit, wanted, share in zip(
            node["limits_watts"], demand[name], node["safe_limits_watts"], strict=True
        ):
            assert max(min(wanted, share), profile.power_floor_watts) <= limit <= profile.power_limit_watts


def test_the_live_planner_settles_where_the_answer_says():
    wanted = {"n0": 700, "n1": 700, "n2": 335, "n3": 200} | dict.fromkeys(["n4", "n5", "n6", "n7"], 700)
    desk = Desk(SITE)
    for name, watts in wanted.items():
        desk.want(watts, name)
    desk.run(60)
    for name, watts in limits(ask(wanted)).items():
        assert desk.of(name) == pytest.approx(watts, abs=10)


def test_modes_budgets_and_hours_count():
    assert limits(ask({"n0": 450}, mode="static"))["n0"] == [329] * 4
    observed = ask({"n0": 450}, mode="observe")
    assert limits(observed)["n0"] == [450] * 4
    assert "what dynamic would do" in observed["notes"][0]
    busy = dict.fromkeys(SITE.nodes, 450)
    assert limits(ask(busy, {"rack1": 15000}))["n0"] == [284] * 4
    evening = {"periods": [{"start": "17:00", "end": "20:00", "budget_watts": 15000}]}
    assert [limits(ask(busy, at=time(hour), schedule=evening))["n0"][0] for hour in (12, 18)] == [329, 284]
    with pytest.raises(InputError, match="floors do not fit"):
        ask(busy, {"rack1": 5000})


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        ('{"n0": NaN}', "n0 wants nan"),
        ('{"n0": 1e999}', "n0 wants inf"),
        ('{"n0": [1, 2, 3, -4]}', "n0 wants -4"),
        ('{"n0": "450 W"}', "plain number"),
        ('{"n0": true}', "n0 wants True"),
        ('{"n0": [450]}', "4 GPUs, and the list has 1"),
        ('{"n10\\u001b": 450}', "is not a GPU node"),
        ('{"n0": 1, "n0": 2}', "given twice"),
        ('{"n0": [450', "not valid JSON"),
        ('{"n0": 0450}', "not valid JSON at column 9"),
        ("0x" + "f" * 900, "not valid JSON"),
        ("[450]", "Write an object"),
        ("", "holds nothing"),
        pytest.param(" " * 2000, "larger than", id="huge"),
    ],
)
def test_a_bad_demand_file_gets_one_line(tmp_path, monkeypatch, content, phrase):
    monkeypatch.setattr(inputs, "_MAX_DEMAND_BYTES", 1000)
    (path := tmp_path / "demand.json").write_text(content)
    with pytest.raises(InputError, match=phrase) as caught:
        read_demand(path, SITE)
    assert str(caught.value).startswith(str(path))
    assert str(caught.value).isprintable()


@pytest.mark.parametrize(
    "texts", [["rack1"], ["rack1=nan"], ["rack1=-1"], ["rack2=9"], ["rack1=1", "rack1=2"]]
)
def test_a_bad_budget_is_refused(texts):
    with pytest.raises(InputError, match="--budget"):
        parse_budgets(texts, SITE)


def test_a_budget_is_written_as_in_the_budget_command():
    assert parse_budgets(["rack1=15kW"], SITE) == {"rack1": 15000}


def test_a_bad_time_is_refused():
    with pytest.raises(InputError, match="24-hour clock"):
        parse_moment("6pm")


def test_curves_are_the_measured_points_of_the_gemm_sweep(tmp_path):
    def point(limit_watts, rate, load="compute"):
        return SweepPoint(load=load, asked_watts=450, limit_watts=limit_watts, rate=rate)

    sweep = [point(450, 160), point(450, 900, "memory"), point(300, None), point(None, 9), point(150, 100)]
    gpus = [GpuMeasurements(sweep=sweep), GpuMeasurements(index=1, sweep=sweep[:1])]
    report = Report.model_validate(
        {"node": "n0", "verdict": "pass", "simulated": True, "driver_version": None}
        | {key: [] for key in ("gpus", "findings", "notes", "not_judged")}
        | {"measurements": Measurements(node="n0", started_at="2027-01-01T00:00Z", settings={}, gpus=gpus)}
    )
    with pytest.raises(InputError, match="no NODE/report"):
        read_curves(tmp_path, SITE)
    (tmp_path / "n0").mkdir()
    (tmp_path / "n0/report.json").write_text(report.model_dump_json())
    assert read_curves(tmp_path, SITE) == {"n0": (((150, 100), (450, 160)), ())}
    with pytest.raises(InputError, match="sweep cannot be read"):
        curves_of({"measurements": {"gpus": [{"sweep": [7]}]}})
