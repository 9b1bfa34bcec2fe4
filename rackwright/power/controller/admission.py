"""Which reports are too absurd to act on, and which readings. No I/O.

A faulty node must get through: the books need its stuck, extra and missing cards. So the bounds are wide.
"""

import functools

from qual.catalog import card_model, pci_ids_of
from qual.profile import NodeProfile
from rackwright.power.messages import CardReport, Report, Share

# Unlocked firmware takes a 450 W card to 1,000 W.
_TIMES_RATED = 2.5
# Whatever the profile says, somebody may have fitted a large card.
_LARGE_CARD_WATTS = 750
_EXTRA_CARDS = 8
# An epoch is a time in milliseconds, and this is in the year 2248. Not "now": that clock may be wrong.
_MAX_EPOCH = 2**43
_MAX_VERSION = 2**40
_MAX_UPTIME_SECONDS = 1e10
_WATTS_FIELDS = tuple(name for name in CardReport.model_fields if name.endswith("_watts"))


def objection(report: Report, profile: NodeProfile, issued: Share | None) -> str | None:
    """Why the report is refused, if it is. `issued` is the newest share that the node was given."""
    cards, most_watts = report.cards or (), _most_watts(profile.gpu, profile.power_limit_watts)
    count = len(cards) + (report.unanswered or 0)
    if count > profile.gpu_count + max(profile.gpu_count, _EXTRA_CARDS):
        return f"it has {count} cards, and its profile {profile.gpu_count}"
    if len({card.bus_id for card in cards}) < len(cards):
        return "two cards have one bus ID"
    if report.receipt and not report.asker:
        return "it confirms a grant that it cannot have asked for"
    if report.asker and report.asker.at_seconds > _MAX_UPTIME_SECONDS:
        return "it has been up for centuries"
    return _share_objection(report.share, issued, most_watts) if report.share else None


def believable(report: Report, profile: NodeProfile) -> Report:
    """With each impossible reading unknown. To refuse it would keep cuts and stops from the whole node."""
    most_watts = _most_watts(profile.gpu, profile.power_limit_watts)
    cards = tuple(_believable_card(card, most_watts) for card in report.cards or ())
    return report.model_copy(update={"cards": cards}) if cards and cards != report.cards else report


def _believable_card(card: CardReport, most_watts: float) -> CardReport:
    unknown = [name for name in _WATTS_FIELDS if (getattr(card, name) or 0) > most_watts]
    if card.min_watts and card.max_watts and card.max_watts < card.min_watts <= most_watts:
        unknown += ["min_watts", "max_watts"]
    return card.model_copy(update=dict.fromkeys(unknown)) if unknown else card


def _share_objection(held: Share, issued: Share | None, most_watts: float) -> str | None:
    # The next share must outrank this one. What the controller itself has issued is never refused.
    is_ahead = issued is None or held.order > issued.order
    if is_ahead and (held.epoch > _MAX_EPOCH or held.version > _MAX_VERSION):
        return "no controller issued its share's epoch and version"
    if is_ahead and max(held.limits_watts) > most_watts:
        return f"its share is {max(held.limits_watts)} W, and no card of its model passes {most_watts:g} W"
    return None


@functools.lru_cache(maxsize=256)
def _most_watts(gpu: str, limit_watts: int) -> float:
    rated_watts = [model.rated_watts for pci_id in pci_ids_of(gpu) if (model := card_model(pci_id))]
    return max(_TIMES_RATED * max([limit_watts, *rated_watts]), _LARGE_CARD_WATTS)
