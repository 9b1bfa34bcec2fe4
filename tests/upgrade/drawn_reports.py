"""Reports of one node whose rates are drawn at random. The figures are made up."""

import random
from datetime import timedelta

from qual.verdicts import judge
from rackwright.upgrade.comparison import compare
from tests.qual.records import gpu, node

NOISE = 0.02  # the standard deviation of each rate, as for qual's own error rates


def measured(*gpus, hours_later=0):
    seen = node(*gpus)
    seen.started_at += timedelta(hours=hours_later)
    return seen


def _draw(seen, speeds, dice):
    for card, speed in zip(seen.gpus, speeds, strict=True):
        for load in card.loads.values():
            load.tflops = 160 * speed * dice.gauss(1, NOISE)
        card.copies["on_card"].gb_per_second = 920 * dice.gauss(1, NOISE)
        for path in ("host_to_card", "card_to_host"):
            card.copies[path].gb_per_second = 25 * dice.gauss(1, 2 * NOISE)


def share_called_slower(cards, gemm_speed, upgrades, seed):
    """Only GEMM is slowed, so the copies can cause false alarms and never help."""
    dice = random.Random(seed)
    before, after = (judge(measured(*(gpu() for _ in range(cards)), hours_later=hour)) for hour in (0, 1))
    verdicts = []
    for _ in range(upgrades):
        own_speeds = [dice.uniform(0.94, 1) for _ in range(cards)]
        _draw(before.measurements, own_speeds, dice)
        _draw(after.measurements, [speed * gemm_speed for speed in own_speeds], dice)
        verdicts.append(compare(before, after).verdict)
    assert "unmeasured" not in verdicts
    return verdicts.count("slower") / upgrades
