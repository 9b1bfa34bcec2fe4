"""A planner with cards that do as it says at once, and what to compare its plans with."""

import random as randomness
from dataclasses import replace

import numpy as np

from rackwright.power.allocation.grid import Grid
from rackwright.power.allocation.plan import Situation
from rackwright.power.allocation.planner import DemandPlanner
from rackwright.power.messages import CardReport, Report
from rackwright.site.constraints import site_constraints
from rackwright.site.model import Circuit, Group, Node, Site
from rackwright.site.shares import safe_shares
from tests.site.sites import REFERENCE, random_site

IDLE_WATTS = 20
FLAT_OUT_WATTS = 1000


def reference_rack(count=10, **by_number):
    """The example inventory's wiring, scaled to `count` nodes. `n3={...}` changes the fields of node n3."""
    nodes = {
        f"n{number}": Node(
            profile_name="rtx4090x4",
            profile=REFERENCE,
            feeds={"A": f"L{number % 3 + 1}", "B": f"L{(number + 1) % 3 + 1}"},
            group="rack1",
        ).model_copy(update=by_number.get(f"n{number}", {}))
        for number in range(count)
    }
    phases = {
        name: Circuit(parent="mains", watts=736 * count, other_load_watts=30 * count * (name == "L3"))
        for name in ("L1", "L2", "L3")
    }
    return Site(
        circuits={"mains": Circuit(watts=2208 * count), **phases},
        groups={"rack1": Group(budget_watts=1700 * count, reserve_percent=3)},
        nodes=nodes,
    )


def fitting_site(random, node_count, priorities=(None,), teams=False):
    """A random one whose floors fit."""
    while True:
        site = random_site(random, node_count)
        if all(each.fits(safe_shares(site).watts) for each in site_constraints(site)):
            break
    for name, node in site.nodes.items():
        team = tuple(range(random.randint(1, node.profile.gpu_count)))
        update = {"priority": random.choice(priorities), "teams": (team,) if teams and len(team) > 1 else ()}
        site.nodes[name] = node.model_copy(update=update)
    return site


def random_curves(random, site):
    """Four limits a card, as in a standard sweep: from nearly flat to nearly proportional, with 1% noise."""

    def curve(profile):
        scale, exponent = random.uniform(50, 900), random.uniform(0.1, 0.9)
        limits = np.linspace(profile.power_floor_watts, profile.power_limit_watts, 4).tolist()
        return tuple((watts, scale * watts**exponent * random.gauss(1, 0.01)) for watts in limits)

    return {
        name: tuple(curve(node.profile) for _ in range(node.profile.gpu_count))
        for name, node in site.nodes.items()
    }


class Desk:
    def __init__(self, site, curves=None):
        self.site, self.grid, self.planner = site, Grid(site, site_constraints(site)), DemandPlanner()
        self.planner.adopt(self.grid, curves or {})
        self.owed = np.array(safe_shares(site).of(self.grid.gpus), dtype=float)
        self.watts, self.wanted = self.owed.copy(), np.full(len(self.owed), float(IDLE_WATTS))
        self.asking, self.readings = [], {}  # readings: by GPU index, fields that replace the usual
        self.now, self.changes = 0.0, 0
        self.situation = Situation(
            0,
            self.grid.limit_watts.copy(),
            self.owed,
            self.owed,
            steerable=np.ones(len(self.owed), dtype=bool),
            fixed_watts=self.owed.copy(),
            lends=np.ones(len(self.owed), dtype=bool),
            borrows=np.ones(len(self.owed), dtype=bool),
        )

    def want(self, watts, *names):
        for name in names or self.site.nodes:
            self.wanted[self.grid.slices[name]] = watts
        return self

    def of(self, name):
        return self.watts[self.grid.slices[name]].tolist()

    def report(self, name):
        gpus = range(len(self.owed))[self.grid.slices[name]]
        cards = tuple(self._card(number, gpu) for number, gpu in enumerate(gpus))
        return Report.model_construct(share=None, cards=cards, wants_full_power=name in self.asking)

    def _card(self, number, gpu):
        limit, wanted = float(self.watts[gpu]), float(self.wanted[gpu])
        usual = {
            "max_watts": 600,
            "draw_watts": min(wanted, limit),
            "utilization_percent": 0 if wanted <= IDLE_WATTS else 100,
            "pressing": wanted > limit,
        }
        return CardReport(
            number=number,
            bus_id="",
            name="",
            limit_watts=limit,
            granted_watts=limit,
            share_watts=float(self.owed[gpu]),
            **usual | self.readings.get(gpu, {}),
        )

    def hear(self, *names):
        names = names or dict.fromkeys([*self.asking, *self.site.nodes])
        return sum(self.planner.observe(name, self.report(name), self.now) for name in names) > 0

    def decide(self):
        self.plan = self.planner.plan(replace(self.situation, now_seconds=self.now, ordered_watts=self.watts))
        watts = np.where(self.situation.steerable, self.plan.watts, self.situation.fixed_watts)
        self.changes += int((watts != self.watts).sum())
        self.watts = watts

    def run(self, seconds=1):
        for _ in range(seconds):
            self.now += 1
            self.hear()
            self.decide()
        return self


def noisy_demand(seed, count):
    """Each second's wanted watts: every card steady at its own level, with 20 W of noise."""
    random = randomness.Random(seed)
    levels = [random.choice([IDLE_WATTS, IDLE_WATTS, 200, 320, 400, FLAT_OUT_WATTS]) for _ in range(count)]
    while True:
        yield np.array([each if each == IDLE_WATTS else random.gauss(each, 20) for each in levels])


def bursty_demand(seed, count, mean_seconds):
    """Each node is flat out and idle in turn, for random times with that mean."""
    random = randomness.Random(seed)
    busy = [random.random() < 0.5 for _ in range(count // 4)]
    while True:
        busy = [each != (random.random() < 1 / mean_seconds) for each in busy]
        yield np.repeat([FLAT_OUT_WATTS if each else IDLE_WATTS for each in busy], 4).astype(float)
