"""The most work that the spare watts could do, by linear programming, and what simpler rules get."""

import highspy
import numpy as np

from rackwright.power.allocation.allocate import READY_WATTS
from rackwright.power.allocation.worth import concave_hull
from rackwright.site.shares import Range, fair_shares
from tests.power.planning import FLAT_OUT_WATTS, IDLE_WATTS, Desk, random_curves


def compare(random, site):
    """The busy cards' work under static shares, an equal split, the planner, and at best.

    A card's work is its curve's hull, with 1 at its ceiling. Idle cards keep the same watts in all.
    """
    curves, busy_share = random_curves(random, site), random.uniform(0.4, 0.9)
    desk = Desk(site, curves)
    grid, busy = desk.grid, np.array([random.random() < busy_share for _ in desk.owed])
    desk.wanted = np.where(busy, FLAT_OUT_WATTS, IDLE_WATTS)
    least = np.where(busy, desk.owed, np.minimum(desk.owed, grid.floor_watts + READY_WATTS))
    most = np.where(busy, grid.ceiling_watts, least)
    hulls = {}
    for index in np.flatnonzero(busy):
        name, number = grid.gpus[index]
        watts, rates = np.array(concave_hull(curves[name][number])).T
        hulls[index] = watts, rates / rates[-1]

    def work(limits):
        return sum(np.interp(limits[index], *hull) for index, hull in hulls.items())

    equal = fair_shares(grid.constraints, dict(zip(grid.gpus, map(Range, least, most), strict=True)))
    best = _best_limits(grid, hulls, least, most)
    return work(desk.owed), work(equal.of(grid.gpus)), work(desk.run().watts), work(best)


def _best_limits(grid, hulls, least, most):
    solver = highspy.Highs()
    solver.silent()
    limits = [solver.addVariable(low, high) for low, high in zip(least, most, strict=True)]
    limit_of = dict(zip(grid.gpus, limits, strict=True))
    for each in grid.constraints:
        if each.weights:
            load = solver.qsum(weight * limit_of[gpu] for gpu, weight in each.weights.items())
            solver.addConstr(load <= each.limit_watts - each.fixed_watts + 1e-3)
    works = {index: solver.addVariable(0) for index in hulls}
    for index, (watts, rates) in hulls.items():
        for start, rate, slope in zip(watts, rates, np.diff(rates) / np.diff(watts), strict=False):
            solver.addConstr(works[index] - float(slope) * limits[index] <= float(rate - slope * start))
    solver.maximize(solver.qsum(works.values()))
    assert solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return solver.vals(limits)
