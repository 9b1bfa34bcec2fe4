from dataclasses import replace
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

from qual.errors import InputError
from rackwright.bench.workloads.model import Session, SubAgent, Turn, Workload
from rackwright.capacity.model.replica import LimitCurve, Replica
from rackwright.capacity.simulation.clock import Clock
from rackwright.capacity.simulation.engine import Engine, Request
from rackwright.capacity.simulation.load import Load, Visit, visits
from rackwright.capacity.simulation.run import Dynamic, Fixed, simulate
from rackwright.capacity.simulation.scripts import Scripts
from rackwright.capacity.simulation.users import User
from rackwright.power.allocation.planner import DemandPlanner
from tests.power.planning import reference_rack

# Round figures, to be checked by hand: 50 ms a step, 1 ms a token of prompt.
REPLICA = Replica(
    name="toy",
    gpus=4,
    context_tokens=10_000,
    cache_tokens=30_000,
    max_requests=8,
    chunk_tokens=1000,
    step_seconds=0.05,
    request_seconds=0,
    held_token_seconds=0,
    prompt_token_seconds=0.001,
    attention_seconds=0,
    prefill=LimitCurve(450, ((225, 0.5), (450, 1))),
    decode=LimitCurve(400, ((225, 0.8), (400, 1))),
    idle_watts=50,
)


class Bench:
    def __init__(self, limit_watts=450, **changes):
        self.clock, self.ended = Clock(), {}
        self.engine = Engine(self.clock, replace(REPLICA, **changes), limit_watts)

    def send(self, name, input_tokens, output_tokens, at=0.0, thread=None, shared=0):
        def done(request):
            self.ended[name] = (request.first_token_seconds, self.clock.now_seconds, request.cached_tokens)

        request = Request(input_tokens, output_tokens, thread or name, thread or name, shared, done)
        self.clock.at(at, lambda: self.engine.send(request))
        return self

    def run(self, seconds=1000):
        self.clock.run_until(seconds)
        return {name: pytest.approx(each) for name, each in self.ended.items()}


def test_a_lone_request_is_read_in_chunks_and_then_decodes():
    bench = Bench().send("a", 2500, 11)
    assert bench.run(10) == {"a": (2.65, 3.15, 0)}
    assert bench.engine.totals() == pytest.approx((2.5 * 450 + 0.65 * 400 + 6.85 * 50, 3.15))


def test_a_limit_slows_prefill_and_decode_each_by_its_own_curve_and_bounds_the_draw():
    bench = Bench(225).send("a", 1000, 11)
    assert bench.run(10) == {"a": (2.0625, 2.6875, 0)}
    assert bench.engine.totals()[0] == pytest.approx(2.6875 * 225 + 7.3125 * 50)


def test_a_new_limit_changes_the_pace_in_the_middle_of_a_step():
    bench = Bench(225, step_seconds=0).send("a", 1000, 1)
    bench.clock.at(1, lambda: bench.engine.set_limit(450))
    assert bench.run() == {"a": (1.5, 1.5, 0)}


def test_a_newcomer_waits_for_the_step_to_end_and_stalls_the_others_while_it_is_read():
    assert Bench().send("a", 100, 101).send("b", 500, 2, at=1.01).run() == {
        "a": (0.15, 5.65, 0),
        "b": (1.6, 1.65, 0),
    }


def test_batch_context_and_attention_cost_time():
    bench = Bench(request_seconds=0.01, held_token_seconds=1e-4, attention_seconds=1e-6)
    first_seconds = 0.05 + 400 * 0.001 + 400 * 200 * 1e-6
    steps_seconds = sum(0.06 + held * 1e-4 for held in (401, 402, 403))
    assert bench.send("a", 400, 4).run() == {"a": (first_seconds, first_seconds + steps_seconds, 0)}


@pytest.mark.parametrize("crowded", [{"max_requests": 1}, {"cache_tokens": 1500}])
def test_a_request_queues_while_there_is_no_room(crowded):
    assert Bench(**crowded).send("a", 900, 11).send("b", 900, 1).run()["b"] == (2.4, 2.4, 0)


@pytest.mark.parametrize(("others_tokens", "cached_tokens"), [(1000, 4000), (7000, 2999), (12_000, 0)])
def test_a_prefix_is_kept_until_others_push_it_out_from_its_end(others_tokens, cached_tokens):
    bench = Bench(cache_tokens=10_000).send("a", 4000, 1).send("b", others_tokens, 1, at=10)
    bench.send("again", 4500, 1, at=50, thread="a", shared=4000).run()
    assert bench.ended["again"][2] == cached_tokens


@pytest.mark.parametrize("seed", range(5))
def test_every_request_ends_and_none_is_faster_than_it_would_be_alone(seed):
    random, bench = Random(seed), Bench(cache_tokens=8000, max_requests=4)
    outputs = [random.randint(1, 80) for _ in range(60)]
    for number, tokens in enumerate(outputs, 1):
        bench.send(number, random.randint(1, 5000), tokens, random.uniform(0, 150), random.randint(1, 5), 900)
        bench.clock.at(random.uniform(0, 150), lambda: bench.engine.set_limit(random.randint(225, 450)))
    assert len(bench.run(10_000)) == 60
    for number, (first_seconds, end_seconds, _) in bench.ended.items():
        assert end_seconds - first_seconds >= 0.05 * (outputs[number - 1] - 1) - 1e-9


def workload(*sessions, spans=False):
    return Workload("toy", tuple(Session("s", *each) for each in sessions), 10, spans)


def test_a_side_request_does_not_hide_the_prefix_that_the_next_turn_shares():
    turns = Turn(40, 1, (1, 2, 3, 4)), Turn(20, 1, (1, 9)), Turn(50, 1, (1, 2, 3, 5, 6))
    first, side, again = Scripts(workload((turns,)))[0]
    assert (side.source_thread, side.shared_tokens) == (first.thread, 10)
    assert (again.thread, again.shared_tokens) == (first.thread, 30)
    assert side.thread != first.thread


def test_single_requests_that_begin_alike_are_a_conversation():
    requests = [((Turn(30, 1, blocks),), at) for blocks, at in (((0, 1), 0), ((0, 2), 1), ((0, 1, 3), 7))]
    scripts = Scripts(workload(*requests, spans=True))
    assert [[(ask.pause_seconds, ask.shared_tokens) for ask in scripts[each]] for each in (0, 1)] == [
        [(0, 0), (7, 20)],
        [(0, 0)],
    ]


def test_a_long_system_prompt_does_not_make_one_conversation_of_everybody():
    requests = [((Turn(50, 1, (0, 1, 2, 3, 100 + at % 40)),), at) for at in range(80)]
    scripts = Scripts(workload(*requests, ((Turn(10, 1, (7,)),), 80), spans=True))
    assert sorted(len(scripts[each]) for each in range(len(scripts))) == [1] + [2] * 40


@pytest.mark.parametrize(("awaited", "resumes_seconds"), [(True, 6.12), (False, 1.06)])
def test_a_turn_waits_for_its_pause_and_for_the_sub_agents_that_it_awaits(awaited, resumes_seconds):
    sub_agent = SubAgent((Turn(10, 1, pause_seconds=5),), awaited)
    turns = Turn(10, 1, sub_agents=(sub_agent,)), Turn(11, 1, pause_seconds=1)
    bench, sent = Bench(), {}
    visit = Visit(0, 10, 0, SimpleNamespace(randrange=lambda _: 0))
    scripts = Scripts(workload((turns,)))
    User(
        bench.clock, bench.engine, scripts, visit, lambda each: sent.update({each.input_tokens: each})
    ).arrive()
    bench.run()
    assert sent[11].sent_seconds == pytest.approx(resumes_seconds)


@pytest.mark.parametrize(("peaks", "mean_users"), [("uneven", 5 / 3), ("coinciding", 5 / 3), ("constant", 3)])
def test_every_node_has_the_same_load_and_only_its_timing_differs(peaks, mean_users):
    times, users = np.arange(0, 24_000, 10), []
    for node in map(str, range(12)):
        stays = visits(Load(peaks), REPLICA, 0, node, 0, 24_000)
        users.append(sum((each.start_seconds <= times) & (times < each.end_seconds) for each in stays))
    assert np.mean(users, axis=1) == pytest.approx([mean_users] * 12, abs=0.02)
    assert (np.sum(users, axis=0).max() == 36) == (peaks != "uneven")


AGENT = workload(((Turn(8000, 200, pause_seconds=15),) * 3,), ((Turn(3000, 400, pause_seconds=15),) * 3,))


def run(limits, site=None, count=10, **changes):
    site = site or reference_rack()
    replicas = dict.fromkeys(list(site.nodes)[:count], replace(REPLICA, **changes))
    return simulate(site, replicas, AGENT, Load(period_seconds=300), limits, seconds=120, seed=1)


class Deaf(DemandPlanner):
    """It is not told who waits for a first token."""

    def observe(self, node, report, now_seconds):
        cards = tuple(card.model_copy(update={"prefilling": False}) for card in report.cards)
        return super().observe(node, report.model_copy(update={"cards": cards}), now_seconds)


def test_lending_shortens_the_wait_within_every_limit_and_more_so_if_prefill_comes_first():
    uniform, deaf, dynamic = run(Fixed({})), run(Dynamic(Deaf)), run(Dynamic())
    waits = [each.requests.ttft_seconds.mean() for each in (uniform, deaf, dynamic)]
    assert waits == sorted(set(waits), reverse=True)
    assert (uniform.limit_changes, dynamic.exceeded) == (0, ())
    assert all(each.peak_draw_watts <= each.peak_limits_watts <= each.limit_watts for each in dynamic.strains)


def test_a_planner_that_gives_too_much_is_caught():
    class Lavish(DemandPlanner):
        def plan(self, situation):
            return SimpleNamespace(watts=situation.owed_watts + 10)

    assert "group rack1" in run(Dynamic(Lavish)).exceeded


def test_under_fixed_limits_a_node_fares_the_same_in_any_fleet():
    few, many = run(Fixed({}), count=3), run(Fixed({}))
    assert few.mean_watts.tolist() == many.mean_watts[:3].tolist()
    assert sorted(few.requests.e2e_seconds) == sorted(many.requests.e2e_seconds[many.requests.node < 3])


def test_a_card_that_serves_nothing_draws_its_idle_watts_and_a_node_with_too_few_cards_is_refused():
    site = reference_rack(n0={"disabled_gpus": (2,)})
    assert run(Fixed({}), site).mean_watts[0] == pytest.approx((4 * 50 + 200) / 0.92)
    with pytest.raises(InputError, match="nothing to simulate"):
        run(Fixed({}), site, count=1)
