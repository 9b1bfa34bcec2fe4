"""The sweep's limits and verdict, the load steps, the memory verdict and a soak's length."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qual import plan
from qual.errors import InputError
from qual.measurements import GpuMeasurements, Problem, Process, Sample, SweepPoint
from qual.measurements.host import Host, PciGpu
from qual.options import read_duration_seconds
from qual.profile import builtin_profiles
from qual.settings import Level, RunSettings
from qual.verdicts import judge
from tests.fuzzing import fuzz
from tests.qual.records import gpu, node

REFERENCE = builtin_profiles()["rtx4090x4"]


def card(held=450, before=None, takes=(150, 600)):
    return gpu(watts=held).model_copy(
        update={"limit_range_watts": takes, "limit_before_watts": before or held}
    )


@pytest.mark.parametrize(
    ("its_card", "asked", "limits"),
    [
        (card(), {}, [450, 350, 250, 150]),
        (card(), {"level": Level.quick}, [450, 150]),
        (card(500), {}, [500, 450, 350, 250, 150]),
        (card(takes=(10, 600)), {}, [450, 350, 250, 150]),
        (card(329), {"profile": REFERENCE}, [329, 269, 210, 150]),
        (card(150), {"profile": REFERENCE}, [150]),
        (card(takes=None), {}, []),
    ],
)
def test_the_sweeps_limits(its_card, asked, limits):
    assert plan.sweep_limits_watts(RunSettings(**asked), its_card) == limits


@fuzz(100)
@given(st.lists(st.integers(10, 700), min_size=3, max_size=3), st.sampled_from(Level), st.booleans())
def test_the_sweep_stays_between_the_cards_minimum_and_the_limit_held(watts, level, has_profile):
    lowest, held, highest = sorted(watts)
    asked = RunSettings(level=level, profile=REFERENCE if has_profile else None)
    limits = plan.sweep_limits_watts(asked, card(held, takes=(lowest, highest)))
    assert limits[0] == held == max(limits)
    assert min(limits) >= lowest


@pytest.mark.parametrize(
    ("asked", "watts"),
    [
        ({"profile": REFERENCE}, 500),
        ({"profile": REFERENCE, "power_limit_watts": 450}, None),
        ({"profile": REFERENCE, "expected_limits_watts": [450]}, None),
        ({"profile": REFERENCE, "observe": True}, None),
    ],
)
def test_only_a_profiles_limit_is_ever_exceeded_and_only_up_to_the_cards_own(asked, watts):
    assert plan.earlier_limit_to_try_watts(RunSettings(**asked), card(450, before=500)) == watts


def test_a_shared_card_is_neither_swept_nor_filled():
    shared = card().model_copy(
        update={"processes": [Process(description="python", used_mib=9, compute=True)]}
    )
    assert plan.sweep_limits_watts(RunSettings(allow_busy=True), shared) == []
    assert plan.memory_cap_mib(RunSettings(allow_busy=True), shared) == 1024


def swept(*points, shipped=450):
    seen = node()
    seen.gpus[0].default_limit_watts = shipped
    seen.gpus[0].sweep = [
        SweepPoint(load="compute", asked_watts=limit, limit_watts=limit, power_watts=draw, rate=rate)
        for limit, draw, rate in points
    ]
    return judge(seen).gpus[0]


@pytest.mark.parametrize(("draw", "verdict"), [(149, "pass"), (200, "pass"), (320, "fail"), (445, "fail")])
def test_a_limit_must_bring_the_draw_most_of_the_way_down(draw, verdict):
    assert swept((450, 445, 160), (150, draw, 70)).verdict == verdict


def test_without_the_higher_limit_the_cost_is_a_bound():
    cost = swept((450, 445, 160), (350, 349, 150), shipped=500).limit_cost
    assert (cost.measured, cost.against_watts, cost.share) == (False, 500, pytest.approx(5 / 165))
    assert swept((450, 445, 160), shipped=500).limit_cost is None


@pytest.mark.parametrize(
    ("tested_mib", "cap_mib", "verdict"), [(22200, None, "pass"), (22000, None, "incomplete"), (8, 8, "pass")]
)
def test_a_pass_needs_nine_tenths_of_the_memory_unless_less_was_asked(tested_mib, cap_mib, verdict):
    seen = node()
    seen.settings, seen.gpus[0].memory.tested_mib = RunSettings(memory_mib=cap_mib), tested_mib
    report = judge(seen)
    assert report.gpus[0].verdict == verdict
    assert any("GPU 0: memory beyond" in gap for gap in report.not_judged) == bool(cap_mib)


@pytest.mark.parametrize(
    "spoil", [lambda its: its.loads.pop("steps"), lambda its: setattr(its, "memory", None)]
)
def test_no_pass_without_the_load_steps_or_the_memory_test(spoil):
    seen = node()
    spoil(seen.gpus[1])
    assert [each.verdict for each in judge(seen).gpus] == ["pass", "incomplete", "pass", "pass"]


@pytest.mark.parametrize("seconds", [0.2, 0.6, 3, 15, 360])
def test_bursts_fit_their_time_with_a_pause_between(seconds):
    bursts = plan.bursts(seconds)
    assert all(start < end <= seconds for start, end in bursts)
    assert all(after[0] - before[1] > 0.19 for before, after in itertools.pairwise(bursts))


@pytest.mark.parametrize(("on_the_bus", "bus_ids"), [("123", ["1", "2", "3"]), ("1234", [None, "1", "3"])])
def test_a_lost_card_gets_its_address_only_where_that_is_certain(on_the_bus, bus_ids):
    seen = node()
    seen.gpus = [GpuMeasurements(bus_id=bus_id) for bus_id in (None, "1", "3")]
    seen.host = Host(
        gpus=[PciGpu(bus_id=each, pci_id="10de:2684", slot=f"PCIE{each}") for each in on_the_bus]
    )
    cards = plan.placed(seen)
    assert [(each.index, each.bus_id, each.slot) for each in cards] == [
        (index, bus_id, bus_id and f"PCIE{bus_id}") for index, bus_id in enumerate(bus_ids)
    ]


@pytest.mark.parametrize(
    ("text", "seconds"), [("90m", 5400), ("1.5 H", 5400), ("1h30min", 5400), ("2d", 172800)]
)
def test_durations(text, seconds):
    assert read_duration_seconds(text) == seconds


@pytest.mark.parametrize("text", ["8", "", "1s", "31d", "-1h", "8 hours or so", "nan"])
def test_a_duration_that_could_be_misread_is_refused(text):
    with pytest.raises(InputError, match="such as 30m"):
        read_duration_seconds(text)


@pytest.mark.parametrize(
    ("watts", "reasons", "verdict"),
    [(450, 0x24, "fail"), (250, 0x88, "fail"), (500, 0x20, "warn"), (250, 0x0C, "pass")],
)
def test_throttling_in_the_sweep_counts_and_spoils_no_cost(watts, reasons, verdict):
    seen = node()
    seen.gpus[0].default_limit_watts = 500
    seen.gpus[0].sweep = [
        SweepPoint(
            load="compute", asked_watts=w, limit_watts=w, rate=w / 3, reasons=reasons if w == watts else 4
        )
        for w in (500, 450, 250)
    ]
    result = judge(seen).gpus[0]
    assert result.verdict == verdict
    assert bool(result.limit_cost and result.limit_cost.measured) == (watts == 250)


@pytest.mark.parametrize(("slowed", "verdict"), [(3, "pass"), (6, "fail")])
def test_hardware_slowdown_in_the_load_steps_counts_only_if_it_lasts(slowed, verdict):
    seen = node()
    seen.gpus[0].samples += [Sample(step="steps", seconds=n, reasons=8 * (n < slowed)) for n in range(10)]
    assert judge(seen).gpus[0].verdict == verdict


def test_a_small_card_passes_with_all_that_can_be_reached():
    seen = node()
    seen.gpus[0].memory_mib, seen.gpus[0].memory.tested_mib = 8188, 7330
    report = judge(seen)
    assert report.gpus[0].verdict == "pass"
    assert "GPU 0: the 10% of its memory that the driver keeps." in report.not_judged


@pytest.mark.parametrize(("lost_in", "verdict"), [("burn", "incomplete"), ("survey", "fail")])
def test_a_card_is_not_blamed_for_an_error_that_a_lost_neighbour_may_have_caused(lost_in, verdict):
    seen = node()
    seen.gpus[0].problems = [Problem(kind="lost", step=lost_in, cause="lost", cure="")]
    seen.gpus[1].problems = [Problem(kind="error", step="burn", cause="CUDA_ERROR_UNKNOWN", cure="")]
    assert [each.verdict for each in judge(seen).gpus[:2]] == ["fail", verdict]
