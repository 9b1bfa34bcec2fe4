"""What one answer measures as, with the traps that other load generators fell into."""

import random
from itertools import pairwise

import pytest
from aiohttp import StreamReader, web
from pytest import approx  # noqa: PT013

from rackwright.bench.load import Load
from rackwright.bench.summary import summarize
from tests.bench.mock_endpoint import (
    DONE,
    HANG_UP,
    NO_ANSWER,
    Server,
    Unframed,
    answer,
    arrivals,
    delta,
    event,
    usage,
)

WORD = delta(content="word")


def summary_of(script, *arguments, **options):
    return summarize(Server(script).measure(*arguments, **options))


def test_it_asks_for_exactly_the_recorded_tokens_and_for_the_counts():
    (request,) = (server := Server()).measure().requests
    body = server.seen[0].body
    assert len(body.pop("messages")[0]["content"].split()) == 100
    assert body == {
        "model": "chat",
        "stream": True,
        "max_tokens": 11,
        "ignore_eos": True,
        "stream_options": {"include_usage": True},
    }
    assert request.replica == "node01/2"


@pytest.mark.parametrize(
    "empty",
    [
        delta(role="assistant"),
        delta(role="assistant", content=""),
        delta(content=None, reasoning_content="", tool_calls=[]),
        delta(tool_calls=[{"index": 0, "id": "call", "function": {"arguments": ""}}]),
        event({"choices": []}),
        b": ping\n\n",
        b"data:\n\n",
    ],
)
def test_an_empty_first_chunk_is_not_the_first_token(empty):
    assert summary_of([0.1, empty, *answer(first_seconds=0.4)]).ttft_ms.p50 == approx(500)


@pytest.mark.parametrize(
    "first",
    [
        delta(content=" "),
        delta(content="", reasoning_content="hm"),
        delta(reasoning="hm"),
        delta(tool_calls=[{"function": {"name": "ls"}}]),
        delta(tool_calls=[{"function": {"arguments": "{"}}]),
        b'data: {"choices": [{"delta": {"content": "\xf0\x9f"}}]}\n\n',
        b'data: {"choices": [{"delta": {"content": "\\ud83d"}}]}\n\n',
    ],
)
def test_any_output_is_a_token(first):
    assert summary_of([0.1, first, *answer()]).ttft_ms.p50 == approx(100)


def test_chunks_are_not_tokens():
    summary = summary_of(answer(first_seconds=1, then_seconds=0.2, tokens=11))
    assert (summary.output_tokens, summary.output_tokens_estimated) == (11, False)
    assert (summary.tpot_ms.p50, summary.e2e_ms.p50) == approx((20, 1200))
    assert summary.interactivity_tokens_per_second.p50 == approx(50)


@pytest.mark.parametrize(("reason", "tokens"), [("length", 11), ("stop", 6)])
@pytest.mark.parametrize("counts", [b"", usage(0, 0)])
def test_without_the_servers_counts_tokens_are_marked_as_estimates(reason, tokens, counts):
    summary = summary_of([delta(content="abcd" * 3), delta(reason, content="abcd" * 3), counts, DONE])
    assert (summary.output_tokens, summary.output_tokens_estimated) == (tokens, True)
    assert summary.input_tokens_estimated
    assert any("estimates" in note for note in summary.notes)


def test_an_estimate_is_at_least_a_token_for_each_chunk():
    summary = summary_of([delta(content="a"), 0.02] * 8 + [DONE])
    assert (summary.output_tokens, summary.tpot_ms.p50) == (8, approx(20))


def test_an_answer_that_comes_all_at_once_has_no_pace():
    summary = summary_of([1, WORD, 0.001, delta("stop"), usage(11), DONE])
    assert (summary.failed, summary.tpot_ms, summary.interactivity_tokens_per_second) == (0, None, None)


def test_a_network_read_is_not_an_event():
    stream = (delta(content="é\u2028😀") + delta("length", content="x" * 200_000) + usage(11)).replace(
        b"\n", b"\r\n"
    )
    trickle = [step for byte in stream[:120] for step in (bytes([byte]), 0.001)]
    (request,) = Server([*trickle, stream[120:] + DONE]).measure().requests
    assert (request.failure, request.characters, request.output_tokens) == (None, 200_003, 11)


@pytest.mark.parametrize(
    "script",
    [
        [WORD, DONE],
        [WORD, delta("stop")],
        [WORD, DONE.strip()],
        [WORD, usage(1)],
        [WORD, DONE, 1e6],
        [WORD, DONE, 0.01, HANG_UP],
    ],
)
def test_servers_end_a_whole_stream_in_many_ways(script):
    summary = summary_of(script)
    assert (summary.failed, summary.cut_off) == (0, 0)
    assert summary.seconds < 1


@pytest.mark.parametrize(
    ("script", "cause", "words"),
    [
        ([], "no_tokens", "no output"),
        ([b": ping\n\n"], "no_tokens", "no output"),
        ([delta(role="assistant"), delta("stop"), usage(11), DONE], "no_tokens", "no output"),
        ([WORD], "cut_stream", "neither"),
        ([WORD, 0.1, usage(1), 0.1, WORD], "cut_stream", "neither"),
        ([WORD, 0.1, Unframed(b"zz\r\n"), 1e6], "cut_stream", "malformed"),
        ([WORD, WORD[:20]], "cut_stream", ""),
        ([WORD, 0.1, HANG_UP], "cut_stream", ""),
        ([WORD, event({"error": {"message": "core died"}}), DONE], "error_event", "core died"),
        ([WORD, event({"object": "error", "message": "core died"}), DONE], "error_event", "core died"),
        ([b'error: {"message": "too long"}\n\n', DONE], "error_event", "too long"),
        ([WORD, delta("abort"), DONE], "error_event", "abort"),
        ([WORD, b"data: {oops\n\n", DONE], "bad_event", "not a chat"),
        ([b"data: " + b"[" * 100_000 + b"\n\n"], "bad_event", "nested"),
        (
            lambda _: web.json_response({"choices": [{"message": {"content": "a"}}]}),
            "not_a_stream",
            "no events",
        ),
        (lambda _: web.Response(status=307, headers={"Location": "/v1/models"}), "not_a_stream", "307"),
        (
            lambda _: web.json_response({"error": {"message": "slow down"}}, status=429),
            "http_4xx",
            "slow down",
        ),
        (lambda _: web.Response(status=400, text="too long"), "http_4xx", "HTTP 400: too long"),
        (lambda _: web.Response(status=502, text="bad\x1b[2J"), "http_5xx", "bad?[2J"),
        ([NO_ANSWER], "connection", "disconnected"),
        ([1e6], "timeout", "600 s"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_has_a_cause_and_gives_no_figures(script, cause, words):
    summary = summarize((server := Server(script)).measure())
    assert (summary.requests, summary.failed, summary.output_tokens, len(server.seen)) == (1, 1, 0, 1)
    assert (summary.ttft_ms, summary.output_tokens_per_second) == (None, None)
    assert summary.failures[0].cause == cause
    assert words in summary.failures[0].example


def test_a_chunk_of_any_shape_is_survived():
    chance = random.Random(3)
    names = "choices delta content tool_calls function name usage timings cache_n completion_tokens".split()  # noqa: SIM905

    def junk(depth):
        if depth == 0 or chance.random() < 0.15:
            return chance.choice([None, True, -1, 2.5, 10**30, "a", float("nan")])
        return (
            [junk(depth - 1)]
            if chance.random() < 0.3
            else {n: junk(depth - 1) for n in chance.sample(names, 3)}
        )

    summary = summary_of(lambda _: [event(junk(4)), *answer()], arrivals(*range(0, 600, 3)))
    assert 0 < summary.failed < summary.requests == 200
    assert summary.output_tokens == 11 * (200 - summary.failed)


def test_reads_that_skip_the_parser_count_as_if_they_had_not():
    chance = random.Random(5)
    texts = chance.choices(["a", " word", "", "é", '"', "\\", "\n", '", "x": "', "}"], k=400)
    reads = []
    for text in texts:
        each = delta(content=text)
        place = chance.choice([0, 0, 0, chance.randrange(len(each))])
        reads += [each[:place], 0.01, each[place:], chance.choice([0.01, 0.01, b""])]
    (request,) = Server([*reads, DONE]).measure().requests
    assert (request.chunks, request.characters) == (sum(map(bool, texts)), len("".join(texts)))


@pytest.mark.parametrize("field", ["content", "reasoning_content"])
def test_most_chunks_wake_no_task_and_leave_the_connection_fit_for_use(field, monkeypatch):
    wakings, readany = [], StreamReader.readany
    monkeypatch.setattr(StreamReader, "readany", lambda self: wakings.append(self) or readany(self))
    steps = [step for text in ["a", "é\n", '"'] * 50 for step in (0.02, delta(**{field: text}))]
    server = Server([*steps, DONE])
    for request in server.measure(arrivals(None, None), Load(users=1)).requests:
        assert (request.failure, request.chunks, request.characters) == (None, 150, 200)
        assert request.last_token_seconds - request.first_token_seconds == approx(149 * 0.02)
    assert len(wakings) < 30
    assert server.seen[0].connection is server.seen[1].connection


def test_http_chunks_may_be_split_and_joined_anywhere():
    chance, frame = random.Random(7), b"%x\r\n%s\r\n" % (len(WORD), WORD)
    wire = frame * 300
    cuts = {at * len(frame) for at in range(301) if chance.random() < 0.8}
    cuts |= {0, len(wire), *chance.sample(range(len(wire)), 80)}
    steps = [step for a, b in pairwise(sorted(cuts)) for step in (Unframed(wire[a:b]), 0.01)]
    (request,) = Server([WORD, *steps, DONE]).measure().requests
    assert (request.failure, request.chunks, request.characters) == (None, 301, 4 * 301)


def test_a_key_that_the_server_repeats_is_not_kept():
    summary = summary_of(lambda _: web.Response(status=403, text="sk-secret is revoked"), key="sk-secret")
    assert "(the key) is revoked" in summary.failures[0].example


def test_fields_that_a_strict_server_rejects_are_left_out_with_a_note():
    def strict(body):
        unknown = [name for name in ("ignore_eos", "stream_options") if name in body]
        return web.json_response({"error": f"Unknown: {unknown[0]}"}, status=400) if unknown else answer()

    summary = summarize((server := Server(strict)).measure(arrivals(0, 0, 10)))
    assert (summary.requests, summary.failed) == (3, 0)
    assert server.times.count(10) == 1
    assert [note.split()[3] for note in summary.notes[:2]] == ["ignore_eos,", "stream_options,"]


@pytest.mark.parametrize(
    ("scripts", "failed", "sent_again"),
    [
        ([[0.1, NO_ANSWER], answer()], 0, True),
        ([[NO_ANSWER], [NO_ANSWER]], 1, True),
        ([[5, NO_ANSWER]], 1, False),
        ([[WORD, 0.1, HANG_UP]], 1, False),
    ],
)
def test_a_request_goes_again_only_if_a_used_connection_closes_under_it(scripts, failed, sent_again):
    server = Server(lambda _: [answer(), *scripts][len(server.seen) - 1])
    summary = summarize(server.measure(arrivals(None, None), Load(users=1)))
    assert (summary.failed, len(server.seen)) == (failed, 2 + sent_again)
    assert any("went again" in note for note in summary.notes) == sent_again
    assert summary.ttft_ms.p99 == approx(1000 if failed else 1100)


def test_an_error_that_only_repeats_the_request_drops_no_field():
    server = Server(lambda body: web.json_response(body, status=400) if len(server.seen) == 2 else answer())
    assert summarize(server.measure(arrivals(0, 5, 10))).failed == 1
    assert [each.body["ignore_eos"] for each in server.seen] == [True] * 3


@pytest.mark.parametrize(
    ("counts", "cached"),
    [
        (usage(11, prompt_tokens_details={"cached_tokens": 80}), 80),
        (usage(11, prompt_tokens_details={"cached_tokens": 0}), 0),
        (event({"timings": {"cache_n": 80, "prompt_n": 20, "predicted_n": 11}}), 80),
        (usage(11, prompt_tokens_details=None), None),
    ],
)
def test_cached_input_is_what_the_server_says(counts, cached):
    summary = summary_of([WORD, counts, DONE])
    assert (summary.input_tokens, summary.output_tokens, summary.cached_input_tokens) == (100, 11, cached)
    assert summary.uncached_input_tokens == (None if cached is None else 100 - cached)


def test_a_request_that_times_out_stays_in_the_percentiles():
    server = Server(lambda _: answer(1e6 if len(server.seen) == 1 else 1))
    summary = summarize(server.measure(arrivals(0, 1, 2, 3), Load(timeout_seconds=30)))
    assert (summary.failed, summary.ttft_ms.p75, summary.ttft_ms.p99) == approx((1, 1000, 30_000))
