"""Time one whole plan, on made-up sites and demand. A tenth of the nodes change before each.

Run: python benchmarks/allocation_time.py
"""

import statistics
import sys
import time
from dataclasses import replace
from random import Random

import numpy as np

from rackwright.site.model import Circuit, Group, Site
from tests.power.planning import FLAT_OUT_WATTS, IDLE_WATTS, Desk, random_curves, reference_rack
from tests.site.sites import REFERENCE

PLANS = 100
_random = Random(1)


def hall(rack_count: int) -> Site:
    """Racks of ten on three phases each, in rows, with budgets, five priorities, teams and small supplies."""
    weak_supply = REFERENCE.supplies["A"].model_copy(update={"watts": 1000})
    weak = REFERENCE.model_copy(update={"supplies": REFERENCE.supplies | {"A": weak_supply}})
    circuits, groups, nodes = {"site": Circuit(watts=21_000 * rack_count)}, {}, {}
    for rack in range(rack_count):
        row = f"row{rack // 10}"
        circuits[row] = Circuit(parent="site", watts=_random.uniform(205_000, 220_000))
        for phase in ("L1", "L2", "L3"):
            circuits[f"{rack}{phase}"] = Circuit(parent=row, watts=_random.uniform(7000, 7800))
        groups[f"rack{rack}"] = Group(budget_watts=_random.uniform(16_000, 18_000))
        for name, node in reference_rack().nodes.items():
            nodes[f"{rack}{name}"] = node.model_copy(
                update={
                    "profile": _random.choice([REFERENCE, weak]),
                    "feeds": {supply: f"{rack}{phase}" for supply, phase in node.feeds.items()},
                    "group": f"rack{rack}",
                    "priority": _random.randrange(5),
                    "budget_watts": _random.choice([None, 1900]),
                    "teams": _random.choice([(), (), ((0, 1, 2, 3),)]),
                }
            )
    return Site(circuits=circuits, groups=groups, nodes=nodes)


def time_plans(title: str, site: Site, busy: float, target_ms: float, asking: int = 0) -> bool:
    desk, names, spent_ms = Desk(site, random_curves(_random, site)), list(site.nodes), []
    desk.asking = names[:asking]
    for number in range(PLANS):
        changing = _random.sample(names, max(1, len(names) // 10)) if number else names
        for name in changing:
            desk.want(
                FLAT_OUT_WATTS if _random.random() < busy and name not in desk.asking else IDLE_WATTS, name
            )
        desk.now += 20
        desk.hear(*changing)
        # A new limit each time, so that no plan is reused.
        situation = replace(
            desk.situation, now_seconds=desk.now, limit_watts=desk.grid.limit_watts + number / 1e3
        )
        started = time.thread_time()
        desk.watts = desk.planner.plan(situation).watts
        spent_ms.append(1000 * (time.thread_time() - started))
    p99_ms = float(np.percentile(spent_ms, 99))
    print(f"{title}: median {statistics.median(spent_ms):.2f} ms, P99 {p99_ms:.2f} ms (target {target_ms:g})")
    return p99_ms < target_ms


def time_reports() -> None:
    desk = Desk(reference_rack(1000)).want(250)
    reports = [(name, desk.report(name)) for name in desk.site.nodes]
    started = time.thread_time()
    for second in range(10):
        for name, report in reports:
            desk.planner.observe(name, report, second)
    print(f"Taking in 1,000 reports: {100 * (time.thread_time() - started):.1f} ms")


def time_reuse() -> None:
    desk = Desk(reference_rack(5)).want(FLAT_OUT_WATTS, "n0").run(5)
    started = time.thread_time()
    for _ in range(1000):
        desk.planner.plan(desk.situation)
    print(f"20 GPUs, nothing has changed: {time.thread_time() - started:.3f} ms")


def main() -> int:
    print("Processor time of one plan")
    met = [
        time_plans("4,000 GPUs on 3 phases, 60% busy", reference_rack(1000), 0.6, 50),
        time_plans("4,000 GPUs on 311 circuits, 60% busy", hall(100), 0.6, 50),
        time_plans("4,000 GPUs on 311 circuits, 90% busy", hall(100), 0.9, 50),
        time_plans("4,000 GPUs on 311 circuits, 500 nodes qualifying", hall(100), 0.6, 50, asking=500),
        time_plans("4,000 GPUs, all idle", hall(100), 0, 50),
        time_plans("20 GPUs, 60% busy", reference_rack(5), 0.6, 50),
    ]
    time_reuse()
    time_reports()
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
