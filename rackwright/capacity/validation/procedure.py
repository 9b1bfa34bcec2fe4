"""From the baseline to the approval: which step comes next, and how the group is left."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace

from qual.errors import RackwrightError, UnavailableError
from qual.words import printable
from rackwright.bench.load import Load
from rackwright.bench.telemetry import INTERVAL_SECONDS
from rackwright.capacity.validation import wording
from rackwright.capacity.validation.drill import Drilling
from rackwright.capacity.validation.evidence import (
    Attempt,
    Drill,
    Evidence,
    Outcome,
    Policy,
    Step,
    verdict_of,
)
from rackwright.capacity.validation.figures import step_figures
from rackwright.capacity.validation.judge_drill import judge_drill
from rackwright.capacity.validation.judge_step import judge_step
from rackwright.capacity.validation.ladder import Kind, rungs
from rackwright.capacity.validation.ports import Service, StoppedError, Traffic
from rackwright.capacity.validation.trial import QUICK_SECONDS, Trial, VoidError
from rackwright.words import listing

_UNTIL_STOPPED_SECONDS = 2 * 86_400
_LONGEST_GRACE_SECONDS = 60
# A long answer of a large model is no failure. `figures.failures` finds the requests that hang.
_NO_TIMEOUT_SECONDS = 2 * _UNTIL_STOPPED_SECONDS


@dataclass
class Procedure:
    evidence: Evidence
    trial: Trial
    service: Service
    ready_seconds: float
    store: Callable[[Evidence], None]
    say: Callable[[str], None]
    progress: Callable[[str], AbstractContextManager[object]] = nullcontext

    def run(self) -> None:
        """However it ends, the trial is ended and the evidence says how. Only a defect is raised."""
        evidence = self.evidence
        evidence.outcome, evidence.problem, evidence.aftermath = "running", None, None
        try:
            self.store(evidence)
            self._conclude(self._drill_from_the_top(self._climb()))
        except StoppedError as signal:
            self._give_up("interrupted", f"It was stopped by {signal}.")
        except RackwrightError as error:
            self._give_up("incomplete", printable(str(error)))
        except BaseException as defect:
            self._give_up("incomplete", printable(f"It ended with an unexpected error: {defect!r}."))
            raise
        finally:
            self.store(evidence)

    def _climb(self) -> list[int]:
        """The counts of nodes that carried their load, from the baseline up."""
        boundary = self.evidence.boundary
        held = []
        for kind, nodes in rungs(
            boundary.baseline_count, len(boundary.members), self.evidence.method.step_nodes
        ):
            if not self._holds(self.evidence.step(kind, nodes) or self._step(kind, nodes)):
                break
            if kind != "cautious":
                held.append(nodes)
        return held

    def _drill_from_the_top(self, held: list[int]) -> int | None:
        """The baseline needs no drill: it fits with every card at its full limit, so nothing is leased."""
        for nodes in reversed(held[1:]):
            if self._holds(self.evidence.drill(nodes) or self._drill(nodes)):
                return nodes
        return held[0] if held else None

    def _holds(self, attempt: Step | Drill) -> bool:
        if attempt.verdict == "incomplete":
            raise UnavailableError(wording.why_not(attempt))
        return attempt.verdict == "pass"

    def _conclude(self, nodes: int | None) -> None:
        """A baseline that fails says nothing about the other nodes, so none stays parked."""
        evidence, names = self.evidence, self.evidence.boundary.names
        parked = () if nodes is None else tuple(names[nodes:])
        if not self.trial.began:  # a resumed run that had only this left to do
            self.trial.apply(self._policy("added", len(names) - len(parked)), 0)
        reason = f"`rackwright capacity validate` approved only {nodes} of {len(names)} nodes"
        evidence.aftermath = self.trial.conclude(parked, reason)
        evidence.approved_nodes = nodes
        evidence.outcome = "approved" if nodes == len(names) else "refused"

    def _give_up(self, outcome: Outcome, problem: str) -> None:
        self.evidence.outcome, self.evidence.problem = outcome, problem
        self.say("Restoring the earlier policy. Another Ctrl-C skips the wait for the nodes to confirm it.")
        self.evidence.aftermath = self.trial.restore()

    def _step(self, kind: Kind, nodes: int) -> Step:
        evidence, method = self.evidence, self.evidence.method
        step = Step(kind=kind, nodes=nodes, policy=self._policy(kind, nodes), verdict="incomplete")
        load = Load(
            users=method.users_per_node,
            seconds=method.step_seconds,
            warm_up_seconds=method.warm_up_seconds,
            grace_seconds=min(method.step_seconds / 10, _LONGEST_GRACE_SECONDS),
        )
        self.say(f"{wording.title(step)}: {wording.policy_text(step.policy)}.")
        try:
            length = f"Measuring, for {method.warm_up_seconds + method.step_seconds:g} s in all"
            with self._under_load(step, load) as traffic, self.progress(length):
                self._wait_for(traffic)
                seen = traffic.stop()
        except VoidError as error:
            step = step.model_copy(update={"void": str(error)})
        else:
            figures = step_figures(evidence.boundary, self._hands(nodes), seen, self.trial.telemetry.samples)
            checks = judge_step(
                figures, None if kind == "baseline" else evidence.baseline, evidence.thresholds
            )
            step = step.model_copy(
                update={"figures": figures, "checks": checks, "verdict": verdict_of(checks)}
            )
        evidence.steps.append(step)
        self._tell(step)
        return step

    def _drill(self, nodes: int) -> Drill:
        evidence = self.evidence
        drill = Drill(nodes=nodes, policy=self._policy("added", nodes), verdict="incomplete")
        self.say(f"{wording.title(drill)}: {wording.policy_text(drill.policy)}.")
        try:
            with self._under_load(
                drill, Load(evidence.method.users_per_node, seconds=_UNTIL_STOPPED_SECONDS)
            ) as traffic:
                figures = Drilling(
                    self.trial, traffic, drill.policy, evidence.method, evidence.thresholds, self._say_within
                ).run()
        except VoidError as error:
            drill = drill.model_copy(update={"void": str(error)})
        else:
            checks = judge_drill(figures, evidence.thresholds)
            drill = drill.model_copy(
                update={"figures": figures, "checks": checks, "verdict": verdict_of(checks)}
            )
        evidence.drills.append(drill)
        self._tell(drill)
        return drill

    @contextmanager
    def _under_load(self, attempt: Attempt, load: Load) -> Iterator[Traffic]:
        clock, hands = self.trial.clock, self._hands(attempt.nodes)
        deadline = clock.now() + self.ready_seconds
        too_late = f"after {self.ready_seconds:g} s (--ready-seconds)"
        if missing := self.trial.apply(attempt.policy, self.ready_seconds):
            raise VoidError(f"The policy was not confirmed {too_late}. {missing}")
        told = False
        while unready := self.service.unready(list(hands)):
            if clock.now() >= deadline:
                raise VoidError(f"{listing(unready)}: not ready {too_late}: {next(iter(unready.values()))}.")
            if not told:
                self._say_within(f"Waiting for the model on {listing(unready)}.")
                told = True
            self.trial.look()
            clock.sleep(2 * QUICK_SECONDS)
        self.trial.telemetry.samples.clear()
        self._say_within(f"{len(hands) * (load.users or 0):,} users are at work.")
        traffic = self.service.start(hands, replace(load, timeout_seconds=_NO_TIMEOUT_SECONDS))
        try:
            yield traffic
        finally:
            traffic.stop()

    def _wait_for(self, traffic: Traffic) -> None:
        clock, due = self.trial.clock, 0.0
        while not traffic.done:
            if clock.now() >= due:
                due = clock.now() + min(INTERVAL_SECONDS, self.evidence.thresholds.max_gap_seconds / 2)
                self.trial.look()
            clock.sleep(QUICK_SECONDS / 2)
        self.trial.look()

    def _policy(self, kind: Kind, nodes: int) -> Policy:
        boundary = self.evidence.boundary
        has_reserve = kind == "cautious" and boundary.budget_watts is not None
        return Policy(
            mode="static" if kind == "baseline" else "dynamic",
            parked=tuple(boundary.names[nodes:]),
            budget_watts=boundary.budget_watts,
            extra_reserve_percent=self.evidence.method.extra_reserve_percent if has_reserve else 0,
        )

    def _hands(self, nodes: int) -> dict[str, int]:
        boundary = self.evidence.boundary
        return {name: at % boundary.baseline_count for at, name in enumerate(boundary.names[:nodes])}

    def _tell(self, attempt: Step | Drill) -> None:
        self.store(self.evidence)
        for line in wording.attempt_lines(attempt, self.evidence):
            self._say_within(line)

    def _say_within(self, line: str) -> None:
        self.say(f"  {line}")
