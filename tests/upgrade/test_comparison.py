"""A node after an upgrade, against itself before."""

import pytest

from qual.errors import InputError
from qual.measurements import Process
from qual.verdicts import judge
from rackwright.upgrade.comparison import can_be_compared, compare
from tests.qual.records import gpu
from tests.upgrade.drawn_reports import measured, share_called_slower


def compared(*after, before=(), spoil=lambda seen: None, **options):
    seen = measured(*after, hours_later=1)
    spoil(seen)
    return compare(judge(measured(*before)), judge(seen), **options)


def four(**how):
    return [gpu(**how) for _ in range(4)]


@pytest.mark.parametrize("cards", [1, 4])
def test_a_loss_of_15_percent_is_always_caught_despite_noise(cards):
    assert share_called_slower(cards, 0.85, upgrades=400, seed=1) == 1


@pytest.mark.parametrize(("cards", "most"), [(1, 0.015), (4, 0)])
def test_an_unchanged_node_is_almost_never_called_slower(cards, most):
    assert share_called_slower(cards, 1, upgrades=400, seed=2) <= most


def test_a_loss_that_qual_lets_each_card_get_away_with_is_slower():
    result = compared(*four(tflops=160 * 0.87))
    assert result.verdict == "slower"
    assert "GEMM rate -13.0% (median of 4 cards), where 7% is allowed" in result.text
    assert compared(*four(tflops=160 * 0.87), tolerance=0.2).verdict == "same"


@pytest.mark.parametrize(("speed", "verdict"), [(0.9, "same"), (0.8, "slower"), (1.3, "same")])
def test_one_card_may_lose_twice_the_tolerance(speed, verdict):
    result = compared(gpu(), gpu(), gpu(tflops=160 * speed), gpu())
    assert result.verdict == verdict
    assert ("GPU 2" in result.text) == (verdict == "slower")


@pytest.mark.parametrize(
    ("paths", "speed", "verdict"),
    [
        (["on_card"], 0.85, "slower"),
        (["host_to_card", "card_to_host"], 0.85, "same"),
        (["host_to_card", "card_to_host"], 0.6, "slower"),
    ],
)
def test_copies_count_too(paths, speed, verdict):
    cards = four()
    for card in cards:
        for path in paths:
            card.copies[path].gb_per_second *= speed
    assert compared(*cards).verdict == verdict


def test_cards_are_matched_by_uuid_and_not_by_place():
    def swap(seen):
        seen.gpus[0].uuid, seen.gpus[1].uuid = "GPU-1", "GPU-0"

    result = compared(gpu(120), gpu(160), before=[gpu(160), gpu(120)], spoil=swap)
    assert (result.verdict, "GEMM rate +0.0%" in result.text) == ("same", True)


def test_a_replaced_card_is_named_and_the_others_decide():
    result = compared(
        gpu(100), gpu(), gpu(), gpu(), spoil=lambda seen: setattr(seen.gpus[0], "uuid", "GPU-x")
    )
    assert result.verdict == "same"
    assert "GPU 0 is new to the node; GPU-0 is no longer tested" in result.text


def each_card(change):
    return lambda seen: [change(card) for card in seen.gpus]


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (each_card(lambda card: setattr(card, "uuid", f"{card.uuid}x")), "is new"),
        (each_card(lambda card: card.loads.clear()), "no valid rate"),
        (each_card(lambda card: setattr(card, "disabled", True)), "no longer tested"),
        (
            each_card(
                lambda card: card.processes.append(Process(description="a", used_mib=9000, compute=True))
            ),
            "no valid rate",
        ),
        (each_card(lambda card: setattr(card.samples[0], "limit_watts", 300)), "steady limit"),
        (
            lambda seen: setattr(seen, "settings", seen.settings.model_copy(update={"gemm_size": 256})),
            "size 256",
        ),
        (lambda seen: setattr(seen, "started_at", measured().started_at), "same run"),
    ],
    ids=["other cards", "no loads", "disabled", "busy", "moving limit", "other size", "stale report"],
)
def test_nothing_comparable_is_unmeasured(spoil, why):
    result = compared(spoil=spoil)
    assert (result.verdict, why in result.text) == ("unmeasured", True)


@pytest.mark.parametrize(("before_watts", "after_watts"), [(450, 329), (329, 450)])
def test_another_limit_neither_causes_nor_hides_a_loss(before_watts, after_watts):
    result = compared(*four(watts=after_watts, tflops=140), before=four(watts=before_watts))
    assert result.verdict == "unmeasured"
    assert f"GPU 0 ran at {before_watts} W before, and at {after_watts} W after" in result.text


def test_a_report_without_gemm_rates_is_no_baseline():
    seen = measured()
    assert can_be_compared(judge(seen))
    each_card(lambda card: card.loads.clear())(seen)
    assert not can_be_compared(judge(seen))


@pytest.mark.parametrize("tolerance", [0, -0.1, 7, float("nan")])
def test_a_tolerance_is_a_share(tolerance):
    with pytest.raises(InputError, match=r"such as 0\.07"):
        compared(tolerance=tolerance)
