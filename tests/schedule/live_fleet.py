"""A real controller, with replicas and a queue in memory, as `schedule run` reaches them."""

import json
from pathlib import Path

from qual.errors import RackwrightError
from rackwright.power.controller import views
from rackwright.schedule.file.contents import ScheduleFile, ServiceEntry
from rackwright.schedule.fleet.controller import TakenOverError
from rackwright.schedule.fleet.sources import Fleet
from rackwright.schedule.live.news import Log
from rackwright.schedule.live.scheduler import Scheduler
from rackwright.site.served import Model
from rackwright.slurm.queue import Queue, QueuedJob, QueueNode
from tests.power.rack import NOON, Rack
from tests.site.sites import one_circuit_site

TICK_SECONDS = 20  # a replica takes one to drain, and one to load


class KilledError(Exception):
    pass


class LiveFleet:
    """Nodes a and b, each with replicas of chat on 0+1 and 2+3. A step is a minute."""

    def __init__(self, demand, **service):
        self.site = one_circuit_site("a", "b")
        models = {"chat": Model(source="o/m", gpus=[[0, 1], [2, 3]], concurrency=10)}
        for name, node in self.site.nodes.items():
            self.site.nodes[name] = node.model_copy(update={"models": models})
        self.rack, self.now = Rack(self.site), NOON.timestamp()
        self.rack.run(2)
        entry = ServiceEntry("chat", 10, None, tuple(demand), **service)
        self.schedule = ScheduleFile(Path("s.yml"), len(demand), 1, services=(entry,), starts_at=NOON)
        self.states = {(name, slot): "ready" for name in "ab" for slot in (0, 2)}
        self.jobs, self.lengths, self.starts, self.strangers, self.bars = {}, {}, [], set(), {}
        self.resting, self.priorities, self.requests, self.lines, self.ready_gpus = {}, {}, 0, [], []
        self.calls_left = None
        self.restart()

    def restart(self):
        fleet, log = Fleet(self.site, {}, 9090), Log(self.lines.append)
        self.scheduler = Scheduler(self.schedule, fleet, self, "greedy", 1, log, lambda *_: None)

    def submit(self, name, gpus, minutes, runs_minutes=None, **more):
        job = QueuedJob(
            id=str(len(self.lengths) + 1),
            name=name,
            user="ana",
            state="waiting",
            gpus=gpus,
            limit_seconds=60 * minutes,
            submitted_at=self.now,
        )
        self.jobs[job.id], self.lengths[job.id] = job.model_copy(update=more), 60 * (runs_minutes or minutes)

    def run(self, minutes):
        for _ in range(round(minutes * 60 / TICK_SECONDS)):
            try:
                self.scheduler.round()
            except KilledError:
                self.restart()
            self._pass_time()

    def _pass_time(self):
        self.now += TICK_SECONDS
        self.jobs = {
            key: job
            for key, job in self.jobs.items()
            if self.now < (job.started_at or self.now) + self.lengths[key]
        }
        for (name, slot), state in self.states.items():
            if slot in self.resting.get(name, ()) or self._job_on(name, slot) or self._job_on(name, slot + 1):
                self.states[name, slot] = "draining" if state == "ready" else "resting"
            else:
                self.states[name, slot] = "ready" if state in ("ready", "loading") else "loading"
        self.ready_gpus.append(2 * list(self.states.values()).count("ready"))

    def _job_on(self, name, number):
        return any(number in job.cards.get(name, ()) for job in self.jobs.values())

    def _holder(self, name, number):
        if (name, number) in self.strangers:
            return "unknown"
        return (
            "job"
            if self._job_on(name, number)
            else "none"
            if self.states[name, number & 2] == "resting"
            else "replica"
        )

    def _call(self):
        if self.calls_left is not None:
            self.calls_left -= 1
            if self.calls_left == -1:
                raise KilledError

    def status(self):
        self._call()
        status = json.loads(json.dumps(views.status(self.rack.controller, {})))
        for name, node in status["nodes"].items():
            node["replicas"] = [
                {"slot": slot, "model": "chat", "gpus": [slot, slot + 1], "state": self.states[name, slot]}
                for slot in (0, 2)
            ]
            for card in node["gpus"]:
                card["holder"] = self._holder(name, card["number"])
        return status

    def queue(self):
        self._call()
        nodes = {name: QueueNode(gpus=4, bar=self.bars.get(name)) for name in "ab"}
        return Queue(now=self.now, jobs=tuple(self.jobs.values()), nodes=nodes)

    def history(self, *_):
        return [(self.now, self.requests)]

    def order(self, owner, resting, priorities, term_seconds, takes_over):
        try:
            self.rack.controller.scheduling.hear(owner, takes_over=takes_over)
        except RackwrightError as conflict:
            raise TakenOverError(str(conflict)) from None
        self.resting, self.priorities = resting, priorities
        self._call()

    def start(self, asked):
        job = self.jobs[asked.job]
        if job.state != "waiting":
            raise RackwrightError("it no longer waits")
        assert {self._holder(name, number) for name, own in asked.cards.items() for number in own} == {"none"}
        self.jobs[job.id] = job.model_copy(
            update={"state": "running", "cards": asked.cards, "started_at": self.now}
        )
        self.starts.append((job.name, (self.now - NOON.timestamp()) / 60, asked.cards))
        self._call()
