"""Sites in which the watts are short, and a planner that asks for anything."""

from datetime import time
from types import SimpleNamespace

import numpy as np

from rackwright.site.model import Circuit, Group, Node, Site
from rackwright.site.problems import find_problems
from rackwright.site.schedule import Period, Schedule
from rackwright.site.shares import safe_shares
from tests.site.sites import REFERENCE, random_site

GROUP = "rack1"


def tight_site(random):
    """Most of its GPUs are between floor and ceiling, so that they can both lend and borrow."""
    while True:
        site = random_site(random, random.randint(3, 4))
        if find_problems(site) or sum(node.group == GROUP for node in site.nodes.values()) < 2:
            continue
        between = [
            site.nodes[gpu.node].profile.power_floor_watts + 30
            < watts
            < site.nodes[gpu.node].profile.power_limit_watts
            for gpu, watts in safe_shares(site).watts.items()
        ]
        if sum(between) >= 0.7 * len(between):
            return site.model_copy(
                update={"groups": {GROUP: random_group(random, site.groups[GROUP].budget_watts)}}
            )


def crossed_site():
    """a and b share a circuit, and b and c a group. So c's share can move while b's stays, and b borrows."""
    nodes = {
        name: Node(
            profile_name="reference", profile=REFERENCE, feeds={"A": circuit, "B": circuit}, group=group
        )
        for name, circuit, group in (("a", "L1", None), ("b", "L1", GROUP), ("c", "L2", GROUP))
    }
    circuits = {"L1": Circuit(watts=3050, derate=1), "L2": Circuit(watts=9000)}
    return Site(circuits=circuits, groups={GROUP: Group(budget_watts=3600)}, nodes=nodes)


def random_group(random, budget_watts):
    """Its schedule, if it has one, gives more in every other minute of the hour that a world lives in."""
    periods = [
        Period(start=time(12, minute), end=time(12, minute + 1), budget_watts=1.3 * budget_watts)
        for minute in range(0, 58, 2)
    ]
    return Group(
        budget_watts=budget_watts,
        reserve_percent=3,
        mode=random.choice(["dynamic"] * 5 + ["static"]),
        schedule=random.choice([None, None, Schedule(periods=periods)]),
        restart_stagger_seconds=2,
    )


class WildPlanner:
    """It heeds no constraint. Now and then it changes its mind about a node."""

    def __init__(self, random):
        self._random = random
        self._grid = None
        self._restlessness = random.choice([0.005, 0.03, 0.2])

    def adopt(self, grid, _curves):
        before, self._grid = self._grid, grid
        if before is None or before.slices != grid.slices:
            self._offsets_watts = np.zeros(len(grid.gpus))
            self.change_every_mind()

    def change_every_mind(self):
        for name in self._grid.slices if self._grid else ():
            self._change_mind(name)

    def observe(self, node, _report, _now_seconds):
        if changes := self._random.random() < self._restlessness:
            self._change_mind(node)
        return changes

    def _change_mind(self, node):
        gpus = self._grid.slices[node]
        choices = self._random.choice([[0], [-600], [-600, -40], [20, 60], [20, 60], [-600, 0, 40, 600]])
        self._offsets_watts[gpus] = self._random.choices(choices, k=gpus.stop - gpus.start)

    def plan(self, situation):
        return SimpleNamespace(
            watts=situation.owed_watts + self._offsets_watts, reason=lambda _: "it is wild"
        )
