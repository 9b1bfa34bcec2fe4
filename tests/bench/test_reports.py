"""Verdicts, stored results, comparisons, and what the terminal and the pages make of them."""

import json
from dataclasses import replace

import pytest

from qual.errors import InputError
from qual.reports.chart import Series, line_chart
from rackwright.bench.charts import run_charts, sweep_charts
from rackwright.bench.compare import compare
from rackwright.bench.figures import number
from rackwright.bench.measurements import Failure
from rackwright.bench.page import comparison_page, result_page
from rackwright.bench.report import Terms, WorkloadRecord
from rackwright.bench.storage import ResultFolder, brief_json, read_result
from rackwright.bench.summary import Objectives
from rackwright.bench.sweep import result_of
from rackwright.bench.terminal import comparison_text, result_text
from rackwright.bench.workloads.model import Session, SubAgent, Turn, Workload
from tests.bench.reported import (
    SCALED,
    busy_rack,
    report,
    requests,
    serving_site,
    status_of,
    steady_telemetry,
)

MARKUP = "</title><img src=x onerror=alert(1)>\x1b[2J"
PROMPT = Terms(objectives=Objectives(ttft_ms=200))


@pytest.fixture(scope="module")
def simulated():
    site = serving_site()
    return report(site=site, telemetry=steady_telemetry(status_of(busy_rack(site, card="RTX (simulated)"))))


def sweep(*users):
    return result_of([report(requests(10 * each), users=each) for each in users], users)


def every_form(result):
    comparison = compare(result, result, ("a", "b"))
    return {
        "terminal": result_text(result),
        "page": result_page(result),
        "json": brief_json(result),
        "compared in the terminal": comparison_text(comparison, result.points),
        "compared on a page": comparison_page(comparison, result, result),
        "compared in json": comparison.model_dump_json(indent=2),
    }


@pytest.mark.parametrize(
    ("sent", "options", "verdict"),
    [
        (requests(), {}, "pass"),
        (requests(99) + requests(1, failure=Failure.SERVER), {}, "fail"),
        (requests(5, failure=Failure.NO_TOKENS), {}, "fail"),
        (requests(5, failure=Failure.CONNECTION), {}, "incomplete"),
        (requests(5, cut_off=True), {}, "incomplete"),
        ((), {}, "incomplete"),
        (requests(chunks=1), {"terms": Terms(objectives=Objectives(tpot_ms=1))}, "incomplete"),
        (requests(), {"interrupted": True}, "incomplete"),
        (requests(99) + requests(1, ttft_seconds=0.3), {"terms": PROMPT}, "pass"),
        (requests(98) + requests(2, ttft_seconds=0.3), {"terms": PROMPT}, "fail"),
        (requests(98) + requests(2, cut_off=True), {"terms": PROMPT}, "fail"),
    ],
)
def test_the_verdict_and_that_every_form_can_show_it(sent, options, verdict):
    run = report(sent, **options)
    assert run.verdict == verdict
    forms = every_form(run)
    assert all(run.reason in forms[each] for each in ("terminal", "page", "json"))


def test_every_form_says_how_the_workload_was_scaled():
    for result in (report(), sweep(1, 2)):
        assert [name for name, text in every_form(result).items() if SCALED not in text] == []


def test_every_form_labels_simulated_gpus(simulated):
    for name, text in every_form(simulated).items():
        assert ('"simulated": true' if "json" in name else "(simulated)") in text, name
    assert not any("(simulated)" in text for text in every_form(report()).values())


def test_the_source_of_the_power_is_stated(simulated):
    assert "not from a meter" in result_text(simulated)
    assert "not from a meter" in result_page(simulated)


def test_other_peoples_text_stays_text():
    run = report(requests(5) + requests(1, failure=Failure.SERVER, detail=MARKUP), model=MARKUP)
    for name, text in every_form(run).items():
        assert "onerror" in text
        assert ("<img" if "page" in name else "\x1b") not in text, name


@pytest.mark.parametrize(
    ("value", "text"),
    [(1234567.8, "1,234,568"), (99.96, "100"), (0.00004567, "0.0000457"), (7, "7"), (0.0, "0")],
)
def test_numbers_keep_three_digits(value, text):
    assert number(value) == text


def test_a_sweep_plots_throughput_against_interactivity():
    slow = tuple(replace(each, last_token_seconds=each.first_token_seconds + 0.99) for each in requests(40))
    chart = next(sweep_charts({"one": [report(requests(10), users=1), report(slow, users=4)]}))
    expected = [(200, 10, "1"), (100, 40, "4")]
    assert chart.traces[0].labels == [(chart.x.at(x), chart.y.at(y), label) for x, y, label in expected]


def test_a_line_breaks_where_nothing_was_measured():
    chart = line_chart("y", "x", [Series("a", [(0, 0), (1, 2), (2, None), (3, 1)])])
    assert [len(piece) for piece in chart.traces[0].pieces] == [2, 1]


def test_the_power_chart_shows_a_gap_as_a_gap():
    site = serving_site()
    telemetry = steady_telemetry(status_of(busy_rack(site)), missing=range(40, 47))
    *_, power = run_charts(report(site=site, telemetry=telemetry))
    assert [len(trace.pieces) for trace in power.traces] == [2, 2]


def test_a_sweep_has_the_fixed_fields_and_is_no_pass_if_cut_short():
    whole = json.loads(brief_json(sweep(1, 2)))
    assert (whole["verdict"], whole["requests"], whole["output_tokens"]) == ("pass", 30, 3000)
    assert whole["ttft_ms"] == pytest.approx({"p50": 100, "p75": 100, "p99": 100})
    short = result_of([report(users=1)], [1, 2])
    assert (short.verdict, short.reason.endswith("Not run: 2.")) == ("incomplete", True)


def test_a_comparison_gives_the_change_and_marks_noise():
    comparison = compare(report(), report(requests(50, ttft_seconds=0.15)), ("a", "b"))
    figures = comparison.pairs[0].figures
    assert figures["output_tokens_per_second"].percent == pytest.approx(-50)
    assert figures["ttft_ms.p50"].percent == pytest.approx(50)
    assert [figures[f"ttft_ms.{each}"].noise for each in ("p50", "p75", "p99")] == [False, False, True]
    assert figures["failed"].percent is None
    assert repr(figures["requests"].b) == "50"
    assert [each[:12] for each in comparison.warnings] == ["As few as 50"]
    enough = report(requests(1000))
    assert compare(enough, enough, ("a", "b")).warnings == []


@pytest.mark.parametrize(
    "turn", [Turn(901, 100), Turn(900, 100, blocks=(1,)), Turn(900, 100, pause_seconds=1)]
)
def test_a_comparison_tells_workloads_apart_by_content(turn):
    other = WorkloadRecord.of(Workload("trace", (Session("s", (turn,)),), 64, False))
    assert "workloads differ" in compare(report(), report(workload=other), ("a", "b")).warnings[0]


def test_workloads_differ_by_whether_a_sub_agent_is_awaited():
    turns = (Turn(9, 1, sub_agents=(SubAgent((Turn(5, 1),), awaited),)) for awaited in (True, False))
    one, other = (WorkloadRecord.of(Workload("trace", (Session("s", (each,)),), 64, False)) for each in turns)
    assert one.fingerprint != other.fingerprint


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"users": 8}, "A: 4 users. B: 8 users"),
        ({"model": "other"}, "models differ"),
        ({"terms": PROMPT}, "objectives differ"),
        ({"interrupted": True}, "B's verdict is incomplete"),
    ],
)
def test_a_comparison_warns_of_what_else_differs(change, warning):
    assert warning in compare(report(), report(**change), ("a", "b")).warnings[0]


def test_sweeps_are_compared_at_the_concurrencies_that_both_have():
    comparison = compare(sweep(1, 2, 4), sweep(2, 4, 8), ("a", "b"))
    assert [pair.concurrency for pair in comparison.pairs] == [2, 4]
    assert comparison.warnings[:2] == [
        "Only A ran at a concurrency of 1.",
        "Only B ran at a concurrency of 8.",
    ]
    with pytest.raises(InputError, match="no concurrency in common"):
        compare(sweep(1, 2), report(users=3), ("a", "b"))


def test_a_result_comes_back_from_disk_and_the_one_before_is_kept(simulated, tmp_path):
    ResultFolder(tmp_path).write(simulated)
    folder = ResultFolder(tmp_path)
    folder.write(sweep(1, 2))
    folder.write(sweep(1, 2, 3))
    assert read_result(tmp_path) == sweep(1, 2, 3)
    assert read_result(tmp_path / "bench.previous.json") == simulated


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_saved_output_of_json_can_be_read(encoding, tmp_path):
    (tmp_path / "a.json").write_text(brief_json(report()), encoding=encoding, newline="\r\n")
    assert read_result(tmp_path / "a.json") == report().model_copy(update={"raw": None})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "does not hold a JSON object"),
        ("<!doctype html>", "does not hold a JSON object"),
        ('{"requests": 1', "cut short"),
        ('{"format": 2}', "format is not 1"),
        ('{"format": 1, "verdict": "pass"}', "requests: Field required"),
        ('{"a":' * 100_000, "not JSON"),
        (None, "No such file"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_file_that_is_no_result_is_refused_with_the_cause(content, cause, tmp_path):
    if content is not None:
        (tmp_path / "bench.json").write_text(content)
    with pytest.raises(InputError, match=f"bench.json: .*{cause}"):
        read_result(tmp_path)
