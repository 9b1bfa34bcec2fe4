"""Rules that the virtual fleet's even requests do not reach."""

import pytest

from rackwright.bench.distribution import Percentiles
from rackwright.bench.integration import Window
from rackwright.bench.measurements import Request
from rackwright.capacity.validation import figures
from rackwright.capacity.validation.evidence import verdict_of
from rackwright.capacity.validation.judge_step import judge_step, throughput_percent
from tests.capacity.validation.fleet import THRESHOLDS, approval_of_three


@pytest.fixture
def steps():
    evidence = approval_of_three()
    return evidence.baseline, evidence.steps[-1].figures


def with_times(step, **milliseconds):
    times = {name: Percentiles(p50=ms[0], p75=ms[1], p99=ms[2]) for name, ms in milliseconds.items()}
    return step.model_copy(update={"summary": step.summary.model_copy(update=times)})


def with_nodes(step, field, *values):
    pairs = zip(step.nodes.items(), values, strict=True)
    nodes = {name: each.model_copy(update={field: value}) for (name, each), value in pairs}
    return step.model_copy(update={"nodes": nodes})


@pytest.mark.parametrize(
    ("before", "after", "lag", "verdict"),
    [
        ((1000, 1000, 1000), (1050, 1050, 1100), 0, "pass"),
        ((1000, 1000, 1000), (1000, 1051, 1051), 0, "fail"),
        ((1000, 1000, 1000), (1000, 1000, 1101), 0, "fail"),
        ((20, 20, 20), (30, 30, 30), 0, "pass"),
        ((20, 20, 20), (31, 31, 31), 0, "fail"),
        ((20, 20, 20), (60, 60, 60), 40, "incomplete"),
        ((20, 20, 20), (600, 600, 600), 40, "fail"),
    ],
)
def test_a_rise_in_the_time_to_first_token(steps, before, after, lag, verdict):
    baseline, step = (
        with_times(steps[0], ttft_ms=before),
        with_times(steps[1], ttft_ms=after, client_lag_ms=[lag] * 3),
    )
    assert verdict_of(judge_step(step, baseline, THRESHOLDS)) == verdict


def test_an_added_node_with_heavy_sessions_does_not_hide_a_loss(steps):
    baseline = with_nodes(steps[0], "tokens_per_second", 900, 100)
    assert throughput_percent(with_nodes(steps[1], "tokens_per_second", 810, 90, 810), baseline) == 90


def test_an_uneven_spread_is_no_pass(steps):
    requests = steps[1].nodes["c"].requests
    step = with_nodes(steps[1], "answered", requests, requests, requests - 1)
    assert verdict_of(judge_step(step, steps[0], THRESHOLDS)) == "incomplete"


def test_a_baseline_below_its_full_limits_is_no_baseline(steps):
    held_back = steps[0].model_copy(
        update={"power": steps[0].power.model_copy(update={"below_full_limit": ("a",)})}
    )
    assert verdict_of(judge_step(held_back, None, THRESHOLDS)) == "incomplete"


def test_no_sample_at_all_is_no_pass(steps):
    power = figures.power_figures(approval_of_three().boundary, 3, [], Window(0, 2))
    checks = judge_step(steps[1].model_copy(update={"power": power}), steps[0], THRESHOLDS)
    assert {each.verdict for each in checks if each.area == "reserve"} == {"incomplete"}


@pytest.mark.parametrize(("added", "verdict"), [(86, "pass"), (84, "fail")])
def test_the_mean_does_not_hide_a_slow_node(steps, added, verdict):
    baseline = with_nodes(steps[0], "tokens_per_second", 100, 900)
    step = with_nodes(steps[1], "tokens_per_second", 100, 900, added)
    assert throughput_percent(step, baseline) > 98
    assert verdict_of(judge_step(step, baseline, THRESHOLDS)) == verdict


@pytest.mark.parametrize(("last_token_seconds", "failed"), [(899, 0), (200, 1), (None, 1)])
def test_a_long_answer_is_no_failure_and_a_hung_one_is(last_token_seconds, failed):
    request = Request("s", 0, 1, 1, last_token_seconds=last_token_seconds, ended_seconds=900, cut_off=True)
    assert figures.failures([request])[0] == failed
