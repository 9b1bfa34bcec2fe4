"""Whatever a file or a server holds, its reader gives a sound result or refuses it with a message."""

import json
import math
import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qual.errors import InputError
from rackwright.bench.compare import compare
from rackwright.bench.cost import Prices
from rackwright.bench.endpoint import read_key
from rackwright.bench.events import EventParser
from rackwright.bench.page import comparison_page, result_page
from rackwright.bench.report import Terms, WorkloadRecord, judge
from rackwright.bench.storage import read_result
from rackwright.bench.summary import Objectives
from rackwright.bench.sweep import result_of
from rackwright.bench.terminal import comparison_text, result_text
from rackwright.bench.workloads.reading import read_workload
from rackwright.bench.workloads.scaling import TEMPLATE_TOKENS, fit_to_context
from rackwright.bench.workloads.tracefile import MAX_TOKENS
from tests.bench.mock_endpoint import DONE, Server, Unframed, delta, usage
from tests.bench.reported import busy_rack, report, requests, serving_site, status_of, steady_telemetry
from tests.bench.workloads.support import all_turns
from tests.bench.workloads.test_reading import AZURE, lines, request, row, session, sub_agent
from tests.fuzzing import fuzz

ODD_VALUES = st.sampled_from(
    [
        *(None, True, "", "7", "\ud800", "\x1b[2J", [], [[]], [None], {}, {"requests": []}),
        *(0, -1, 1, 0.5, 1e-9, 5e-324, 10**7, 10**10, 10**30, 10**400, 1e308, -1e308, math.inf, math.nan),
    ]
)
ODD_BYTES = st.binary(max_size=3) | st.sampled_from(
    [b"", b'"', b",", b";", b"\r", b"\n", b"\r\n", b"\0", b"\xff\xfe", b"-", b"e9", b"9" * 12, b"[", b"}"]
)
PLACES = st.integers(0, 1 << 16).map(lambda number: number * 7919)  # small numbers are the likeliest
NEW_VALUES = st.lists(st.tuples(PLACES, ODD_VALUES), max_size=3)
NEW_BYTES = st.lists(st.tuples(PLACES, st.integers(0, 4), ODD_BYTES), max_size=3)


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


def with_values(document, changes):
    document = json.loads(json.dumps(document))
    places = list(places_in(document))
    for at, value in changes:
        parent, key = places[at % len(places)]
        parent[key] = value
    return document


def with_bytes(content, changes):
    for at, length, new in changes:
        at %= len(content) + 1
        content = content[:at] + new + content[at + length :]
    return content


def cut(content, places):
    edges = sorted({0, len(content), *(each % (len(content) + 1) for each in places)})
    return [content[start:end] for start, end in pairwise(edges)]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzzing") / "given"


def read_or_none(read, file, content):
    file.write_bytes(content)
    try:
        return read(file)
    except InputError as error:
        message = str(error)
    assert file.name in message
    assert message.isprintable()
    return None


DELEGATION = sub_agent(request(1), request(3, think_time=1), t=9, duration_ms=4000, status="completed")
WEKA = [session(request(0, api_time=2), DELEGATION, request(12, 200, think_time=3)), session(request())]
MOONCAKE = [row(0, 1100, hash_ids=[0, 1, 2]), row(1500, hash_ids=[0, 3])]
TRACES = st.one_of(
    *(
        NEW_VALUES.map(lambda changes, records=each: lines(*with_values(records, changes)).encode())
        for each in (WEKA, MOONCAKE)
    ),
    *(
        st.builds(with_bytes, st.just(text.encode()), NEW_BYTES)
        for text in (lines(*WEKA), json.dumps(MOONCAKE), AZURE, AZURE.replace(",", ";"))
    ),
)


@fuzz(300)
@given(TRACES)
def test_a_trace_is_refused_or_can_be_scaled_and_replayed(file, content):
    if workload := read_or_none(lambda path: read_workload([path]), file, content):
        assert len({each.name for each in workload.sessions if each.turns}) == len(workload.sessions) > 0
        assert all(0 <= (each.start_seconds or 0) < math.inf for each in workload.sessions)
        for turn in all_turns(workload):
            assert 1 <= turn.output_tokens <= MAX_TOKENS
            assert max(1, len(turn.blocks) * workload.block_tokens) <= turn.input_tokens <= MAX_TOKENS
            assert 0 <= turn.pause_seconds < math.inf
        scaled = fit_to_context(workload, 200)
        assert WorkloadRecord.of(scaled).requests == len(all_turns(workload))
        assert (
            max(each.input_tokens + each.output_tokens for each in all_turns(scaled)) <= 200 - TEMPLATE_TOKENS
        )


@fuzz(100)
@given(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), NEW_BYTES)
def test_a_key_is_refused_or_fits_a_header(file, encoding, changes):
    key = read_or_none(read_key, file, with_bytes("sk-1\r\n".encode(encoding), changes))
    assert key is None or re.fullmatch("[!-~]+", key)


@pytest.fixture(scope="module")
def stored():
    site = serving_site(1)
    terms = Terms(objectives=Objectives(ttft_ms=200), prices=Prices(per_kwh=0.3, per_gpu_hour=1))
    telemetry = steady_telemetry(status_of(busy_rack(site)), seconds=0)
    return report(requests(2), site=site, telemetry=telemetry, terms=terms).model_dump(mode="json")


@fuzz(150)
@given(changes=NEW_VALUES)
def test_a_stored_run_is_refused_or_can_be_shown_compared_and_judged_again(file, stored, changes):
    if run := read_or_none(read_result, file, json.dumps(with_values(stored, changes)).encode()):
        comparison = compare(run, run, ("a", "b"))
        texts = [comparison_text(comparison, [run]), comparison_page(comparison, run, run)]
        if run.raw:
            again = judge(run, run.raw, run.terms)
            assert again.requests == sum(each.measured for each in run.raw.measurements.requests)
            texts += [
                result_text(again),
                result_page(again),
                result_of([again] * 2, [1, 2]).model_dump_json(),
            ]
        assert all(text.encode() for text in [*texts, comparison.model_dump_json()])


EVENT_PIECES = [
    b"data",
    b"data:",
    b"error:",
    b":",
    b" ",
    b"\r",
    b"\n",
    b"\n\n",
    b"\xff",
    b"\xef\xbb\xbf",
    b"a",
]


@fuzz(200)
@given(st.lists(st.sampled_from(EVENT_PIECES), max_size=40).map(b"".join), st.lists(PLACES, max_size=20))
def test_events_are_the_same_however_the_stream_is_cut(stream, places):
    parser = EventParser()
    events = [data for read in cut(stream, places) for data in parser.feed(read)]
    assert events == EventParser().feed(stream)
    assert not any(b"\r" in each for each in events)


CHUNKS = [
    json.loads(each.removeprefix(b"data:"))
    for each in (
        *[delta(content="word")] * 3,
        delta("length", tool_calls=[{"function": {"name": "f", "arguments": "{}"}}]),
        usage(4, prompt_tokens_details={"cached_tokens": 8}),
    )
] + [{"timings": {"cache_n": 8, "prompt_n": 92, "predicted_n": 4}}]


def answered_with(reads):
    steps = [step for read in reads for step in (Unframed(read), 0.01)]
    (seen,) = Server([0.01, *steps]).measure().requests
    assert seen.failure or seen.due_seconds < seen.first_token_seconds <= seen.last_token_seconds
    assert seen.detail.isprintable()
    assert json.loads(report((seen,)).model_dump_json())["requests"] == 1
    return seen


def framed(body):
    return b"%x\r\n%s\r\n" % (len(body), body)


@fuzz(30)
@given(NEW_VALUES, st.lists(PLACES, max_size=6))
def test_an_answer_counts_the_same_whether_or_not_its_chunks_skip_the_parser(changes, places):
    reads = [framed(b"data: %s\n\n" % json.dumps(each).encode()) for each in with_values(CHUNKS, changes)]
    reads.append(framed(DONE))
    one, other = answered_with(reads), answered_with(cut(b"".join(reads), places))
    for name in ("failure", "chunks", "characters", "finish_reason", "input_tokens", "output_tokens"):
        assert getattr(one, name) == getattr(other, name)


def test_a_finish_reason_that_is_no_text_does_not_cost_the_report():
    odd = b'data: {"choices": [{"delta": {"content": "a"}, "finish_reason": "\\ud800"}]}\n\n'
    assert answered_with([framed(odd), framed(DONE)]).finish_reason == "?"


@fuzz(50)
@given(st.integers(0, 4), NEW_BYTES)
def test_damaged_http_chunks_end_the_request_and_add_no_output(at, changes):
    reads = [framed(each) for each in (*[delta(content="word")] * 4, DONE)]
    reads[at] = with_bytes(reads[at], changes)
    assert answered_with(reads).chunks <= 4
