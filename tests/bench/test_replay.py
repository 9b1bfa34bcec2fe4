"""When requests are sent, and which of them count."""

import asyncio
import gc
import os
import resource

import pytest
from aiohttp import web
from pytest import approx  # noqa: PT013

from qual.errors import InputError
from rackwright.bench.endpoint import Endpoint, Offer
from rackwright.bench.load import Load
from rackwright.bench.prompts import Prompts
from rackwright.bench.replay import replay
from rackwright.bench.stream import ask_once
from rackwright.bench.summary import Objectives, summarize
from rackwright.bench.workloads.model import SubAgent, Turn
from tests.bench.mock_endpoint import DONE, Server, answer, arrivals, delta, usage, workload_of

TURN = Turn(100, 11)


def after(seconds, **fields):
    return Turn(100, 11, pause_seconds=seconds, **fields)


def keys(server):
    return [each.headers["X-Session-Id"] for each in server.seen]


@pytest.mark.parametrize(("speed", "times"), [(1, [0, 1, 1, 30]), (10, [0, 0.1, 0.1, 3])])
def test_each_request_goes_once_at_its_time_however_slow_the_server(speed, times):
    server = Server(answer(first_seconds=100))
    summary = summarize(server.measure(arrivals(0, 30, 1, 1), Load(speed=speed)))
    assert server.times == times
    assert (summary.requests, summary.failed, summary.peak_concurrency) == (4, 0, 4)


@pytest.mark.parametrize(
    ("users", "times"), [(None, [0, 0, 0]), (2, [0, 0, 2]), (1, [0, 2, 4]), (9, [0, 0, 0])]
)
def test_sessions_with_no_start_go_at_once_or_as_users_are_free(users, times):
    summary = summarize((server := Server()).measure(arrivals(None, None, None), Load(users=users)))
    assert server.times == times
    assert summary.ttft_ms.p99 == approx(1000)
    assert any("only 3 of the 9 users" in note for note in summary.notes) == (users == 9)


def test_a_turn_waits_for_the_one_before_its_sub_agents_and_its_pause():
    agents = (SubAgent((after(1), after(3))), SubAgent((TURN,)), SubAgent((after(50),), awaited=False))
    (server := Server()).measure(workload_of((None, after(0, sub_agents=agents), after(5))))
    assert server.times == [0, 2, 3, 8, 15, 52]
    assert [keys(server).index(key) for key in keys(server)] == [0, 1, 2, 2, 0, 5]


def test_a_user_keeps_one_connection():
    (server := Server()).measure(workload_of((None, TURN, TURN, TURN)))
    assert len({each.connection for each in server.seen}) == 1


def test_users_can_be_given_their_keys():
    load = Load(users=2, seconds=3, grace_seconds=0, conversation_keys=("a", "b"))
    (server := Server()).measure(arrivals(None), load)
    assert sorted(keys(server)) == ["a", "a", "b", "b"]


def test_time_spent_waiting_in_the_client_counts():
    summary = summarize(Server().measure(arrivals(0, 0, 0, 0), Load(most_in_flight=1)))
    assert dict(summary.ttft_ms) == approx({"p50": 3000, "p75": 5000, "p99": 7000})
    assert (summary.peak_concurrency, summary.client_lag_ms.p99) == approx((1, 0))


def test_a_stalled_client_counts_its_lateness_and_says_so():
    def stall(request):
        asyncio.get_running_loop()._jumping.seconds += 3

    summary = summarize(Server().measure(arrivals(0, 4), on_end=stall))
    assert (summary.ttft_ms.p99, summary.client_lag_ms.p99) == approx((2000, 1000))
    assert any("1000 ms late" in note for note in summary.notes)


@pytest.mark.parametrize("load", [Load(), Load(users=1), Load(users=2, seconds=20)])
def test_prompts_are_written_before_they_are_due(load, monkeypatch):
    write = Prompts.messages

    def slowly(*arguments):
        asyncio.get_running_loop()._jumping.seconds += 0.05
        return write(*arguments)

    monkeypatch.setattr(Prompts, "messages", slowly)
    parent = after(0, sub_agents=(SubAgent((TURN,)),))
    measured = Server(answer(1, 1.37)).measure(workload_of((0, parent, TURN), (10, TURN)), load)
    assert summarize(measured).client_lag_ms.p99 == approx(0, abs=1)


def test_there_is_no_hidden_limit_on_connections():
    """No answer comes until all 300 have been asked, under a limit on files that is too low for them."""

    async def run():
        everyone = asyncio.Event()

        def script(_):
            if len(server.seen) == 300:
                everyone.set()
            return [everyone, *answer(0, 0)]

        async with (server := Server(script)).on_loopback() as url:
            return await replay(Endpoint(url, "chat"), arrivals(*[0] * 300), Load(timeout_seconds=60))

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) + 100, limits[1]))  # noqa: PTH208
    try:
        summary = summarize(asyncio.run(run()))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert (summary.requests, summary.failed, summary.peak_concurrency) == (300, 0, 300)
    assert gc.get_freeze_count() == 0


def test_the_window_follows_the_warm_up_and_its_last_requests_end_under_load():
    server = Server(lambda _: answer(1, 6 if len(server.seen) == 7 else 1))
    measured = server.measure(arrivals(*range(20)), Load(warm_up_seconds=3, seconds=4))
    summary = summarize(measured)
    assert (summary.requests, summary.cut_off, summary.seconds, summary.e2e_ms.p99) == approx((4, 0, 4, 7000))
    assert server.times[-1] in (12, 13)
    assert measured.window[0] == approx(measured.started_at + 3, abs=1e-3)


def test_throughput_is_what_arrived_inside_the_window():
    steady = [step for _ in range(10) for step in (delta(content="a"), 1)]
    load = Load(users=3, warm_up_seconds=4, seconds=200, grace_seconds=0)
    summary = summarize(Server([*steady, usage(20), DONE]).measure(arrivals(None), load))
    assert summary.cut_off == 3
    assert summary.output_tokens_per_second == approx(3 * 2, rel=0.005)


def test_repeated_sessions_and_second_runs_share_no_prefix():
    server, workload = Server(), workload_of((None, Turn(32, 11, (1, 2))))
    for _ in range(2):
        summary = summarize(server.measure(workload, Load(users=1, seconds=3, grace_seconds=0)))
    assert len({each.body["messages"][0]["content"][:32] for each in server.seen}) == 4
    assert summary.ideal_cached_share == 0


@pytest.mark.parametrize(("span", "blocks"), [(False, 2), (True, 3)])
def test_the_ideal_cached_share_follows_prefixes(span, blocks):
    first = (0, Turn(50, 11, (1, 2, 3)), Turn(50, 11, (1, 2, 9)))
    workload = workload_of(first, (10, Turn(100, 11, (1, 7, 3))), span=span)
    assert summarize(Server().measure(workload)).ideal_cached_share == blocks * 16 / 200


def test_the_cap_on_requests_ends_the_run_when_they_have_ended():
    workload = workload_of((0, TURN, after(1000)), (1, TURN), (1.5, TURN))
    summary = summarize((server := Server()).measure(workload, Load(most_requests=2)))
    assert (len(server.seen), summary.requests, summary.cut_off, summary.seconds) == approx((2, 2, 0, 3))


@pytest.mark.parametrize("ending", [{"stop_after": 60}, {"load": Load(seconds=50, grace_seconds=10)}])
def test_requests_that_are_cut_off_neither_vanish_nor_flatter(ending):
    server = Server(lambda _: answer(1e6 if len(server.seen) == 4 else 1))
    summary = summarize(server.measure(arrivals(0, 1, 2, 10), **ending), Objectives(ttft_ms=2000))
    assert (summary.requests, summary.failed, summary.cut_off) == (4, 0, 1)
    assert (summary.ttft_ms.p75, summary.ttft_ms.p99, summary.goodput.share) == approx((1000, 50_000, 0.75))
    assert summary.interrupted == ("stop_after" in ending)
    assert any("lower bounds" in note for note in summary.notes)


def test_requests_still_queued_at_the_end_are_cut_off_too():
    summary = summarize(Server().measure(arrivals(0, 0, 0, 0), Load(most_in_flight=1), stop_after=2.5))
    assert (summary.requests, summary.cut_off, summary.ttft_ms.p50) == approx((4, 3, 2500))


def test_a_run_that_ends_in_its_warm_up_measures_nothing():
    summary = summarize(Server().measure(arrivals(0), Load(warm_up_seconds=10)))
    assert (summary.requests, summary.output_tokens_per_second) == (0, None)
    assert "within its warm-up" in summary.notes[0]


def test_users_do_not_flood_a_failing_server():
    server = Server(lambda _: web.Response(status=503))
    assert summarize(server.measure(arrivals(None), Load(users=1, seconds=4.9))).failed == 10


def test_a_model_that_is_not_listed_is_refused_only_if_the_server_refuses_it():
    offer = Offer(("big", "small"))
    assert summarize(Server().measure(offer=offer)).failed == 0
    server = Server(lambda _: web.Response(status=404))
    with pytest.raises(InputError, match=r'no model "chat"\. It has: big, small'):
        server.measure(arrivals(0, 1, 2), offer=offer)
    assert len(server.seen) == 1


def test_cancelling_leaves_nothing_running():
    async def run():
        asked = asyncio.Event()
        async with Server(lambda _: asked.set() or [1e6]).on_loopback() as url:
            task = asyncio.create_task(replay(Endpoint(url, "chat"), arrivals(0, 100)))
            await asked.wait()
            task.cancel()
            await asyncio.wait([task])
        return task.cancelled(), len(asyncio.all_tasks())

    assert asyncio.run(run()) == (True, 1)


def test_a_probe_tells_the_replica_or_that_the_server_is_gone():
    async def run():
        async with (server := Server(answer(0, 0))).on_loopback() as url:
            served = await ask_once(Endpoint(url, "chat"), "key")
        return keys(server), served.replica, (await ask_once(Endpoint(url, "chat"), "key")).failure

    assert asyncio.run(run()) == (["key"], "node01/2", "connection")


@pytest.mark.parametrize("value", [float("nan"), float("inf"), -1, 1e12])
@pytest.mark.parametrize("name", ["users", "speed", "seconds", "warm_up_seconds", "timeout_seconds"])
def test_a_load_that_cannot_be_is_refused(name, value):
    with pytest.raises(InputError, match="Give a number from"):
        Load(**{name: value})
