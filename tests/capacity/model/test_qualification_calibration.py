"""Calibration to qualification reports."""

import pytest

from qual.errors import InputError
from qual.measurements import SweepPoint
from rackwright.capacity.model.build import replica_for
from rackwright.capacity.model.calibration import replicas_for
from tests.qual.fleets import store
from tests.qual.records import gpu, node
from tests.site.sites import one_circuit_site

SITE = one_circuit_site("node01", "node02")
PUBLIC = replica_for(SITE.nodes["node01"])


def compute_speed(watts):
    return 1 - 0.6 * ((450 - watts) / 300) ** 2


def memory_speed(watts):
    return min(1, 0.4 + watts / 500)


def swept(limits=(450, 390, 330, 270, 210, 150), tflops=140, name="NVIDIA GeForce RTX 4090", **card):
    each = gpu(tflops, **card)
    each.name = name
    for watts in limits:
        at = {"asked_watts": watts, "limit_watts": watts}
        each.sweep += [
            SweepPoint(load="compute", rate=tflops * compute_speed(watts), power_watts=watts - 2, **at),
            SweepPoint(load="memory", rate=920 * memory_speed(watts), power_watts=min(300, watts - 2), **at),
        ]
    return each


def calibrated(folder, cards):
    store(folder, node(*cards))
    replica = replicas_for(SITE, reports=folder)["node01"]
    return replica, {each.subject: each for each in replica.basis}


def test_a_nodes_curves_and_rates_are_recovered(tmp_path):
    replica, basis = calibrated(tmp_path, [swept() for _ in range(4)])
    for watts in range(150, 451, 10):
        assert replica.prefill.speed(watts) == pytest.approx(compute_speed(watts), abs=0.03)
        assert replica.decode.speed(watts) == pytest.approx(memory_speed(watts), abs=0.03)
    assert 0 < replica.decode.speed(100) < replica.decode.speed(150)
    assert (replica.prefill.free_watts, replica.decode.free_watts) == (450, 300)
    assert replica.attention_seconds / PUBLIC.attention_seconds == pytest.approx(162.5 / 140)
    assert basis["Prefill against the limit"].kind == basis["GEMM rate"].kind == "site"
    assert 0 < basis["Prefill against the limit"].held_out_error_percent < 5


def test_a_node_with_no_report_keeps_the_public_fit_and_says_so(tmp_path):
    store(tmp_path, node(*(swept() for _ in range(4))))
    other = replicas_for(SITE, reports=tmp_path)["node02"]
    assert (other.prefill, other.prompt_token_seconds) == (PUBLIC.prefill, PUBLIC.prompt_token_seconds)
    assert "the node has none" in other.basis[-1].statement


def test_the_slowest_card_sets_the_pace(tmp_path):
    cards = [swept() for _ in range(4)]
    cards[2].sweep[4].rate *= 0.9
    replica, _ = calibrated(tmp_path, cards)
    assert replica.prefill.speed(330) == pytest.approx(0.9 * compute_speed(330))


def test_a_point_whose_limit_moved_is_left_out(tmp_path):
    cards = [swept() for _ in range(4)]
    cards[2].sweep[4].rate, cards[2].sweep[4].limit_moved = 10, True
    replica, _ = calibrated(tmp_path, cards)
    assert replica.prefill.speed(330) == pytest.approx(compute_speed(330), abs=0.03)


def test_a_sweep_that_stops_at_the_safe_share_does_not_make_that_full_speed(tmp_path):
    replica, basis = calibrated(tmp_path, [swept((329, 150)) for _ in range(4)])
    assert replica.prefill.speed(329) == pytest.approx(PUBLIC.prefill.speed(329))
    assert replica.prefill.speed(450) == 1
    assert basis["Prefill against the limit"].held_out_error_percent is None
    assert "none to check it on" in basis["Prefill against the limit"].statement


def test_one_limit_gives_no_curve(tmp_path):
    replica, basis = calibrated(tmp_path, [swept((450,)) for _ in range(4)])
    assert (replica.prefill, replica.decode) == (PUBLIC.prefill, PUBLIC.decode)
    assert "under two usable limits" in basis["Sweep of the compute load"].statement


def test_simulated_cards_are_labelled(tmp_path):
    _, basis = calibrated(tmp_path, [swept(name="RTX 4090 (simulated)") for _ in range(4)])
    assert basis["Decode against the limit"].kind == "simulated"
    assert "site" not in {each.kind for each in basis.values()}


@pytest.mark.parametrize(
    ("card", "why"), [({"tflops": 40}, "it failed"), ({"pci_id": "10de:2204", "tflops": 70}, "RTX 3090")]
)
def test_a_report_of_a_fault_or_of_other_cards_is_not_used(tmp_path, card, why):
    replica, basis = calibrated(tmp_path, [swept(**card) for _ in range(4)])
    assert replica.prefill == PUBLIC.prefill
    assert why in basis["Qualification"].statement


def test_a_wrong_folder_and_a_damaged_report_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"no NODE/report\.json for any of node01, node02"):
        replicas_for(SITE, reports=tmp_path / "absent")
    (tmp_path / "node01").mkdir()
    (tmp_path / "node01/report.json").write_text("{")
    with pytest.raises(InputError, match=r"node01/report\.json: "):
        replicas_for(SITE, reports=tmp_path)
