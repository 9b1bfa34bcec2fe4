import random

import numpy as np
import pytest

from rackwright.bench.distribution import percentiles
from rackwright.bench.measurements import Failure, Measurements, Request
from rackwright.bench.summary import Objectives, Summary, summarize


def request(first=1.0, last=2.0, **fields):
    times = {
        "sent_seconds": 0,
        "first_token_seconds": first,
        "last_token_seconds": last,
        "ended_seconds": last,
    }
    return Request("s", 0, 100, 11, chunks=2, input_tokens=100, output_tokens=11, **times, **fields)


def summary_of(*requests, objectives=None):
    return summarize(Measurements(requests, 0, 0, 10), objectives)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 99, 100, 101, 200, 20_000])
def test_percentiles_are_by_nearest_rank(count):
    values = np.random.default_rng(count).random(count)
    expected = np.percentile(values, [50, 75, 99], method="inverted_cdf")
    assert list(dict(percentiles(values.tolist())).values()) == list(expected)


def test_waits_that_were_not_seen_to_end_do_not_bias_the_percentiles():
    chance = random.Random(4)
    waits = [(chance.expovariate(1), chance.expovariate(0.4)) for _ in range(20_000)]
    ended = [wait for wait, watched in waits if wait <= watched]
    unended = [watched for wait, watched in waits if wait > watched]
    truth = percentiles(wait for wait, _ in waits)
    assert dict(percentiles(ended, unended)) == pytest.approx(dict(truth), rel=0.05)
    assert max(percentiles(ended).p75, percentiles(ended + unended).p75) < 0.8 * truth.p75


def test_goodput_needs_every_objective_and_counts_failures_against_itself():
    slow_start, slow_pace, slow_end = request(3, 3.5), request(0.1, 2), request(2, 3.4)
    requests = (request(), slow_start, slow_pace, slow_end, request(failure=Failure.CUT_STREAM))
    objectives = Objectives(ttft_ms=2500, tpot_ms=150, e2e_ms=3000)
    good = summary_of(*requests, objectives=objectives).goodput
    assert (good.requests, good.share, good.requests_per_second) == (1, 0.2, 0.1)
    assert summary_of(*requests, objectives=Objectives()).goodput is None


def test_a_server_that_leaves_out_a_cached_count_of_zero_is_understood():
    summary = summary_of(request(), request(cached_tokens=80))
    assert (summary.cached_input_tokens, summary.uncached_input_tokens, summary.cached_share) == (
        80,
        120,
        0.4,
    )


def test_answers_that_are_shorter_than_asked_get_a_note():
    short = request()
    short.asked_output_tokens = 44
    assert any("Answers came to 25%" in note for note in summary_of(short).notes)


@pytest.mark.parametrize("requests", [(), (request(),), (request(failure=Failure.SERVER),)])
def test_the_fixed_fields_are_always_stored_and_read_back(requests):
    summary = summary_of(*requests)
    stored = summary.model_dump(mode="json")
    assert {"requests", "failed", "output_tokens", "peak_concurrency"} < set(stored)
    assert set(stored["ttft_ms"]) == {"p50", "p75", "p99"}
    assert Summary.model_validate_json(summary.model_dump_json()) == summary
