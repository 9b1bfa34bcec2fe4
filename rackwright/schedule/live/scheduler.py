"""One round of `schedule run`. It stores nothing: Slurm knows the jobs, and the nodes know the replicas."""

import secrets
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from qual.errors import RackwrightError, UnavailableError
from qual.words import counted
from rackwright.schedule.file.contents import ScheduleFile
from rackwright.schedule.fleet.controller import Remote, TakenOverError
from rackwright.schedule.fleet.sources import Fleet
from rackwright.schedule.live import news, orders
from rackwright.schedule.live.demands import Demands
from rackwright.schedule.live.grid import Grid
from rackwright.schedule.live.pacing import Pacer
from rackwright.schedule.live.situation import Situation, situation_of
from rackwright.schedule.plan import Plan, Policy
from rackwright.schedule.policies import checked_plan
from rackwright.schedule.report import words
from rackwright.slurm.queue import Start

# After so long with no order, every replica serves again that has its cards.
TERM_SECONDS = 120
_ROUND_SECONDS = 2


@dataclass
class Scheduler:
    schedule: ScheduleFile
    fleet: Fleet
    remote: Remote
    policy: Policy
    seconds: float
    log: news.Log
    publish: Callable[[Situation, Plan], None]
    _owner: str = field(default_factory=lambda: secrets.token_hex(8))
    _has_ordered: bool = False
    _has_had_trouble: bool = False
    _planned: tuple[Situation, Plan] | None = None

    def __post_init__(self) -> None:
        self._demands = Demands(self.schedule, self.fleet.site, self.remote.history, self.log.say)
        self._pacer = Pacer()

    def run_for_ever(self) -> None:
        self.round()  # at the start, whoever typed the command hears of a fault at once
        while True:
            time.sleep(_ROUND_SECONDS)
            self.patient_round()

    def patient_round(self) -> None:
        """Only a take-over ends it. The last order is not renewed: it would rest replicas through a peak."""
        try:
            self.round()
        except TakenOverError:
            raise
        except RackwrightError as error:
            self._has_had_trouble = True
            self.log.say(
                "trouble",
                f"{error} Running jobs go on, and it keeps trying. Until then no job starts, and after "
                f"{TERM_SECONDS + self.seconds:.0f} s replicas wake where no job runs.",
            )
        else:
            self.log.say("trouble", "It follows a plan again." if self._has_had_trouble else "")

    def round(self) -> None:
        situation = self._observe()
        if is_new := self._planned is None or self._planned[0].problem != situation.problem:
            if self._planned and (causes := "; ".join(news.causes(self._planned[0], situation))):
                self.log.event(f"Planning again: {causes}.")
            # A plan is of no use once its first step is over.
            seconds = min(self.seconds, situation.grid.step_seconds / 4)
            self._planned = situation, checked_plan(situation.problem, self.policy, seconds)
            self.publish(situation, self._planned[1])
        plan = self._planned[1]
        lines = {f"plan {topic}": line for topic, line in news.standing(situation, plan)}
        self.log.keep_only("plan ", lines)
        for topic, line in lines.items():
            self.log.say(topic, line)
        self._order(situation, plan)
        if any(at.start == 0 for at in plan.jobs.values()):
            now = self._observe() if is_new else situation
            if now.grid.number == situation.grid.number:
                self._start_jobs(plan, now)

    def _observe(self) -> Situation:
        queue, status = self.remote.queue(), self.remote.status()
        grid = Grid.of(self.schedule, queue.now)
        return situation_of(self.schedule, self.fleet, status, queue, self._demands.at(grid), grid)

    def _order(self, situation: Situation, plan: Plan) -> None:
        problem, step = situation.problem, situation.grid.number
        awake = {
            each.name: self._pacer.awake(each, plan.services[each.name][0], step) for each in problem.services
        }
        priorities = orders.priorities_of(self.fleet.site, problem, plan)
        resting, term_seconds = orders.resting_of(situation, awake), TERM_SECONDS + self.seconds
        self.remote.order(self._owner, resting, priorities, term_seconds, takes_over=not self._has_ordered)
        self._has_ordered = True
        for service in problem.services:
            count, slots = len(awake[service.name]), counted(len(service.slots or ()), "replica")
            self.log.say(f"awake {service.name}", f"{service.name} runs {count} of its {slots}.")

    def _start_jobs(self, plan: Plan, now: Situation) -> None:
        """Each once its cards are seen to be free: a replica first finishes its requests."""
        steps = {job.name: job.steps for job in now.problem.jobs}
        for name, at in plan.jobs.items():
            if (at.start, at.end) == (0, steps.get(name)) and now.view.free_gpus.issuperset(at.gpus):
                cards = defaultdict(list)
                for gpu in at.gpus:
                    cards[gpu.node].append(gpu.number)
                try:
                    self.remote.start(
                        Start(job=now.jobs[name].id, cards={key: tuple(each) for key, each in cards.items()})
                    )
                except UnavailableError as error:  # the next look at the queue tells whether it has started
                    self.log.say("refused", f"Job {name} may not have started: {error}")
                except RackwrightError as error:
                    self.log.say("refused", f"Job {name} was not started: {error}")
                else:
                    self.log.event(f"Job {name} of {now.jobs[name].user} starts on {words.cards(at.gpus)}.")
