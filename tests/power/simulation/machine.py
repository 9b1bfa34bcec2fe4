"""A node: the real agent's logic, under a systemd that takes as long as it may."""

from collections import deque
from functools import partial

from rackwright.power import timing
from tests.power.rack import RackNode

SHIPPED_WATTS = 600


class Machine:
    def __init__(self, world, name, settings):
        self.world, self.name, self.idle_watts = world, name, settings.card_idle_watts
        self.rate, self.booted_at_seconds = world.clock_rate(), -world.random.uniform(0, 100)
        new_nonce = partial(world.random.getrandbits, 53)
        self.node = RackNode(self.clock, settings.profile.gpu_count, new_nonce=new_nonce)
        self.is_on, self.cut_off, self.in_service = True, False, False
        self.borrows = False
        self.is_deaf = False  # its reports still get through
        self.line = 0  # a new one loses what was on its way
        self.sent = deque(maxlen=200)  # by it and to it
        self.process = 0  # a new one ends the timers of the last
        self.agent_runs, self.is_frozen, self.freezes_as_its_lease_ends = True, False, False
        self._fed_at_seconds, self._rounds = 0.0, 0
        self._start_agent(self.process)

    def clock(self):
        return (self.world.now_seconds - self.booted_at_seconds) * self.rate

    @property
    def works(self):
        return self.is_on and self.in_service

    def may_draw_watts(self):
        node = self.node
        rests = node.workloads != "allowed" and not node.unstoppable
        return [self.idle_watts] * len(node.cards) if rests else node.limits

    def receive(self, order):
        if self.agent_runs and not self.is_frozen and not (order and self.is_deaf):
            self._round(order)

    def take_back_its_loan_on_the_dot(self):
        left_seconds = (self.node.keeper.terms._loan_ends_at_seconds - self.clock()) / self.rate
        self.world.after(max(0, left_seconds) + 1e-6, self.receive, None)

    def _tick(self, process):
        if process != self.process:
            return
        if not self.is_frozen:
            self._round()
        unfed_seconds = (self.world.now_seconds - self._fed_at_seconds) * self.rate
        if unfed_seconds >= timing.WATCHDOG_SECONDS - 1e-6:
            self.world.seen["watchdog kills"] += 1
            self.kill_agent()
        else:
            self.world.after(
                min(1, (timing.WATCHDOG_SECONDS - unfed_seconds) / self.rate), self._tick, process
            )

    def _round(self, order=None):
        world, node = self.world, self.node
        report = node.round(order)
        self._fed_at_seconds = world.now_seconds
        world.send(self, partial(world.hear, self.name), report)
        if report.share:
            pairs = list(zip(node.limits, report.share.limits_watts, strict=True))
            self.borrows = borrows = any(limit > share for limit, share in pairs)
            world.seen["rounds with a lease"] += borrows
            world.seen["rounds with a loan"] += any(limit < share for limit, share in pairs)
            world.seen["rounds with work stopped"] += node.workloads == "stopped"
            grant = node.keeper.terms.grant
            if borrows and order and self.freezes_as_its_lease_ends and grant and grant.asked_at_seconds:
                left_seconds = (grant.asked_at_seconds + timing.LEASE_SECONDS - self.clock()) / self.rate
                world.after(max(0, left_seconds - 0.001), self._freeze_in_the_last_instant, grant)

    def _freeze_in_the_last_instant(self, grant):
        held = self.node.keeper.terms.grant
        if (
            self.agent_runs
            and not self.is_frozen
            and held
            and held.asked_at_seconds == grant.asked_at_seconds
        ):
            self._round()
            self.is_frozen = True

    def kill_agent(self):
        if self.agent_runs:
            self.process, self.agent_runs = self.process + 1, False
            # A dead agent leaves the cards as they are.
            seconds = self.world.random.choice([0.5, timing.STOP_HOOK_SECONDS, timing.STOP_HOOK_SECONDS])
            self.world.after(seconds / self.rate, self._stop_hook, self.process)

    def _stop_hook(self, process):
        if process == self.process:
            self.run_stop_hook()
            self.world.after(self.world.random.choice([1, 1, 60]), self._start_agent, process)

    def run_stop_hook(self):
        self.node.apply()

    def _start_agent(self, process):
        if process == self.process:
            self.node.start_agent()
            self.agent_runs, self.is_frozen = True, False
            self._fed_at_seconds = self.world.now_seconds
            self.world.after(self.world.random.random(), self._tick, process)
            if self.world.delay_chance:
                self.world.replay(self, 10)

    def power_off(self):
        self.process, self.is_on, self.agent_runs = self.process + 1, False, False

    def boot(self):
        if not self.is_on:
            self.is_on, self.booted_at_seconds = True, self.world.now_seconds
            for card in self.node.cards:
                card.limit_watts = SHIPPED_WATTS
            self.run_boot_unit()
            self._start_agent(self.process)

    def run_boot_unit(self):
        self.node.apply()
