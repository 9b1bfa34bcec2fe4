"""A real controller and real agents in memory, on fake cards and a virtual clock."""

from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from rackwright.power.agent.keeper import Keeper
from rackwright.power.agent.session import Session
from rackwright.power.agent.terms import Terms
from rackwright.power.allocation.planner import DemandPlanner
from rackwright.power.controller import commands
from rackwright.power.controller.controller import Controller
from rackwright.power.controller.fleet import Fleet
from rackwright.power.controller.surroundings import Clocks
from tests.power.fakes import CallsInTurn, FakeNode

NOON = datetime(2026, 6, 1, 12, tzinfo=UTC)
POWER_CAP = 0x4


@dataclass
class MemoryRegister:
    fleet: Fleet

    def commit(self, fleet):
        self.fleet = fleet


class RackNode(FakeNode):
    """Its workloads stop and start as soon as the share says so."""

    def __init__(self, clock, gpu_count=4, **terms):
        super().__init__(gpu_count)
        self.clock, self.terms_options = clock, terms
        self.wanted_watts = [0] * gpu_count
        self.unstoppable = self.wants_full_power = False
        self.start_agent()

    def start_agent(self):
        self.session = Session(lambda: nullcontext(self), CallsInTurn())
        self.keeper = Keeper(self.store, self.session, Terms(self.store, self.clock, **self.terms_options))

    def apply(self):
        """What the boot unit and the stop hook run."""
        Keeper(self.store, self.session).keep()

    @property
    def workloads(self):
        stored, unstored = self.store.stored, self.keeper.unstored
        if self.keeper.terms.shut_down:
            return "shutting_down"
        if (stored and stored.stop) or (unstored and unstored.stop):
            return "unstoppable" if self.unstoppable or unstored else "stopped"
        return "allowed"

    def round(self, order=None):
        works = self.workloads in ("allowed", "unstoppable")
        for card, watts in zip(self.cards, self.wanted_watts, strict=False):
            busy = works and watts > 0
            card.draw_watts, card.utilization = (min(watts, card.limit_watts), 100) if busy else (20, 0)
            card.reasons = POWER_CAP if busy and watts > card.limit_watts else 0
        report = self.keeper.keep(order and order.share, None, order and order.grant).report
        return report.model_copy(
            update={"workloads": self.workloads, "wants_full_power": self.wants_full_power}
        )


class Rack:
    """Messages arrive at once, except those of nodes in `cut_off`."""

    def __init__(self, site=None):
        self.now_seconds = 1000.0
        self.nodes, self.cut_off, self.events = {}, set(), []
        self.start_controller(Fleet(epoch=100))
        if site:
            self.load(site)
            self.run(2)
            for name in site.nodes:
                commands.enroll(self.controller, name, "pass")

    def start_controller(self, blank=None):
        """With `blank`, the register is lost."""
        if blank:
            self.register = MemoryRegister(blank)
        clocks = Clocks(lambda: self.now_seconds, lambda: NOON + timedelta(seconds=self.now_seconds - 1000))
        self.controller = Controller(self.register, DemandPlanner, self.events.append, clocks)

    @property
    def fleet(self):
        return self.controller.fleet

    def load(self, site):
        for name, node in site.nodes.items():
            if name not in self.nodes:
                self.add(name, node.profile.gpu_count)
        commands.load_site(self.controller, site)

    def add(self, name, gpu_count=4):
        self.nodes[name] = RackNode(lambda: self.now_seconds, gpu_count)
        return self.nodes[name]

    def want(self, name, watts):
        """Put a load on a node: one figure for all its cards, or one for each. 0 is idle."""
        node = self.nodes[name]
        node.wanted_watts = watts if isinstance(watts, list) else [watts] * len(node.cards)

    def run(self, seconds=1, only=None):
        """Each second, every agent reports and all that follows from it happens. `only` cuts off the rest."""
        reached = [name for name in self.nodes if name not in self.cut_off and (only is None or name in only)]
        for _ in range(seconds):
            self.now_seconds += 1
            reports = {name: node.round() for name, node in self.nodes.items()}
            for _ in range(20):
                for name in reached:
                    if name in reports:
                        self.controller.hear(name, reports[name])
                orders = self.controller.step()
                reports = {name: self.nodes[name].round(orders[name]) for name in reached if name in orders}
                if not reports:
                    break

    def limits(self, names):
        return {watts for name in names for watts in self.nodes[name].limits}
