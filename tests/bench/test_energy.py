"""Telemetry from a real controller in memory, and the energy and cost that follow from it."""

import asyncio

import pytest

from qual.errors import UnavailableError
from rackwright.bench.boundary import boundary_of
from rackwright.bench.cost import Prices
from rackwright.bench.integration import Window, mean_over
from rackwright.bench.report import Terms
from rackwright.bench.telemetry import Telemetry, sampling
from rackwright.power.controller import commands
from rackwright.site.model import Group
from tests.bench.reported import START, busy_rack, report, serving_site, status_of, steady_telemetry

NODE_WATTS = (4 * 200 + 200) / 0.92  # four cards at 200 W and the host, through the supplies


@pytest.fixture(scope="module")
def site():
    return serving_site()


@pytest.fixture(scope="module")
def status(site):
    return status_of(busy_rack(site))


@pytest.mark.parametrize(
    ("readings", "watts", "coverage"),
    [
        ([(0, 0), (4, 400), (8, 800), (12, 1200)], 600, 1),  # a ramp, cut at both ends of the window
        ([(2, 100), (3, 100), (4, 100), (5, 100), (10, 500)], (300 + 5 * 300) / 8, 1),  # weighed by time
        ([(2, 100), (6, None), (7, 100), (10, 100)], 100, 1),  # unknown is not zero
        ([(2, 100), (4, 100), (10, 900)], 100, 0.25),  # a gap is not bridged
        ([(4, 100), (8, 100)], 100, 0.5),  # nor is anything carried past the ends
        ([(5, 100)], None, 0),
        ([(2, None), (6, None), (10, None)], None, 0),
    ],
)
def test_trapezoids_cover_only_the_window_and_only_what_was_read(readings, watts, coverage):
    assert mean_over(Window(2, 10), readings, longest_step_seconds=5) == (pytest.approx(watts), coverage)


def test_power_is_the_cards_plus_the_hosts_as_the_controller_has_it(site, status):
    energy = report(site=site, telemetry=steady_telemetry(status)).energy
    assert (energy.source, energy.coverage, energy.gpus, energy.notes) == ("cards", 1, 8, [])
    assert energy.mean_watts == pytest.approx(2 * NODE_WATTS)
    assert energy.mean_watts == pytest.approx(status["groups"]["rack1"]["model_watts"], abs=0.1)
    assert (energy.mean_gpu_watts, energy.joules) == pytest.approx((1600, 200 * NODE_WATTS))
    assert dict(energy.tokens_per_joule) == pytest.approx({"output": 0.046, "total": 0.46})
    assert dict(energy.tokens_per_second_per_measured_megawatt) == pytest.approx(
        {"output": 46_000, "total": 460_000}
    )
    assert (energy.provisioned_watts, energy.provisioned_by) == (3400, "the budget of rack1")
    assert energy.tokens_per_second_per_provisioned_megawatt.output == pytest.approx(100 / 0.0034)


def test_a_short_gap_is_flagged_and_does_not_lower_the_energy(site, status):
    energy = report(site=site, telemetry=steady_telemetry(status, missing=range(40, 47))).energy
    assert (energy.coverage, energy.joules) == pytest.approx((0.92, 200 * NODE_WATTS))
    assert "cover 92%" in energy.notes[0]


def test_with_a_long_gap_power_and_its_cost_are_not_measured(site, status):
    terms = Terms(prices=Prices(per_kwh=0.3, per_gpu_hour=1))
    run = report(site=site, telemetry=steady_telemetry(status, missing=range(40, 60)), terms=terms)
    energy = run.energy
    assert [energy.source, energy.mean_watts, energy.joules, energy.tokens_per_joule] == [None] * 4
    assert "not measured" in energy.notes[0]
    assert run.reason.endswith("Power was not measured.")
    assert energy.tokens_per_second_per_provisioned_megawatt is not None
    assert (run.cost.per_hour, run.cost.per_million_tokens, run.cost.gpus_per_hour) == (None, None, 8)


def test_a_silent_node_does_not_count_as_drawing_nothing(site):
    rack = busy_rack(site)
    rack.cut_off.add("n1")
    rack.run(10)
    energy = report(site=site, telemetry=steady_telemetry(status_of(rack))).energy
    assert energy.mean_watts is None
    assert "unknown in some samples of n1" in energy.notes[0]


def test_a_node_in_maintenance_counts_only_as_provisioned(site):
    rack = busy_rack(site)
    commands.set_maintenance(rack.controller, "n1", "new fans")
    rack.run(2)
    energy = report(site=site, telemetry=steady_telemetry(status_of(rack))).energy
    assert (energy.nodes, energy.gpus, energy.provisioned_watts) == (["n0"], 4, 3400)
    assert energy.mean_watts == pytest.approx(NODE_WATTS)
    assert "n1" in energy.notes[0]


def test_only_the_nodes_that_serve_the_model_are_charged(status):
    energy = report(site=serving_site(serving=1), telemetry=steady_telemetry(status)).energy
    assert (energy.mean_watts, energy.provisioned_watts) == pytest.approx((NODE_WATTS, 1700))
    assert energy.provisioned_by == "50% of the budget of rack1"


def test_with_no_budget_the_safe_shares_are_what_is_provisioned(site):
    site = site.model_copy(update={"groups": {"rack1": Group()}})
    status = status_of(busy_rack(site))
    energy = report(site=site, telemetry=steady_telemetry(status)).energy
    shares_watts = sum(sum(node["safe_limits_watts"]) for node in status["nodes"].values())
    assert energy.provisioned_watts == pytest.approx((shares_watts + 400) / 0.92)


@pytest.mark.parametrize(
    ("metered", "serving", "used"),
    [
        (("mains", "L1", "L2", "L3"), 2, ("mains",)),  # no watt counts twice
        (("L1", "L2", "L3"), 2, ("L1", "L2", "L3")),
        (("L1", "L2"), 2, ()),  # a supply is on a phase with no meter
        (("mains",), 1, ()),  # it also measures another model's node
    ],
)
def test_meters_count_only_if_they_enclose_just_the_serving_nodes(metered, serving, used):
    assert boundary_of(serving_site(serving=serving, meters=metered), "chat").meters == used


@pytest.mark.parametrize(
    ("reading", "source", "watts"), [(2500, "meter", 2500), (None, "cards", 2 * NODE_WATTS)]
)
def test_a_meter_comes_before_the_cards_while_it_answers(reading, source, watts):
    site = serving_site(meters=["mains"])
    energy = report(site=site, telemetry=steady_telemetry(status_of(busy_rack(site), mains=reading))).energy
    assert (energy.source, energy.mean_watts) == (source, pytest.approx(watts))
    assert bool(energy.notes) == (reading is None)


def test_cost_per_million_tokens_adds_electricity_and_gpus(site, status):
    terms = Terms(prices=Prices(per_kwh=0.46, per_gpu_hour=1))
    cost = report(site=site, telemetry=steady_telemetry(status), terms=terms).cost
    assert (cost.electricity_per_hour, cost.gpus_per_hour, cost.per_hour) == pytest.approx((1, 8, 9))
    assert dict(cost.per_million_tokens) == pytest.approx({"output": 25, "input": 25 / 9, "total": 2.5})


def test_a_sample_has_each_cards_limit_and_draw(site):
    rack, telemetry = busy_rack(site, watts=[100, 200, 0, 150], card="RTX 4090 (simulated)"), Telemetry()
    telemetry.record(status_of(rack), START)
    assert telemetry.samples[0].nodes["n0"].draws_watts == (100, 200, 20, 150)
    assert list(telemetry.samples[0].nodes["n0"].limits_watts) == list(rack.nodes["n0"].limits)
    assert telemetry.simulated


def test_sampling_brackets_the_run_and_outlasts_a_controller_that_is_away(status):
    answers = [status, UnavailableError("It does not answer."), {"nodes": 3}]

    class Controller:
        def ask_json(self, method, path):
            answer = answers.pop(0) if answers else status
            if isinstance(answer, Exception):
                raise answer
            return answer

    async def run():
        async with sampling(Controller(), interval_seconds=0.001, clock=lambda: now) as telemetry:
            nonlocal now
            now = 1
            while len(telemetry.samples) < 2:
                await asyncio.sleep(0.001)
            now = 2
        return telemetry

    now = 0
    telemetry = asyncio.run(run())
    assert [telemetry.samples[at].at_unix_seconds for at in (0, 1, -1)] == [0, 1, 2]
    assert [each.why[:16] for each in telemetry.misses] == ["It does not answ", "The controller's"]
