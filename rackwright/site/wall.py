"""From the cards' watts to the wall, and from a budget to its limit. The constraints are built on these."""

from qual.profile import NodeProfile


def output_watts(cards_watts: float, host_watts: float, *, hosts: int) -> float:
    """What supplies deliver. `hosts`: how often the host's own draw counts besides the cards'."""
    return cards_watts + host_watts * hosts


def input_watts(delivered_watts: float, efficiency: float) -> float:
    return delivered_watts / efficiency


def supply_wall_watts(profile: NodeProfile, cards_watts: float, *, hosts: int) -> float:
    return input_watts(output_watts(cards_watts, profile.host_watts, hosts=hosts), profile.supply_efficiency)


def wall_watts(profile: NodeProfile, cards_watts: float) -> float:
    """Of a whole node. Its host counts on each supply that may feed it: this is reserved, not drawn."""
    return supply_wall_watts(profile, cards_watts, hosts=sum(each.host for each in profile.supplies.values()))


def less_reserve_watts(budget_watts: float, reserve_percent: float) -> float:
    return budget_watts * (100 - reserve_percent) / 100


def plus_reserve_watts(limit_watts: float, reserve_percent: float) -> float:
    """The budget that leaves this limit."""
    return limit_watts / less_reserve_watts(1, reserve_percent)
