"""How much work plans yield, and how often limits change. Sites, curves and demand are simulated.

Run: python benchmarks/allocation_work.py
"""

import itertools
import sys
from collections.abc import Iterator
from random import Random

import numpy as np

from rackwright.power.allocation.grid import Floats
from tests.power.optimum import compare
from tests.power.planning import Desk, bursty_demand, fitting_site, noisy_demand, reference_rack

SITES = 100
SECONDS = 600
TARGET_PERCENT = 97  # of the gain that the optimum has over static shares


def compare_work(title: str, random_wiring: bool) -> bool:
    randoms = map(Random, range(SITES))
    rows = [compare(each, fitting_site(each, 10) if random_wiring else reference_rack()) for each in randoms]
    static, equal, planned, best = np.array(rows).T
    print(f"{title}: work of the busy cards against static shares, mean of {SITES} cases")
    for name, work in (("equal split", equal), ("planner", planned), ("optimum", best)):
        print(
            f"  {name:12} {100 * np.mean(work / static - 1):+.2f}%, "
            f"{100 * (work - static).sum() / (best - static).sum():.1f}% of the best gain, "
            f"at worst {100 * (1 - work / best).max():.2f}% under the optimum"
        )
    print(f"  The target for the planner is {TARGET_PERCENT}% of the best gain")
    return bool(100 * (planned - static).sum() >= TARGET_PERCENT * (best - static).sum())


def count_changes(title: str, demand: Iterator[Floats]) -> None:
    """Against a planner with no memory, which plans each second from that second's demand alone."""
    desk, before, eager_changes = Desk(reference_rack()), None, 0
    work = np.zeros(3)
    for wanted in itertools.islice(demand, SECONDS):
        eager = Desk(desk.site)
        desk.wanted = eager.wanted = wanted
        limits = [desk.owed, desk.run().watts, eager.run().watts]
        eager_changes += 0 if before is None else int((eager.watts != before).sum())
        before = eager.watts
        work += [np.cbrt(np.minimum(wanted, each))[wanted > 50].sum() for each in limits]
    card_minutes, gain = len(desk.owed) * SECONDS / 60, 100 * (work / work[0] - 1)
    print(
        f"  {title:22} {desk.changes / card_minutes:4.1f} ({gain[1]:+.1f}%); "
        f"with no memory {eager_changes / card_minutes:4.1f} ({gain[2]:+.1f}%)"
    )


def main() -> int:
    met = [compare_work("The reference rack", False), compare_work("Random wiring and cards", True)]
    print("Changes of limit for each card and minute (and work against static shares), on the reference rack")
    count_changes("steady, 20 W of noise", noisy_demand(1, 40))
    for mean_seconds in (2, 10, 60):
        count_changes(f"bursts of {mean_seconds} s", bursty_demand(1, 40, mean_seconds))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
