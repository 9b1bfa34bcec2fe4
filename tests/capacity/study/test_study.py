import json
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from typer.testing import CliRunner

from qual.errors import InputError
from rackwright.capacity.model.deployment import Serving
from rackwright.capacity.simulation.load import Load
from rackwright.capacity.simulation.run import Dynamic, Fixed, simulate
from rackwright.capacity.study import course, running, wording
from rackwright.capacity.study.assembly import assemble
from rackwright.capacity.study.goals import Goals
from rackwright.capacity.study.judging import holding, judge, largest_held
from rackwright.capacity.study.measuring import measure_case
from rackwright.capacity.study.page import page
from rackwright.capacity.study.pool import Job, runner
from rackwright.capacity.study.question import hours_for, replicas_in
from rackwright.capacity.study.report import Change, Report
from rackwright.capacity.study.terminal import draw
from rackwright.capacity.study.wiring import advise_wiring
from rackwright.cli.capacity import command
from rackwright.power.allocation.planner import DemandPlanner
from rackwright.site.served import default_models
from tests.capacity.model.test_qualification_calibration import swept
from tests.capacity.study.studies import REPLICA, WORKLOAD, fleets_of, node, question, rack
from tests.qual import records
from tests.qual.fleets import store

# Three nodes fit at 450 W, four at 340 W, and seven at the floors.
SMALL = rack(4, budget_watts=7000)
INVENTORY = """
gpu_nodes:
  vars: {node_profile: rtx5090x4, power_group: rack1, power_groups: {rack1: {budget_watts: 4000}}}
  hosts: {n1.invalid: {}}
"""


@pytest.fixture(scope="module")
def report():
    return running.run_study(question(SMALL), processes=1)


def test_the_uniform_limit_costs_what_the_curve_says(report):
    assert [each.limits_watts for each in report.fleets.values()] == [(450, 450), (340, 340), (150, 450)]
    static, uniform, dynamic = report.cases["uneven"].fleets.values()
    assert uniform.against["static"]["ttft_ms.p50"].percent == pytest.approx(100 * (450 / 340 - 1), abs=3)
    assert (static.gpus, uniform.gpus, dynamic.gpus) == (12, 16, 16)
    assert uniform.limit_changes_per_gpu_minute == 0
    assert report.exceeded == []
    assert list(report.cases) == ["uneven", "coinciding", "constant"]


def test_the_static_fleet_is_the_same_loads_at_the_full_limit_scaled_to_its_nodes(report):
    asked = question(SMALL)
    full = Fixed({(name, number): 450 for name in SMALL.nodes for number in range(4)})
    run = simulate(SMALL, asked.replicas_of(SMALL), WORKLOAD, asked.load, full, seconds=180, seed=0)
    static = report.cases["uneven"].fleets["static"]
    assert static.output_tokens_per_second == pytest.approx(run.requests.output_tokens.sum() / 180 * 3 / 4)
    assert static.mean_watts == pytest.approx(run.mean_watts.sum() * 3 / 4)
    assert static.e2e_ms.p50 == pytest.approx(1000 * np.median(run.requests.e2e_seconds), rel=0.02)


def test_a_kind_of_node_that_the_static_fleet_lacks_adds_nothing_to_it():
    larger = rack(0, nodes={"whole": node(), "lame": node(disabled_gpus=(3,))})
    replicas = dict.fromkeys(larger.nodes, replace(REPLICA, gpus=1))
    run = simulate(larger, replicas, WORKLOAD, question(SMALL).load, Fixed({}), seconds=60, seed=0)
    runs = dict.fromkeys(("static", "uniform", "dynamic"), (run,))
    case = measure_case("uneven", rack(0, nodes={"whole": node()}), larger, runs, seed=0)
    own_tokens = run.requests.output_tokens[run.requests.node == 0].sum()
    assert case.fleets["static"].output_tokens_per_second == pytest.approx(own_tokens / 60)
    assert case.fleets["uniform"].against["static"]["gpus"].percent == 75


def with_change(case, measure, change, against="static"):
    """Every other change is surely nil."""
    case = case.model_copy(deep=True)
    for changes in case.fleets["dynamic"].against.values():
        changes.update(dict.fromkeys(changes, Change(percent=0, low_percent=0, high_percent=0)))
    changes = case.fleets["dynamic"].against[against]
    del changes[measure]
    if change:
        changes[measure] = Change(percent=change[1], low_percent=change[0], high_percent=change[2])
    return case


@pytest.mark.parametrize(("peaks", "against", "measure", "change", "said"), [
    ("uneven", "static", "ttft_ms.p99", (8, 9, 10), "met"),
    ("uneven", "static", "ttft_ms.p99", (8, 9, 11), "met?"),
    ("uneven", "static", "ttft_ms.p99", (None, 1, None), "met?"),
    ("uneven", "static", "e2e_ms.p75", (4, 6, 9), "missed?"),
    ("uneven", "static", "tpot_ms.p50", (5.1, 6, 9), "missed"),
    ("uneven", "static", "tpot_ms.p50", None, "not measured"),
    ("uneven", "static", "output_tokens_per_second", (40, 41, 42), "met"),
    ("uneven", "static", "output_tokens_per_second", (37, 38, 39), "missed"),
    ("uneven", "uniform", "ttft_ms.p99", (-4, -3, -2), "missed"),
    ("uneven", "uniform", "ttft_ms.p99", (-8, -7, -6), "met"),
    ("coinciding", "uniform", "ttft_ms.p99", (-1, 0, 1), "met"),
    ("coinciding", "uniform", "ttft_ms.p99", (2, 3, 4), "missed"),
])  # fmt: skip
def test_a_verdict_shows_when_its_interval_straddles_the_goal(report, peaks, against, measure, change, said):
    judgements = judge([with_change(report.cases[peaks], measure, change, against)], Goals())
    (found,) = (x for x in judgements if (x.fleet, x.against, x.measure) == ("dynamic", against, measure))
    assert wording.verdict_text(found) == said


@pytest.mark.parametrize(("change", "first_words"), [
    ((1, 2, 3), "Yes: 4 nodes fit, 1 more than the 3"), ((1, 2, 6), "Too close to call"),
    ((1, 6, 7), "Too close to call"), ((6, 7, 8), "Only at a cost"), (None, "Unknown"),
    ((None, 200, None), "Too short to call"),
])  # fmt: skip
def test_the_headline_is_a_yes_only_beyond_doubt(report, change, first_words):
    report = report.model_copy(deep=True)
    case = with_change(report.cases["uneven"], "ttft_ms.p50", change)
    report.growth.sizes[0].holding["dynamic"] = holding([case], "dynamic", Goals())
    assert wording.headline(report).startswith(first_words)


@pytest.mark.parametrize(("uniform", "dynamic", "first_words", "said"), [
    ((1, 2, 3), (1, 2, 3), "Yes", "uniform limit alone keeps the latency goals. Dynamic control kept them."),
    ((1, 2, 3), (6, 7, 8), "Yes", "Dynamic control missed them."),
    ((1, 2, 6), (1, 2, 3), "Yes", "A uniform limit kept them, within noise."),
    ((1, 2, 6), (6, 7, 8), "Too close", "missed the latency goals. A uniform limit kept them, within noise."),
])  # fmt: skip
def test_the_headline_says_when_a_uniform_limit_will_do(report, uniform, dynamic, first_words, said):
    report = report.model_copy(deep=True)
    for fleet, change in ("uniform", uniform), ("dynamic", dynamic):
        case = with_change(report.cases["uneven"], "ttft_ms.p50", change)
        wording.main_size(report).holding[fleet] = holding([case], "dynamic", Goals())
    assert wording.headline(report).startswith(first_words)
    assert said in wording.headline(report)


def test_a_goal_that_is_missed_within_noise_is_counted_as_missed(report):
    judgements = judge([with_change(report.cases["coinciding"], "ttft_ms.p50", (4, 9, 14))], Goals())
    said = " ".join(wording.answer(report.model_copy(update={"judgements": list(judgements)})))
    assert "1 missed within noise" in said


def test_rewiring_is_compared_with_the_uniform_limit_and_not_with_a_higher_floor(report):
    report = report.model_copy(deep=True)
    report.fleets["uniform"].limits_watts, report.wiring.uniform_watts = (340, 400), 360
    next(iter(report.wiring.nodes.values())).simulated_feeds = {"A": "L1", "B": "L1"}
    assert "the uniform limit rises to 360 W" in wording.wiring_text(report)


def notes_of(asked):
    return " ".join(assemble(asked, [], [], advise_wiring(asked.fleets), complete=True).notes)


def test_what_weakens_the_uniform_limit_is_named():
    assert notes_of(question(rack(10))) == ""
    assert "no replica uses" in notes_of(replace(question(SMALL), new_replica=replace(REPLICA, gpus=3)))
    lopsided = rack(0, nodes=rack(7).nodes | {f"late{at}": node("L1", "L1") for at in range(3)})
    assert "Fixed safe shares" in notes_of(question(lopsided))


def test_a_new_node_does_not_take_a_displaced_default_model_for_a_declared_one():
    lame = node(disabled_gpus=(0,), models=default_models(4, (0,)))
    _, new_replica = replicas_in(fleets_of(rack(0, nodes={"lame": lame}), add=1), Serving(), None, ())
    assert new_replica.name == "Llama 3.3 70B AWQ on 4 x RTX 4090"


def test_the_search_costs_no_more_node_hours_than_the_fleet_that_was_asked_about(report, monkeypatch):
    node_hours = {}

    def measure(_, trials, *__):
        node_hours.update({each.nodes: each.nodes * each.hours for each in trials if each.peaks == "uneven"})
        return {each: report.cases[each.peaks] for each in trials}

    monkeypatch.setattr(course, "_measure", measure)
    asked = replace(question(SMALL), fleets=fleets_of(rack(10), nodes=1), hours=240)
    list(course.study(asked, None, None))
    assert max(node_hours) > 7
    assert max(node_hours.values()) == node_hours[1] == 240


@pytest.mark.parametrize(("uniform", "dynamic"), [(7, 7), (7, 9), (8, 12), (11, 14), (18, 18)])
def test_the_search_finds_the_largest_fleet_under_each_control(report, uniform, dynamic):
    def size(nodes):
        first, most = report.growth.sizes[0], {"uniform": uniform, "dynamic": dynamic}
        held = {x: first.holding[x].model_copy(update={"held": nodes <= most[x]}) for x in most}
        return first.model_copy(update={"nodes": nodes, "holding": held})

    sizes = [size(10)]
    while counts := course.next_sizes(sizes, 7, 18):
        sizes += map(size, counts)
    assert [largest_held(sizes, each, 7).nodes for each in ("uniform", "dynamic")] == [uniform, dynamic]
    assert len(sizes) <= 6


def test_loose_goals_grow_the_fleet_to_its_floors():
    goals = Goals(max_latency_rise_percent=1000, max_p99_rise_percent=1000)
    report = running.run_study(replace(question(rack(3, 4600), goals=goals), hours=0.01), processes=1)
    assert [each.nodes for each in report.growth.sizes] == [3, 4, 5]
    assert "5 nodes under dynamic control" in wording.largest_text(report)
    assert page(report).count("<figure") == 2


def test_an_interruption_keeps_the_cases_that_were_done(monkeypatch):
    def interrupt(text):
        if "gain ends" in text:
            raise KeyboardInterrupt

    monkeypatch.setattr(running, "progress", lambda _: nullcontext(interrupt))
    report = running.run_study(replace(question(rack(4, 4600)), hours=0.01), processes=1)
    assert not report.complete
    assert "The search was interrupted" in " ".join(draw(report).split())


def test_processes_give_the_runs_that_one_would():
    asked = question(SMALL)
    jobs = [
        Job(SMALL, asked.replicas_of(SMALL), asked.load, Dynamic(), 30 * each, each, {}) for each in (1, 2)
    ]
    with runner(WORKLOAD, 2) as run_all:
        runs = dict(run_all(jobs))
    for place, job in enumerate(jobs):
        assert np.array_equal(runs[place].requests.e2e_seconds, job.run(WORKLOAD).requests.e2e_seconds)


def test_long_runs_are_split_into_hours_with_seeds_of_their_own():
    class PlannedError(Exception):
        pass

    def refuse(jobs):
        raise PlannedError(jobs)

    with pytest.raises(PlannedError) as planned:
        next(course.study(replace(question(SMALL, seed=1), hours=2.5), refuse, lambda *_: None))
    jobs = [x for x in planned.value.args[0] if x.load.peaks == "uneven" and isinstance(x.limits, Dynamic)]
    assert [each.seconds for each in jobs] == [3600, 3600, 1800]
    assert len({each.seed for each in jobs}) == 3
    with pytest.raises(InputError, match="Give at most 24"):
        hours_for(100, 25)


def test_names_stay_text_and_a_stored_report_reads_back(report, tmp_path):
    report = report.model_copy(update={"workload": "<b>\x1b[2J", "group": "<b>"})
    assert "<b>" not in running.save(report, tmp_path).read_text()
    assert "\x1b" not in draw(report)
    assert draw(report).startswith("SIMULATED. ")
    assert Report.model_validate_json((tmp_path / "capacity.json").read_text()) == report


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr("rackwright.capacity.simulation.load.Load", partial(Load, period_seconds=120))
    (tmp_path / "hosts.yml").write_text(INVENTORY)
    common = [
        "simulate",
        "-i",
        str(tmp_path / "hosts.yml"),
        "--hours",
        "0.03",
        "--processes",
        "1",
        "--sessions",
        "5",
    ]
    return lambda *words: CliRunner().invoke(command, [*common, *map(str, words)])


def test_a_missed_goal_is_an_answer(run, tmp_path):
    result = run("--add", 1, "--min-gain-percent", 150, "--json", "--out", tmp_path / "out")
    answer = json.loads(result.stdout)
    assert result.exit_code == 0
    assert answer == json.loads((tmp_path / "out/capacity.json").read_text())
    assert (answer["format"], answer["simulated"]) == (1, True)
    assert answer["fleets"]["dynamic"]["nodes"] == ["n1.invalid", "n2.invalid"]
    assert {each["verdict"] for each in answer["judgements"] if each["measure"] == "gpus"} == {"missed"}
    assert "no phases to balance" in (tmp_path / "out/capacity.html").read_text()


def test_qualifications_reach_the_model_the_new_nodes_and_the_planner(run, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(running, "run_study", lambda question, _: asked.append(question))
    (tmp_path / "hosts.yml").write_text(INVENTORY.replace("5090", "4090").replace("n1.invalid", "node01"))
    store(tmp_path, records.node(*(swept() for _ in range(4))))
    assert run("--add", 1, "--users-per-replica", 7, "--reports", tmp_path).exception.exit_code == 3
    (question,) = asked
    assert question.new_replica == question.replicas["node01"]
    assert "site" in {each.kind for each in question.new_replica.basis}
    assert [len(each) for each in question.curves["node01"]] == [6] * 4
    assert next(question.models()).peak_users == 7


def test_a_planner_that_overspends_fails_the_command(run, monkeypatch):
    class Greedy(DemandPlanner):
        def plan(self, situation):
            return super().plan(replace(situation, limit_watts=2 * situation.limit_watts))

    monkeypatch.setattr(course, "Dynamic", lambda: Dynamic(Greedy))
    result = run("--add", 1)
    assert result.exit_code == 1
    assert result.stdout.startswith(
        "SIMULATED. No: a limit was exceeded: group rack1, with 2 nodes under dynamic"
    )


@pytest.mark.parametrize(
    "words", ["--hours nan", "--hours inf", "--add -1", "--users-per-replica 0", "--min-gain-percent nan"]
)
def test_impossible_numbers_are_refused(run, words):
    error = run(*words.split()).exception
    assert isinstance(error, InputError)
    assert str(error).startswith(f"{words.split()[0]} is ")


def test_mistakes_are_found_before_the_run(run, tmp_path, monkeypatch):
    monkeypatch.delattr(running, "run_study")
    assert "rack9: there is no such power group" in str(run("rack9").exception)
    assert "Give one of them" in str(run("--add", 1, "--nodes", 2).exception)
    result = run("--out", tmp_path / "hosts.yml/out")
    assert "cannot be written" in str(result.exception)
