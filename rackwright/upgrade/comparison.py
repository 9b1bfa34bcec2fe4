"""Whether a node is slower after an upgrade than it was before.

qual fails one card at 86% of its past, so with noise it often misses a loss of 15%. A driver slows all
cards alike: their median has far less noise than one rate, and can be held to half of that loss.
"""

from dataclasses import dataclass
from statistics import geometric_mean, median
from typing import Literal, NamedTuple

from qual.errors import InputError
from qual.plan import LIMIT_TOLERANCE_WATTS
from qual.report import Report
from qual.verdicts.digest import CardDigest, digest
from qual.verdicts.figures import conditions_of
from qual.verdicts.metrics import GEMM_METRICS, GROUPS, HOST_METRICS, METRICS

DEFAULT_TOLERANCE = 0.07


@dataclass(frozen=True)
class Comparison:
    verdict: Literal["same", "slower", "unmeasured"]
    text: str


class _Card(NamedTuple):
    summary: CardDigest
    limits_watts: dict[str, float | None]  # by metric


class _Change(NamedTuple):
    """Of one group of rates that fall together."""

    group: tuple[str, ...]
    shares: dict[int, float]  # of its earlier rate, by the card's present number

    @property
    def title(self) -> str:
        return "host copies" if self.group == HOST_METRICS else METRICS[self.group[0]].title

    @property
    def typical_share(self) -> float:
        return median(self.shares.values())

    def __str__(self) -> str:
        cards = "1 card" if len(self.shares) == 1 else f"median of {len(self.shares)} cards"
        return f"{self.title} {_signed(self.typical_share)} ({cards})"


def compare(before: Report, after: Report, tolerance: float = DEFAULT_TOLERANCE) -> Comparison:
    """The median card may lose the share `tolerance` of a rate, and any one card twice that."""
    if not 0 < tolerance < 1:
        raise InputError(
            f"The tolerance is {tolerance}. Give a share above 0 and under 1, such as {DEFAULT_TOLERANCE}."
        )
    if digest(before).started_at == digest(after).started_at:
        return Comparison("unmeasured", "Both reports are of the same run. Qualify the node again.")

    earlier, pairs, left_out = _cards(before), [], []
    for uuid, card in _cards(after).items():
        if uuid in earlier:
            pairs.append((earlier[uuid], card))
        if obstacle := _obstacle(earlier[uuid], card, "gemm") if uuid in earlier else "is new to the node":
            left_out.append(f"GPU {card.summary.index} {obstacle}")
    left_out += [f"{uuid} is no longer tested" for uuid in sorted(earlier.keys() - _cards(after).keys())]
    gaps = f" Not compared in full: {'; '.join(left_out)}." if left_out else ""

    changes = [change for group in GROUPS if (change := _change(group, pairs)).shares]
    if losses := [loss for change in changes if (loss := _loss(change, tolerance))]:
        return Comparison("slower", f"It is slower than before: {'; '.join(losses)}.{gaps}")
    # Copies alone say nothing about how fast the cards compute.
    if not any(change.group == GEMM_METRICS for change in changes):
        cure = "Qualify it before and after at the same power limits and sizes."
        return Comparison("unmeasured", f"No card has a GEMM rate like an earlier one.{gaps} {cure}")
    return Comparison("same", f"It is as fast as before: {', '.join(map(str, changes))}.{gaps}")


def can_be_compared(report: Report) -> bool:
    """Whether a later run at the same limits and sizes would have anything to be held to."""
    return bool(_change(GEMM_METRICS, [(card, card) for card in _cards(report).values()]).shares)


def _cards(report: Report) -> dict[str, _Card]:
    return {
        card.uuid: _Card(card, {metric: rate.limit_watts for metric, rate in gpu.rates.items()})
        for card, gpu in zip(digest(report).cards, report.gpus, strict=False)
        if card.uuid and not card.disabled
    }


def _obstacle(before: _Card, after: _Card, metric: str) -> str | None:
    """Why this rate of one card cannot be compared. It completes "GPU 2 ..."."""
    old, new = before.summary.figures.get(metric), after.summary.figures.get(metric)
    if old is None or new is None:
        return f"has no valid rate at a steady limit {'before' if old is None else 'after'} the upgrade"
    if old.kind != new.kind:
        return f"ran at {conditions_of(old.kind)} before, and at {conditions_of(new.kind)} after"
    if metric in HOST_METRICS:
        return None
    old_watts, new_watts = before.limits_watts.get(metric), after.limits_watts.get(metric)
    if old_watts is None or new_watts is None:
        return "ran at a power limit that could not be read"
    if abs(old_watts - new_watts) > LIMIT_TOLERANCE_WATTS:
        return f"ran at {old_watts:g} W before, and at {new_watts:g} W after"
    return None


def _change(group: tuple[str, ...], pairs: list[tuple[_Card, _Card]]) -> _Change:
    shares = {}
    for before, after in pairs:
        if alike := [metric for metric in group if not _obstacle(before, after, metric)]:
            old, new = before.summary.figures, after.summary.figures
            shares[after.summary.index] = geometric_mean(new[each].value / old[each].value for each in alike)
    return _Change(group, shares)


def _loss(change: _Change, tolerance: float) -> str | None:
    if change.group == HOST_METRICS:  # they move by 10% with the CPU socket that a process lands on
        tolerance = max(tolerance, 1 - METRICS[HOST_METRICS[0]].warn_below)
    if change.typical_share < 1 - tolerance:
        return f"{change}, where {tolerance:.0%} is allowed"
    index, share = min(change.shares.items(), key=lambda each: each[1])
    if share < 1 - 2 * tolerance:
        return f"{change.title} of GPU {index} {_signed(share)}, where {2 * tolerance:.0%} is allowed"
    return None


def _signed(share: float) -> str:
    return f"{share - 1:+z.1%}"
