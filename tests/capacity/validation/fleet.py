"""The real controller and agents in memory, under a model whose speed follows its cards' limits."""

import functools
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime

from qual.errors import UnavailableError
from rackwright.bench.measurements import Failure, Measurements, Request
from rackwright.bench.report import WorkloadRecord
from rackwright.capacity.validation.boundary import draw_boundary
from rackwright.capacity.validation.evidence import Evidence
from rackwright.capacity.validation.procedure import Procedure
from rackwright.capacity.validation.settings import Method, Thresholds
from rackwright.capacity.validation.trial import Trial
from rackwright.power.controller import views
from rackwright.power.controller.read_back import why_unsettled
from rackwright.power.controller.routes.trial import carry_out
from rackwright.site.model import Group
from rackwright.site.served import Model
from tests.power.rack import Rack
from tests.site.sites import one_circuit_site

# Two nodes fit each of these at their full limits. With two cards busy in each node, so do:
CARRIES_FOUR_WATTS, CARRIES_THREE_WATTS = 6700, 5700
METHOD = Method(users_per_node=8, warm_up_seconds=4, step_seconds=3, drill_seconds=1)
THRESHOLDS = Thresholds(min_requests=20)
TERM_SECONDS = 20
LOADING_SECONDS = 3
REQUESTS_A_SECOND = 4


def site_of(budget_watts, names="abcd", gpus=(0, 1), **group):
    site = one_circuit_site(*names, watts=20_000)
    models = {"chat": Model(source="example/chat", gpus=(gpus,))}
    nodes = {name: node.model_copy(update={"models": models}) for name, node in site.nodes.items()}
    groups = {"rack1": Group(budget_watts=budget_watts, restart_stagger_seconds=1, **group)}
    return site.model_copy(update={"nodes": nodes, "groups": groups})


@dataclass
class Traffic:
    fleet: "Fleet"
    load: object
    began: float
    requests: dict
    resting: set = field(default_factory=set)

    @property
    def done(self):
        return self.fleet.now() >= self.began + self.load.warm_up_seconds + self.load.seconds

    def rest(self, node):
        self.resting.add(node)

    def stop(self):
        self.resting.update(self.requests)
        start = self.load.warm_up_seconds
        end = min(start + self.load.seconds, self.fleet.now() - self.began)
        return {
            name: Measurements(tuple(each), self.began, start, end) for name, each in self.requests.items()
        }

    def serve(self, name, speed):
        due = self.fleet.now() - self.began - 1
        request = Request(
            "session", due, 1000, 100, measured=due >= self.load.warm_up_seconds, sent_seconds=due
        )
        if name in self.fleet.failing:
            request.failure, request.detail = Failure.SERVER, "HTTP 500: <b>dead</b>"
        else:
            request.first_token_seconds = due + 0.2 / speed
            request.last_token_seconds = request.ended_seconds = request.first_token_seconds + 0.5
            request.chunks = request.output_tokens = round(100 * speed)
            request.replica = f"{self.fleet.stand_ins.get(name, name)}/0"
        self.requests[name] += [request] * REQUESTS_A_SECOND


class Fleet:
    """The procedure's clock, controller and service in one."""

    def __init__(self, site, wanted_watts=450):
        self.site, self.rack, self.wanted_watts = site, Rack(site), wanted_watts
        self.seconds = self.rack.now_seconds
        self.traffic, self.loads, self.said = None, [], []
        self.loaded_at = dict.fromkeys(site.nodes, 0)
        self.failing, self.stand_ins, self.meters, self.away = set(), {}, {}, False
        self._cues, self._status = [], None
        self.after_each_second = lambda: None

    def when(self, words, happens, after_seconds=0):
        """Once, so long after the procedure has said this."""
        self._cues.append([words, happens, after_seconds])

    def say(self, line):
        self.said.append(line)
        for cue in self._cues:
            if cue[0] and cue[0] in line:
                cue[0], cue[2] = None, cue[2] + self.seconds

    def now(self):
        return self.seconds

    def sleep(self, seconds):
        self.seconds += seconds
        while self.rack.now_seconds + 1 <= self.seconds:
            self._next_second()
        for cue in [each for each in self._cues if each[0] is None and each[2] <= self.seconds]:
            self._cues.remove(cue)
            self._status = None
            cue[1]()

    def _next_second(self):
        traffic, self._status = self.traffic, None
        busy = set(traffic.requests) - traffic.resting if traffic else set()
        for name, node in self.site.nodes.items():
            gpus = node.replicas[0].gpus if name in busy else ()
            self.rack.want(name, [self.wanted_watts * (gpu in gpus) for gpu in range(4)])
        self.rack.run(1)
        for name, node in self.rack.nodes.items():
            if node.workloads != "allowed":
                self.loaded_at[name] = self.seconds + LOADING_SECONDS
            if name in busy:
                traffic.serve(name, min(node.limits[0] / self.wanted_watts, 1))
        self.after_each_second()

    def ask_json(self, method, path, body=None):
        if self.away:
            raise UnavailableError("control.invalid:1: the controller does not answer.")
        controller = self.rack.controller
        if path == "/v1/status":
            self._status = self._status or json.dumps(views.status(controller, self.meters))
            return json.loads(self._status)
        asked, changed = carry_out(controller, body)
        self._status = None
        if asked.wait_seconds and self._pending():
            self.seconds += 1
            self._next_second()
        return {
            "changed": changed,
            **views.trial_outcome(controller, asked.group),
            "pending": self._pending(),
        }

    def _pending(self):
        return {name: why for name in self.site.nodes if (why := why_unsettled(self.rack.controller, name))}

    def unready(self, nodes):
        return {f"{name}/0": "another answered" for name in nodes if self.seconds < self.loaded_at[name]}

    def start(self, hands, load):
        assert not self.unready(hands)
        self.loads.append((dict(hands), load))
        self.traffic = Traffic(self, load, self.seconds, {name: [] for name in hands})
        return self.traffic

    def status(self):
        return self.ask_json("GET", "/v1/status")

    def boundary(self):
        return draw_boundary(self.site, self.status(), "rack1", "chat")

    def working(self):
        """By the agents' own stores."""
        return "".join(name for name, node in self.rack.nodes.items() if node.workloads == "allowed")

    def validate(self, evidence=None, store=lambda evidence: None, method=METHOD, **thresholds):
        self.evidence = evidence = evidence or Evidence(
            simulated=True,
            started_at=datetime.now(UTC),
            updated_at=datetime.now(UTC),
            boundary=self.boundary(),
            site_digest="",
            workload=WorkloadRecord(name="sessions", sessions=1, requests=1, fingerprint="", notes=()),
            method=method,
            thresholds=THRESHOLDS.model_copy(update=thresholds),
        )
        Procedure(
            evidence, Trial(self, self, evidence.boundary, TERM_SECONDS), self, 30, store, self.say
        ).run()
        return evidence


def three(gpus=(0, 1), **options):
    """Two fit at their full limits, and the third is sound."""
    return Fleet(site_of(5400, "abc", gpus), **options)


@functools.cache
def approval_of_three():
    return three().validate()


def three_after(steps, **thresholds):
    """Evidence to resume from, which saves a test the steps before its own."""
    whole = approval_of_three()
    limits = THRESHOLDS.model_copy(update=thresholds)
    earlier = {"steps": whole.steps[:steps], "drills": [], "approved_nodes": None, "thresholds": limits}
    return whole.model_copy(update=earlier)
