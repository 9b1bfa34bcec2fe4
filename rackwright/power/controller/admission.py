"""Which reports are too absurd to act on. No I/O.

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
    for card in cards:
        if reason := _card_objection(card, most_watts):
            return reason
    return _share_objection(report.share, issued, most_watts) if report.share else None


def _card_objection(card: CardReport, most_watts: float) -> str | None:
    settings = (card.limit_watts, card.share_watts, card.granted_watts, card.min_watts, card.max_watts)
    highest_watts = max(filter(None, (*settings, card.draw_watts)), default=0)
    if highest_watts > most_watts:
        return f"a card shows {highest_watts:g} W, and none of its model passes {most_watts:g} W"
    if card.min_watts and card.max_watts and card.min_watts > card.max_watts:
        return "a card's lowest limit is above its highest"
    return None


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
