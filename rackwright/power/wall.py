"""A draw at the wall, for readings and plans that are no constraint. It must agree with `constraints`."""

from qual.profile import NodeProfile


def supply_wall_watts(profile: NodeProfile, cards_watts: float, *, hosts: int) -> float:
    """`hosts`: how often the host's own draw counts besides the cards'."""
    return (cards_watts + profile.host_watts * hosts) / profile.supply_efficiency


def wall_watts(profile: NodeProfile, cards_watts: float) -> float:
    """Of a whole node. Its host counts on each supply that may feed it."""
    return supply_wall_watts(profile, cards_watts, hosts=sum(each.host for each in profile.supplies.values()))
