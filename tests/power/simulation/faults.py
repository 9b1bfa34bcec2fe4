"""What goes wrong in a world, and what its operators do."""

from contextlib import suppress

from qual.errors import RackwrightError
from rackwright.power.controller import commands, ledger, trials
from rackwright.power.controller.fleet import Fleet
from rackwright.power.controller.trial_policy import Trial
from rackwright.power.messages import Emergency
from rackwright.site.problems import find_problems
from tests.power.rack import MemoryRegister
from tests.power.simulation.sites import GROUP, random_group

# A few kinds of fault that strike often meet in more ways than all kinds do, striking rarely.
THEMES = {
    "network": "weather partition replay deafen deafen",
    "margins": "ambush ambush ambush hold_up_a_grant",
    "agents": "weather partition kill_agent kill_agent freeze_agent reboot",
    "disks": "fill_disk fill_disk set_budget change_ceilings partition",
    "controllers": "weather partition replay crash_controller crash_and_cut_off freeze_controller",
    "register": "lose_register lose_register_amid_a_change partition add_or_remove_node set_budget",
    "budgets": "weather partition set_budget cut_by_shares_alone change_group change_ceilings",
    "crossed": "partition change_a_ceiling change_a_ceiling change_a_ceiling",
    "members": "weather partition add_or_remove_node add_or_remove_node power_off_and_forget",
    "emergencies": (
        "weather partition emergency emergency maintenance crash_controller trial trial lose_register"
    ),
}
THEMES["everything"] = " ".join(sorted(set(" ".join(THEMES.values()).split())))
OWNER = "validate"


class Faults:
    def __init__(self, world, theme):
        self.world, self.random = world, world.random
        self.have_ended = self.lies_in_ambush = False
        self.first_budget_watts = world.site.groups[GROUP].budget_watts
        self.kinds = [getattr(self, name) for name in THEMES[theme].split()]
        self.mean_gap_seconds = self.random.choice([3, 6, 12])
        world.after(5, self.strike)
        world.after(0, self.shift_load)

    def strike(self):
        if not self.have_ended:
            self.world.after(self.random.expovariate(1 / self.mean_gap_seconds), self.strike)
            fault = self.random.choice(self.kinds)
            self.world.seen[fault.__name__] += 1
            fault()

    def end(self):
        """Operators undo what they did, and what is broken mends in its own time."""
        world, self.have_ended = self.world, True
        world.loss_chance = world.delay_chance = 0
        for machine in world.machines.values():
            machine.node.wanted_watts = [0] * len(machine.node.cards)
            machine.node.wants_full_power = False
        world.run_for(61)
        world.listed = set(world.machines)
        world.load_site()
        commands.set_emergency(world.controller, GROUP, None)
        trials.end(world.controller, GROUP, OWNER)
        trials.release(world.controller, GROUP)
        for name, machine in world.machines.items():
            commands.set_maintenance(world.controller, name, None)
            machine.boot()

    def shift_load(self):
        if not self.have_ended:
            self.world.after(self.random.expovariate(1 / 3), self.shift_load)
            node = self.any_machine().node
            choices = self.random.choice([[0], [600], [0, 200, 600]])
            node.wanted_watts = self.random.choices(choices, k=len(node.cards))
            node.wants_full_power = self.random.random() < 0.1

    def any_machine(self):
        return self.random.choice(list(self.world.machines.values()))

    def a_while(self):
        return self.random.uniform(0, self.random.choice([2, 10, 60]))

    def hold(self, target, flag, seconds):
        setattr(target, flag, True)
        self.world.after(seconds, setattr, target, flag, False)

    def for_a_while(self, target, flag):
        self.hold(target, flag, self.a_while())

    def weather(self):
        self.world.loss_chance = self.random.choice([0, 0, 0.1, 0.4])
        self.world.delay_chance = self.random.choice([0, 0.05, 0.2, 0.5])

    def replay(self):
        self.world.replay(self.any_machine(), 10)

    def partition(self):
        self.for_a_while(self.any_machine(), "cut_off")

    def deafen(self):
        self.hold(self.any_borrower(), "is_deaf", 7)
        self.shift_plans()

    def hold_up_a_grant(self):
        """The last one that is sent to a borrower arrives when its watts have long gone elsewhere."""
        if not self.lies_in_ambush:
            borrower = self.any_borrower()
            self.hold(self, "lies_in_ambush", 50)
            self.hold(borrower, "is_deaf", 3)
            self.world.after(3, self.hold, borrower, "cut_off", 47)
            self.world.after(2.9, self.deliver_the_last_order_late, borrower)

    def deliver_the_last_order_late(self, machine):
        orders = [message for _, deliver, message in machine.sent if deliver == machine.receive]
        if orders:
            self.world.after(42, machine.receive, orders[-1])

    def any_borrower(self):
        machines = list(self.world.machines.values())
        borrowers = [each for each in machines if each.borrows]
        return self.random.choice(borrowers or machines)

    def shift_plans(self):
        for planner in self.world.wild_planners[-2:]:
            planner.change_every_mind()

    def kill_agent(self):
        self.any_machine().kill_agent()

    def freeze_agent(self):
        self.for_a_while(self.any_machine(), "is_frozen")

    def reboot(self):
        if (machine := self.any_machine()).is_on:
            machine.power_off()
            self.world.after(self.a_while(), self.boot_if_listed, machine)

    def boot_if_listed(self, machine):
        if machine.name in self.world.register.fleet.layout.gpus:
            machine.boot()

    def fill_disk(self):
        self.for_a_while(self.any_machine().node.store, "full")

    def ambush(self):
        """The worst case for the margins: a lender falls silent, and borrowers freeze as late as they can."""
        world, lenders = self.world, [each for each in self.world.machines.values() if each.node.store.lent]
        if lenders and not self.lies_in_ambush:
            lender = self.random.choice(lenders)
            self.hold(self, "lies_in_ambush", 50)
            self.hold(lender, "cut_off", 45)
            world.after(1, self.renew_in_the_last_instant, lender)

    def renew_in_the_last_instant(self, lender):
        world = self.world
        lender.take_back_its_loan_on_the_dot()
        if not world.controller or lender.name not in world.controller.ledger.grid.slices:
            return
        books = world.controller.ledger
        last_seconds = books._loan_ends_at[books.grid.slices[lender.name]].max() - ledger.LEASE_SPAN_SECONDS
        left_seconds = (last_seconds - world.controller.clocks.seconds()) / world.controller_rate
        if left_seconds > 2.5:
            world.after(left_seconds - 2.5, self.hold, world, "controller_frozen", 2.4)
            for machine in world.machines.values():
                world.after(left_seconds - 0.09, self.hold, machine, "freezes_as_its_lease_ends", 1)
                world.after(left_seconds - 0.08, machine.receive, None)
            world.after(left_seconds - 0.05, world.step)
            world.after(left_seconds, self.hold, world, "controller_frozen", self.random.choice([0, 7]))

    def crash_controller(self):
        if self.world.controller:
            self.world.controller = None
            self.world.after(self.random.choice([0, 0, self.a_while()]), self.world.start_controller)

    def crash_and_cut_off(self):
        if self.world.controller:
            self.for_a_while(self.any_borrower(), "cut_off")
            self.world.start_controller()

    def lose_register_amid_a_change(self):
        self.hold(self.any_machine(), "cut_off", 10)
        self.change_a_ceiling()
        self.world.after(1, self.lose_register)

    def freeze_controller(self):
        self.for_a_while(self.world, "controller_frozen")

    def lose_register(self):
        world = self.world
        # A silent node then counts at its ceiling, so a ceiling that was lowered must have been confirmed.
        if not world.controller or any(map(self.may_exceed_its_ceiling, world.machines.values())):
            return
        fleet = world.register.fleet
        # Only the register knows a departed node's wiring, so the operator lists it again.
        world.listed |= fleet.layout.departed.keys()
        certified = frozenset(world.listed)
        world.register = MemoryRegister(
            Fleet(fleet.epoch + self.random.choice([-7, 100]), unaccounted=certified)
        )
        for machine in world.machines.values():
            machine.line += 1
        world.start_controller()
        world.load_site()

    def may_exceed_its_ceiling(self, machine):
        share = machine.node.store.stored
        highest_watts = max([*machine.node.limits, *(share.limits_watts if share else ())])
        return highest_watts > self.world.site.nodes[machine.name].profile.power_limit_watts

    def command(self, command, *arguments):
        if self.world.controller and not self.world.controller_frozen:
            with suppress(RackwrightError):
                command(self.world.controller, *arguments)

    def set_budget(self):
        watts = self.first_budget_watts * self.random.uniform(0.7, 1.3)
        self.command(commands.set_budget, GROUP, self.random.choice([watts, watts, None]))

    def cut_by_shares_alone(self):
        self.set_budget()
        self.world.after(1.5, self.hold, self.world, "loses_grants", 5)
        self.world.after(1.6, self.set_budget)

    def emergency(self):
        watts = self.random.choice([None, self.first_budget_watts * self.random.uniform(0.2, 0.8)])
        emergency = Emergency(budget_watts=watts, cause="operator")
        self.command(commands.set_emergency, GROUP, self.random.choice([emergency, None]))
        if (node := self.any_machine().node).workloads == "allowed":
            node.unstoppable = self.random.random() < 0.2

    def maintenance(self):
        self.command(commands.set_maintenance, self.any_machine().name, self.random.choice(["fans", None]))

    def trial(self):
        """It begins or changes. Its owner then acts once more, unless it has been killed."""
        random = self.random
        budget_watts = random.choice([None, self.first_budget_watts * random.uniform(0.6, 1.3)])
        mode = random.choice(["static", "dynamic", "dynamic"])
        trial = Trial(mode, self.some_members(), random.choice([0, 0, 10]), budget_watts)
        self.command(trials.begin, GROUP, OWNER, trial, random.uniform(5, 60))
        sequel = random.choice(
            [
                (trials.renew, GROUP, OWNER),
                (trials.silence, GROUP, OWNER, self.a_while()),
                (trials.end, GROUP, OWNER),
                (trials.end, GROUP, OWNER, dict.fromkeys(self.some_members(), "refused")),
                (trials.release, GROUP),
            ]
        )
        self.world.after(self.a_while(), self.command, *sequel)

    def some_members(self):
        members = self.world.register.fleet.layout.nodes_of(GROUP)
        return frozenset(name for name in members if self.random.random() < 0.4)

    def change_site(self, **fields):
        site = self.world.site.model_copy(update=fields)
        if self.world.controller and not find_problems(site):
            self.world.site = site
            self.world.load_site()

    def change_group(self):
        budget_watts = self.first_budget_watts * self.random.uniform(0.7, 1.3)
        self.change_site(groups={GROUP: random_group(self.random, budget_watts)})

    def change_a_ceiling(self):
        self.change_ceilings(only=self.any_machine().name)

    def change_ceilings(self, only=None):
        """Moves shares both ways at once."""

        def changed(name, node):
            if only not in (None, name):
                return node
            ceiling = {"power_limit_watts": self.random.choice([250, node.profile.power_limit_watts, 600])}
            return node.model_copy(update={"profile": node.profile.model_copy(update=ceiling)})

        if not self.world.register.fleet.unaccounted:
            self.change_site(
                nodes={name: changed(name, node) for name, node in self.world.site.nodes.items()}
            )

    def add_or_remove_node(self):
        world, machine = self.world, self.any_machine()
        if world.controller:
            world.listed = (world.listed ^ {machine.name}) or world.listed
            world.load_site()
            if machine.name in world.listed:
                machine.boot()
            elif self.random.random() < 0.7:
                self.power_off_and_forget(machine)

    def power_off_and_forget(self, machine=None):
        machine = machine or self.any_machine()
        machine.power_off()
        machine.in_service, machine.line = False, machine.line + 1
        self.world.after(6, self.forget, machine)

    def forget(self, machine):
        if not machine.is_on:
            self.command(commands.forget, machine.name)
            self.world.after(self.a_while(), self.boot_if_listed, machine)
