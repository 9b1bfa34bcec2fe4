"""Rates, power and heat of healthy cards, and the timing-only mode."""

import os
import time

import numpy as np
import pytest

from rackwright.lab.simulator.build import SLOW_DRIVER_VERSION
from rackwright.lab.simulator.layout import Node
from rackwright.lab.simulator.state import padded_version
from tests.simulator.host import on_node
from tests.simulator.rig import (
    MIB,
    Card,
    cu,
    field,
    instant_watts,
    nvml,
    nvml_handle,
    ok,
    state_path,
    true_state,
    wait_until,
)

H200 = {"model": "h200"}


@on_node()
def test_a_healthy_card_gives_the_reference_figures_at_small_sizes():
    card = Card()
    assert card.tflops() == pytest.approx(160, rel=0.005)
    assert card.memory_gb_per_second() == pytest.approx(920)
    assert card.upload_gb_per_second() == pytest.approx(26)
    assert card.upload_gb_per_second(np.zeros(MIB, np.uint8)) == pytest.approx(13), (
        "pageable memory is slower"
    )


@on_node()
def test_speed_and_draw_follow_the_limit():
    card, handle = Card(), nvml_handle()
    full = card.tflops()
    nvml.nvmlDeviceSetPowerManagementLimit(handle, 275_000)
    assert card.tflops() / full == pytest.approx((0.79 + 0.88) / 2, rel=1e-4)
    card.burn(0.05)
    assert field(handle, nvml.NVML_FI_DEV_POWER_INSTANT).value.uiVal == 275_000
    assert nvml.nvmlDeviceGetCurrentClocksEventReasons(handle) == nvml.nvmlClocksEventReasonSwPowerCap


@pytest.mark.parametrize(
    ("index", "tflops", "gb_per_second", "limit_watts"),
    [(0, 102, 670, 320), (1, 225, 1520, 575), (2, 332, 1450, 600)],
)
@on_node({"model": "rtx4080super"}, {"model": "rtx5090"}, {"model": "rtxpro6000"})
def test_the_other_models(index, tflops, gb_per_second, limit_watts):
    card = Card(index)
    assert card.tflops() == pytest.approx(tflops, rel=0.005)
    assert card.memory_gb_per_second() == pytest.approx(gb_per_second)
    card.burn(0)
    assert instant_watts(nvml_handle(index)) == limit_watts


@pytest.mark.parametrize("shipped_watts", [480, 500])
@on_node()
def test_450_watts_cost_under_two_percent(shipped_watts):
    card, handle = Card(), nvml_handle()
    limited = card.tflops(16)
    nvml.nvmlDeviceSetPowerManagementLimit(handle, shipped_watts * 1000)
    assert 0.98 < limited / card.tflops(16) < 1


@pytest.mark.parametrize(("limit_watts", "watts", "share"), [(450, 290, 1), (250, 250, 1), (150, 150, 0.69)])
@on_node()
def test_copies_take_over_from_gemm_at_once_and_slow_only_at_low_limits(limit_watts, watts, share):
    card, handle = Card(), nvml_handle()
    nvml.nvmlDeviceSetPowerManagementLimit(handle, limit_watts * 1000)
    card.burn(0)
    assert card.memory_gb_per_second() / 920 == pytest.approx(share, abs=0.005)
    ok(cu.cuMemcpyDtoDAsync(card.allocate(MIB), card.allocate(MIB), MIB, card.stream))
    assert instant_watts(handle) == watts


@on_node()
def test_load_lasts_while_work_is_queued_and_each_rise_is_recorded():
    card, handle = Card(), nvml_handle()
    starts = []
    for _ in range(2):
        starts.append(time.monotonic())
        card.burn(0)
        time.sleep(0.05)
        assert instant_watts(handle) == 450
        ok(cu.cuStreamSynchronize(card.stream))
        time.sleep(0.05)
        assert instant_watts(handle) < 100
    state = true_state()
    assert state.rises == 2
    assert starts[0] < state.rose_at[0] < starts[1] < state.rose_at[1]


@pytest.mark.slow
@on_node()
def test_a_card_wakes_and_heats_under_load_and_then_goes_back_to_idle():
    card, handle = Card(), nvml_handle()

    def readings():
        return (
            nvml.nvmlDeviceGetCurrPcieLinkGeneration(handle),
            nvml.nvmlDeviceGetPerformanceState(handle),
            nvml.nvmlDeviceGetClockInfo(handle, nvml.NVML_CLOCK_SM),
            nvml.nvmlDeviceGetPowerUsage(handle) / 1000,
            nvml.nvmlDeviceGetTemperature(handle, nvml.NVML_TEMPERATURE_GPU),
        )

    idle = readings()
    assert idle == (1, 8, 210, 19, 29)
    card.burn(2)
    assert readings() == (4, 2, 2580, pytest.approx(450, abs=10), pytest.approx(74, abs=2))
    assert nvml.nvmlDeviceGetTotalEnergyConsumption(handle) / 1000 > 800
    assert field(handle, nvml.NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN).value.ullVal == 0
    wait_until(lambda: readings()[:3] == idle[:3])


@on_node(H200, H200)
def test_peers_are_fast_only_once_access_is_enabled():
    target = Card(1)
    to = target.allocate(MIB)
    source = Card(0)
    copy = (to, target.context, source.allocate(MIB), source.context, MIB, source.stream)
    assert ok(cu.cuDeviceCanAccessPeer(0, 1)) == 1
    assert MIB / source.seconds(lambda: ok(cu.cuMemcpyPeerAsync(*copy))) == pytest.approx(27.5e9)
    ok(cu.cuCtxEnablePeerAccess(target.context, 0))
    assert MIB / source.seconds(lambda: ok(cu.cuMemcpyPeerAsync(*copy))) == pytest.approx(380e9)


@on_node(H200, timing_only=True)
def test_timing_only_runs_real_sizes_and_never_ends_early():
    card = Card()
    assert card.tflops(8192) == pytest.approx(740, rel=0.005)
    started_at = time.monotonic()
    assert card.memory_gb_per_second(65_000 * MIB) == pytest.approx(3900)
    assert time.monotonic() - started_at >= 2 * 65_000 * MIB / 3900e9


@on_node(H200, timing_only=True)
def test_timing_only_can_fill_the_whole_card():
    card = Card()
    free_bytes, total_bytes = ok(cu.cuMemGetInfo())
    size = free_bytes // (2 * MIB) * 2 * MIB
    address = card.allocate(size)
    assert size > 0.99 * total_bytes
    assert size / card.seconds(
        lambda: ok(cu.cuMemsetD8Async(address, 0, size, card.stream))
    ) == pytest.approx(3900e9)


@on_node(timing_only=True)
def test_timing_only_cannot_be_mistaken_for_real_work():
    card = Card()
    counters = card.upload(np.zeros(4, np.uint64))
    ok(cu.cuMemsetD8(counters, 0, 32))
    assert card.download(counters, 4, np.uint64).all()
    assert nvml.nvmlDeviceGetName(nvml_handle()).endswith("timing only (simulated)")


@on_node({"model": "rtx4090", "power_limit_watts": 500})
def test_the_state_remembers_the_limits_under_which_work_ran():
    handle = nvml_handle()
    assert (true_state().gemm_calls, true_state().highest_context_limit_watts) == (0, None)
    card = Card()
    for milliwatts in (400_000, 300_000):
        nvml.nvmlDeviceSetPowerManagementLimit(handle, milliwatts)
        card.tflops(16)
    state = true_state()
    assert (state.gemm_calls, state.highest_gemm_limit_watts, state.highest_context_limit_watts) == (
        2,
        400,
        500,
    )


@on_node()
def test_the_made_up_slow_driver_costs_15_percent_once_it_is_loaded():
    card = Card()
    tflops, gb_per_second = card.tflops(), card.memory_gb_per_second()
    # In place of a reboot, which would take libraries of that version.
    state = os.open(state_path(), os.O_WRONLY)
    os.pwrite(state, padded_version(SLOW_DRIVER_VERSION), Node.driver_version.offset)
    assert card.tflops() / tflops == pytest.approx(0.85, rel=1e-3)
    assert card.memory_gb_per_second() / gb_per_second == pytest.approx(0.85, rel=1e-3)
