"""A site in virtual time: the real controller and agents, and a network and machines that misbehave.

docs/reference/power.md says what it assumes. A step is one event: a round, a delivery, a pass of the
controller, a fault or a repair. The invariant is checked after each, with arithmetic that is not the
product's.
"""

import heapq
from collections import Counter
from datetime import timedelta
from itertools import count
from random import Random

from rackwright.power import timing
from rackwright.power.allocation.planner import DemandPlanner
from rackwright.power.controller import commands
from rackwright.power.controller.controller import Controller
from rackwright.power.controller.fleet import Fleet
from rackwright.power.controller.surroundings import Clocks
from rackwright.site.model import Group
from tests.power.rack import NOON, MemoryRegister
from tests.power.simulation.faults import Faults
from tests.power.simulation.machine import Machine
from tests.power.simulation.sites import GROUP, WildPlanner, crossed_site, tight_site
from tests.site.sites import headrooms


class OverloadError(AssertionError):
    pass


class World:
    def __init__(self, theme, seed):
        self.random = random = Random(f"{theme} {seed}")
        self.now_seconds, self.seen = 0.0, Counter()
        self._agenda, self._ties = [], count()
        # Every node that is racked, whether listed or not.
        self.site = crossed_site() if theme == "crossed" else tight_site(random)
        self.listed = set(self.site.nodes)
        # Safety must not depend on the plan, so two worlds in three get nonsense.
        self.new_planner = DemandPlanner if seed % 3 == 2 else self._new_wild_planner
        self.wild_planners = []
        self.controller_rate = self.clock_rate()
        self.controller, self.controller_frozen, self._step_is_due = None, False, False
        self.loss_chance, self.delay_chance, self.loses_grants = 0, 0, False
        self._groups_in_force, self._checked = [], None
        self.machines = {name: Machine(self, name, node) for name, node in self.site.nodes.items()}
        self.register = MemoryRegister(Fleet(epoch=1000))
        self.start_controller()
        self.load_site()
        self.faults = Faults(self, theme)
        self.after(0, self._tick)

    def _new_wild_planner(self):
        self.wild_planners.append(WildPlanner(self.random))
        return self.wild_planners[-1]

    def clock_rate(self):
        return self.random.choice([1, 1 + timing.CLOCK_DRIFT])

    def calendar(self):
        return NOON + timedelta(seconds=self.now_seconds)

    def after(self, seconds, action, *arguments):
        heapq.heappush(self._agenda, (self.now_seconds + seconds, next(self._ties), action, arguments))

    def run(self, steps):
        for _ in range(steps):
            self.now_seconds, _, action, arguments = heapq.heappop(self._agenda)
            action(*arguments)
            self.check()
        self.seen["steps"] += steps

    def run_for(self, seconds):
        until_seconds = self.now_seconds + seconds
        while self.now_seconds < until_seconds:
            self.run(1)

    def start_controller(self):
        offset_seconds = self.random.uniform(0, 100)
        clocks = Clocks(lambda: offset_seconds + self.now_seconds * self.controller_rate, self.calendar)
        life = self.random.getrandbits(53)
        self.controller = Controller(self.register, self.new_planner, lambda _: None, clocks, life)

    def load_site(self):
        nodes = {name: node for name, node in self.site.nodes.items() if name in self.listed}
        commands.load_site(self.controller, self.site.model_copy(update={"nodes": nodes}))

    def send(self, machine, deliver, message):
        """It may be lost, come late, overtake others, or come twice."""
        random = self.random
        machine.sent.append((machine.line, deliver, message))
        if machine.cut_off or random.random() < self.loss_chance:
            self.seen["lost"] += 1
            return
        for _ in range(1 + (random.random() < self.delay_chance)):
            late = random.random() < self.delay_chance
            self.seen["late"] += late
            seconds = random.uniform(0, random.choice([1, 5, 60])) if late else random.uniform(0.001, 0.02)
            self.after(seconds, self._arrive, machine, machine.line, deliver, message)

    def replay(self, machine, count=1):
        """Messages of the last few minutes come again."""
        for line, deliver, message in self.random.sample(machine.sent, min(count, len(machine.sent))):
            self.seen["replayed"] += 1
            self.after(self.random.uniform(0, 0.1), self._arrive, machine, line, deliver, message)

    def _arrive(self, machine, line, deliver, message):
        if line == machine.line:
            deliver(message)

    def hear(self, name, report):
        listens = self.controller and not self.controller_frozen
        if listens and self.controller.hear(name, report) and not self._step_is_due:
            self._step_is_due = True
            self.after(self.random.uniform(0, 0.05), self.step)

    def _tick(self):
        self.after(self.random.uniform(0.5, 1.5), self._tick)
        self.step()

    def step(self):
        self._step_is_due, controller = False, self.controller
        if not controller or self.controller_frozen:
            return
        for name, order in controller.step().items():
            # `rackwright-agent join` can bring the share by itself.
            sent = controller.order(name) if self.loses_grants else order
            self.send(self.machines[name], self.machines[name].receive, sent)
        for name in sorted(self.listed):
            machine = self.machines[name]
            if machine.is_on and not machine.in_service and controller.clearance(name).cleared:
                commands.enroll(controller, name, "pass")
                machine.in_service = True
                self.seen["clearances"] += 1
        # A cut is pending, and the old budget stands, until the controller says that it is confirmed.
        if len(self._groups_in_force) > 1 and not any(each.kind == "group" for each in controller.pending()):
            del self._groups_in_force[:-1]

    def check(self):
        group = self.register.fleet.layout.whole_site.groups[GROUP]
        if not self._groups_in_force or group is not self._groups_in_force[-1]:
            self._groups_in_force.append(group)
        budget_watts = max(map(self._limit_now_watts, self._groups_in_force))
        limits_watts = {name: each.may_draw_watts() for name, each in self.machines.items() if each.works}
        if self._checked == (budget_watts, limits_watts):
            return
        self._checked = budget_watts, limits_watts
        in_force = self.site.model_copy(update={"groups": {GROUP: Group(budget_watts=budget_watts)}})
        left = headrooms(in_force, limits_watts)
        if over := {key: watts for key, (watts, _) in left.items() if watts < -0.01}:
            raise OverloadError(f"at {self.now_seconds:.2f} s: {over}, with {limits_watts}")

    def _limit_now_watts(self, group):
        watts = group.budget_watts
        if group.schedule:
            minute = int(self.now_seconds // 60)
            watts = next((p.budget_watts for p in group.schedule.periods if p.start.minute == minute), watts)
        return watts * (1 - group.reserve_percent / 100)
