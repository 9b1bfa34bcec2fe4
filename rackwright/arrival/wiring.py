"""Which circuit each unwired supply should go on, so that the phases carry alike. No I/O.

The best wiring has the emptiest fullest circuit, then the emptiest second fullest, and so on, with every GPU
at its ceiling. That is number partitioning, so the search keeps only the most even partial wirings: all of
them for a few nodes, which makes it exact, and just one for thousands on hundreds of circuits.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rackwright.site.constraints import site_constraints
from rackwright.site.model import Node, Site
from rackwright.site.shares import profile_ranges
from rackwright.site.wall import supply_wall_watts

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

# How many partial wirings are weighed in all. It takes about a second.
_EFFORT = 300_000


def propose_feeds(site: Site) -> dict[str, dict[str, str]]:
    """By node, a circuit for each supply that has none. Feeds that the site has stay as they are.

    A node's supplies go on as many different circuits as they can.
    """
    outlets = _outlets(site)
    if not outlets:
        return {}
    reach = _reach(site, outlets)
    unwired = {name: supplies for name, node in site.nodes.items() if (supplies := _unwired_watts(node))}
    supply_count = sum(map(len, unwired.values()))
    search = _Search(site, outlets, width=max(1, _EFFORT // max(1, supply_count * len(outlets))))
    order: list[tuple[str, str]] = []
    # Heaviest first, so that the light ones can even out what is left.
    for name in sorted(unwired, key=lambda name: -max(unwired[name].values())):
        node = site.nodes[name]
        allowed = np.array([each in reach.get(node.group, outlets) for each in outlets])
        search.start_node(np.array([each in node.feeds.values() for each in outlets]))
        for done, (label, watts) in enumerate(unwired[name].items()):
            search.plug(watts, allowed, supplies_left=len(unwired[name]) - done)
            order.append((name, label))
    feeds: dict[str, dict[str, str]] = {name: {} for name in unwired}
    for (name, label), outlet in zip(order, search.best(), strict=True):
        feeds[name][label] = outlets[outlet]
    return feeds


def _unwired_watts(node: Node) -> dict[str, float]:
    """At the wall. Rounded, so that sums are exact and equal wirings are seen to be equal."""
    profile = node.profile
    full_watts = {
        label: supply_wall_watts(profile, len(supply.gpus) * profile.power_limit_watts, hosts=supply.host)
        for label, supply in profile.supplies.items()
        if label not in node.feeds
    }
    return {label: round(1024 * watts) / 1024 for label, watts in full_watts.items()}


def _outlets(site: Site) -> list[str]:
    """A circuit that only feeds other circuits has no socket."""
    parents = {circuit.parent for circuit in site.circuits.values()}
    in_use = {circuit for node in site.nodes.values() for circuit in node.feeds.values()}
    return [name for name in site.circuits if name not in parents or name in in_use]


def _reach(site: Site, outlets: list[str]) -> dict[str | None, set[str]]:
    """Groups that share no circuit are taken to stand apart, so each keeps off the others' circuits."""
    used: dict[str, set[str]] = {}
    for node in site.nodes.values():
        if node.group and node.feeds:
            used.setdefault(node.group, set()).update(node.feeds.values())
    places: list[set[str]] = []
    for circuits in used.values():
        joined = circuits.union(*(place for place in places if place & circuits))
        places = [place for place in places if not place & circuits] + [joined]
    return {
        group: set(outlets).difference(*(place for place in places if not place & circuits)) or set(outlets)
        for group, circuits in used.items()
    }


@dataclass(frozen=True)
class _Circuits:
    """Each array has a column for each circuit."""

    limit_watts: Floats
    other_watts: Floats
    wired_watts: Floats

    @classmethod
    def of(cls, site: Site) -> "_Circuits":
        ceilings_watts = {gpu: each.ceiling_watts for gpu, each in profile_ranges(site).items()}
        circuits = [each for each in site_constraints(site) if each.kind == "circuit"]
        return cls(
            limit_watts=np.array([max(each.limit_watts, 1.0) for each in circuits]),
            other_watts=np.array([site.circuits[each.name].other_load_watts for each in circuits]),
            wired_watts=np.array([each.load_watts(ceilings_watts) for each in circuits]),
        )

    def fullness(self, added_watts: Floats) -> Floats:
        """1 is full. Beyond that only the GPUs give way, so the other load no longer softens it."""
        load_watts = self.wired_watts + added_watts
        with_other = (load_watts + self.other_watts) / (self.limit_watts + self.other_watts)
        return np.maximum(with_other, load_watts / self.limit_watts)

    def strain(self, added_watts: Floats) -> Floats:
        """Its sum is least when all are equally full, and unlike a ranking it adds up circuit by circuit."""
        spread_over_watts = (
            np.where(self.wired_watts + added_watts > self.limit_watts, 0, self.other_watts)
            + self.limit_watts
        )
        strain: Floats = spread_over_watts * (self.fullness(added_watts) ** 2 - 1)
        return strain


class _Search:
    """A beam search. Each row of its arrays is one wiring of the supplies so far, the most even first."""

    def __init__(self, site: Site, outlets: list[str], width: int) -> None:
        self._circuits, self._width = _Circuits.of(site), width
        paths = [set(site.path_to_source(outlet)) for outlet in outlets]
        self._carries: Floats = np.array([[name in path for name in site.circuits] for path in paths], float)
        self._added_watts: Floats = np.zeros((1, len(site.circuits)))
        self._taken: Flags = np.zeros((1, len(outlets)), bool)  # by the node in hand
        self._steps: list[tuple[Indices, Indices]] = []  # each row's row of before, and its new outlet

    def start_node(self, taken: Flags) -> None:
        self._taken = np.tile(taken, (len(self._added_watts), 1))

    def plug(self, watts: float, allowed: Flags, supplies_left: int) -> None:
        free = allowed & ~self._taken
        may_share = free.sum(axis=1, keepdims=True) < supplies_left
        rows, outlets = np.nonzero(free | (allowed & may_share))
        before = self._circuits.strain(self._added_watts)
        rise = (self._circuits.strain(self._added_watts + watts) - before) @ self._carries.T
        # Rounded, so that ties go by the inventory's order on any processor.
        ranking = np.argsort((before.sum(axis=1)[rows] + rise[rows, outlets]).round(5), kind="stable")
        rows, outlets = rows[ranking], outlets[ranking]
        added_watts = self._added_watts[rows] + watts * self._carries[outlets]
        taken = self._taken[rows]
        taken[np.arange(len(rows)), outlets] = True
        kept = list(self._distinct(np.hstack([added_watts, taken]) if supplies_left > 1 else added_watts))
        self._added_watts, self._taken = added_watts[kept], taken[kept]
        self._steps.append((rows[kept], outlets[kept]))

    def _distinct(self, wirings: Floats) -> Iterator[int]:
        seen: set[bytes] = set()
        for index, wiring in enumerate(wirings):
            if (key := wiring.tobytes()) not in seen:
                seen.add(key)
                yield index
                if len(seen) == self._width:
                    return

    def best(self) -> list[int]:
        """Each supply's outlet, in the order in which they were plugged."""
        fullest_first = (-np.sort(-self._circuits.fullness(self._added_watts))).round(9).tolist()
        row, chosen = fullest_first.index(min(fullest_first)), []
        for rows, outlets in reversed(self._steps):
            chosen.append(int(outlets[row]))
            row = rows[row]
        return chosen[::-1]
