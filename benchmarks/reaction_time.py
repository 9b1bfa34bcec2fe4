"""Time a budget cut, and a newly busy GPU's higher limit, on the example rack.

Ten real agents on the simulated driver and a real controller run on loopback. Limits are read from the
simulator's state, not from the agents. Its cards take a limit at once, which real ones may not.
Run: python benchmarks/reaction_time.py
"""

import math
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from benchmarks.figures import meets, percentile
from rackwright.power.allocation.demand import LEAST_PATIENCE_SECONDS, MOST_PATIENCE_SECONDS
from rackwright.site.inventory import load_site
from tests.power.rig import Rig, eventually
from tests.site.sites import headrooms

TARGET_SECONDS = 1
TRIALS = 100
MOST_PASSES = 8
GIVE_UP_SECONDS = 5
GROUP = "rack1"
# Under the lower budget a quarter of the cards use up every spare watt, so most trials must take some back.
BUDGET_WATTS, TIGHT_BUDGET_WATTS, CUT_WATTS = 17_000, 12_500, 11_000
# Of 40. With more at work, the idle ones have too little left to lend.
MOST_BORROWERS = 28
EXAMPLE = Path(__file__).parents[1] / "inventory/example"
_random = random.Random(1)


class Bench:
    def __init__(self, rig: Rig) -> None:
        self.site, self.controller = load_site([str(EXAMPLE)]), rig.controller
        self.cuts: list[float] = []
        self.first_cut = math.inf
        self.borrowings: list[float] = []
        self.returns: list[float] = []
        with (rig.folder / "log").open("w") as log:
            self.controller.serve(log=log)
        self.controller.load(self.site)
        self.inventory = rig.folder / "inventory"
        self.operator = self.controller.certify_operator(self.inventory / ".operator")
        with ThreadPoolExecutor(2) as pool:
            self.agents = dict(zip(self.site.nodes, pool.map(rig.agent, self.site.nodes), strict=True))
            list(pool.map(lambda agent: agent.run(), self.agents.values()))
        for name in self.agents:
            self.controller.ask("/enroll", node=name, verdict="pass")

    def limits_watts(self) -> dict[str, list[float]]:
        return {name: [card.limit_watts for card in agent.cards()] for name, agent in self.agents.items()}

    def set_budget(self, watts: int) -> bool:
        return not self.controller.ask("/v1/budget", self.operator, group=GROUP, watts=watts)["pending"]

    def time_cuts(self) -> None:
        """With half of the nodes at work, and borrowing from the others."""
        for agent in list(self.agents.values())[::2]:
            agent.work(watts=0)
        time.sleep(LEAST_PATIENCE_SECONDS + 1)
        url = f"https://127.0.0.1:{self.controller.port}"
        (self.inventory / "hosts").write_text(
            f"[control]\njump.invalid power_controller_operator_url={url}\n"
        )
        # The first command reads the inventory, and later ones recall the controller's address.
        self.first_cut, *self.cuts = (self.time_cut() for _ in range(1 + TRIALS))

    def time_cut(self) -> float:
        """From the start of the command's process until it ends, with the cards' limits fitting."""
        self.set_budget(BUDGET_WATTS)
        group = self.site.groups[GROUP].model_copy(update={"budget_watts": CUT_WATTS})
        cut_site = self.site.model_copy(update={"groups": {GROUP: group}})

        def fits() -> bool:
            return bool(headrooms(cut_site, self.limits_watts())["group", GROUP][0] >= -1e-6)

        eventually(lambda: not fits())
        time.sleep(_random.uniform(0, 0.1))
        program = Path(sys.executable).with_name("rackwright")
        began = time.monotonic()
        # With --json it ends as soon as the controller says that every node has read the cut back.
        command = [program, "power", "budget", GROUP, str(CUT_WATTS), "--json", "-i", self.inventory]
        confirmed = subprocess.run(command, check=False, capture_output=True).returncode == 0
        return time.monotonic() - began if confirmed and fits() else math.inf

    def load_every_card_in_turn(self) -> None:
        shares = {
            name: node["safe_limits_watts"]
            for name, node in self.controller.ask("/v1/status")["nodes"].items()
        }
        cards = [(name, number) for name in self.agents for number in range(4)]
        for busy, (name, number) in enumerate(_random.sample(cards, len(cards))):
            time.sleep(_random.uniform(0, 0.1))
            agent, share_watts, before = self.agents[name], shares[name][number], self.limits_watts()
            agent.work([number])  # the power-cap flag is up from this instant
            began = time.monotonic()
            at_share = self._seconds_until(name, number, share_watts, began)
            now = self.limits_watts()
            borrower_gave_back = any(
                before[node][gpu] > max(now[node][gpu], shares[node][gpu]) for node, gpu in cards
            )
            if before[name][number] < share_watts and (borrower_gave_back or at_share == math.inf):
                self.returns.append(at_share)
            if busy < MOST_BORROWERS:
                self.borrowings.append(self._seconds_until(name, number, share_watts + 1, began))

    def _seconds_until(self, name: str, number: int, watts: float, began: float) -> float:
        while self.agents[name].cards()[number].limit_watts < watts:
            if time.monotonic() - began > GIVE_UP_SECONDS:
                return math.inf
            time.sleep(0.002)
        return time.monotonic() - began

    def run(self) -> None:
        for done in range(MOST_PASSES):
            self.load_every_card_in_turn()
            if min(len(self.returns), len(self.borrowings)) >= TRIALS:
                break
            if done == 0:
                self.time_cuts()
            for agent in self.agents.values():
                agent.work(watts=0)
            self.set_budget(TIGHT_BUDGET_WATTS)
            # A card keeps its claim after its work ends, and longer each time.
            time.sleep(min(LEAST_PATIENCE_SECONDS * 2**done, MOST_PATIENCE_SECONDS) + 2)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, closing(Rig(Path(folder))) as rig:
        bench = Bench(rig)
        bench.run()
    print("Simulated GPUs, loopback.")
    met = []
    for label, seconds in {
        "Budget cut, from the command's start to read-back on every node": bench.cuts,
        "Idle card, from its power-cap flag to a limit above its share": bench.borrowings,
        "Lender, from its flag to its share, with borrowers lowered first": bench.returns,
    }.items():
        detail = f"{len(seconds)} trials, median {percentile(seconds, 50):.3f} s"
        p99 = percentile(seconds, 99) if len(seconds) >= TRIALS else math.inf
        met.append(meets(f"{label} ({detail}), P99", p99, TARGET_SECONDS, "s"))
    print(f"The first budget cut of a day, which reads the inventory: {bench.first_cut:.2f} s")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
