"""One phase of a change on one node: drain the old replica, try the new one, and go back if it fails."""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from qual.errors import RackwrightError, UnavailableError
from rackwright.serving.replicas import cards, programs
from rackwright.serving.replicas.files import NodeFiles
from rackwright.serving.replicas.orders import Order
from rackwright.serving.replicas.records import Figures, Outcome, Spec
from rackwright.serving.replicas.steps import Step, after, last_replicas, names, steps_between
from rackwright.serving.replicas.stock import Stock

_POLL_SECONDS = 0.2
# The unit gives up by itself, after its wait and two completions. This is for one that is stuck.
_STUCK_TIMEOUTS, _STUCK_MARGIN_SECONDS = 3, 60
_SHUT_DOWN = "It shut down during the change, and boots with the models that last worked. Run site.yml again."


class DeferredError(RackwrightError):
    """Nothing is wrong with the model, but it may not start now."""


class Rollout:
    def __init__(
        self, order: Order, files: NodeFiles, units: programs.Units, say: Callable[[str], None]
    ) -> None:
        self._order, self._files, self._units, self._say = order, files, units, say
        self._changes: list[str] = []
        self._failures: list[str] = []
        self._deferrals: list[str] = []
        self._gave_way = False
        self._stock = Stock(order, files, say, self._changes.append)

    def preview(self) -> Outcome:
        wanted = list(map(self._stock.spec, self._order.wanted or ()))
        wanted = self._usable(self._proven()) if self._order.wanted is None else wanted
        changes = [f"start {spec}" for spec in self._idle(wanted)]
        changes += map(str, steps_between(self._proven(), wanted))
        return Outcome(changes=tuple(changes), replicas=tuple(self._files.shown()))

    def run(self) -> Outcome:
        self._files.run_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._end_trials(self._files.trial_slots())  # those of a job that was killed
        self._store_policy()
        wanted = self._fetch()
        try:
            if self._order.may_disturb:
                self._files.disturb_marker.touch()
            self._converge(wanted)
        finally:
            self._files.disturb_marker.unlink(missing_ok=True)
            self._units.enable_only(self._files.ledger().proven)
        left = steps_between(self._proven(), wanted)
        if self._order.wanted is not None and not (left or self._failures):
            self._stock.prune()
        if self._failures and self._units.go_down_with_the_node():
            # Docker and systemd refuse everything now, which says nothing about the model.
            self._failures, self._deferrals = [], [_SHUT_DOWN]
        return Outcome(
            changes=tuple(self._changes),
            pending=tuple({step.phase(self._files.ready_slots()) for step in left}),
            replicas=tuple(self._files.shown()),
            failure="\n".join(self._failures) or None,
            gave_way=self._gave_way,
            deferral=" ".join(dict.fromkeys(self._deferrals)) or None,
        )

    def _proven(self) -> list[Spec]:
        return [each.spec for each in self._files.ledger().proven.values()]

    def _usable(self, specs: Collection[Spec]) -> list[Spec]:
        return list(filter(self._order.policy.allows, specs))

    def _idle(self, wanted: Collection[Spec]) -> list[Spec]:
        ready = self._files.ready_slots()
        down = (spec for spec in self._proven() if spec in wanted and spec.slot not in ready)
        return [spec for spec in down if not (self._files.rests_now(spec) and self._units.runs(spec.slot))]

    def _store_policy(self) -> None:
        if (ledger := self._files.ledger()).policy != self._order.policy:
            self._files.save_ledger(ledger.model_copy(update={"policy": self._order.policy}))
            self._changes.append("store the settings")

    def _fetch(self) -> list[Spec]:
        """Without all the weights, the node keeps the replicas that it has."""
        try:
            if self._order.wanted is not None:
                return self._stock.fetch(self._order.wanted)
        except (RackwrightError, OSError) as error:
            self._failures.append(f"{error} No model was changed.")
        return self._usable(self._proven())

    def _converge(self, wanted: Collection[Spec]) -> None:
        def due(phases: Collection[str]) -> list[Step]:
            ready = self._files.ready_slots()
            return [step for step in steps_between(self._proven(), wanted) if step.phase(ready) in phases]

        idle = self._resume(self._idle(wanted))
        self._take(due({"start"}))
        self._await_resumed(idle)
        # A replica that has fallen over since the first phase is taken with those that serve.
        phases = {"start", self._order.phase} if self._order.phase != "start" else set()
        while not (self._failures or self._deferrals) and (steps := due(phases)):
            ready = [spec for spec in self._proven() if spec.slot in self._files.ready_slots()]
            if last := last_replicas(steps[0], ready, self._order.stranded):
                self._deferrals.append(
                    f"It keeps {names(last)}, which may be the last that serves: the model's other nodes had "
                    "a setback. Put them right, or run with --limit for this node and accept the downtime."
                )
            else:
                self._take(steps[:1])

    def _take(self, steps: Sequence[Step]) -> None:
        """The steps' models load side by side, and each step stands or falls by itself."""
        begun = [step for step in steps if self._may_start(step.new, self._usable(step.old))]
        try:
            for step in begun:
                self._begin(step)
            while begun:
                self._conclude(begun[0])
                del begun[0]
        finally:
            for step in begun:
                self._go_back(step)

    def _begin(self, step: Step) -> None:
        self._changes.append(str(step))
        if step.old:
            self._say(f"letting the requests to {names(step.old)} finish")
        serving = [spec for spec in step.old if spec.slot in self._files.ready_slots()]
        self._units.stop([spec.slot for spec in step.old + step.new])
        for spec in serving:
            if (status := self._files.status(spec.slot)) and status.cut_off:
                self._changes.append(
                    f"cut off {status.cut_off} of the requests to {spec}. Raise serving_drain_seconds."
                )
        for spec in step.new:
            self._files.begin_trial(spec)
            self._start(spec)

    def _conclude(self, step: Step) -> None:
        try:
            figures = {spec.slot: self._await(spec) for spec in step.new}
        except DeferredError as error:
            self._deferrals.append(str(error))
            self._go_back(step)
        except RackwrightError as error:
            self._gave_way = True
            self._failures.append(str(error))
            if back := self._await_resumed(self._go_back(step)):
                self._failures.append(f"It gave way to the model before it: {names(back)} serves again.")
        else:
            # A slot that is enabled and has no model exits at once, so any moment is good for a power cut.
            self._units.enable_only({*self._files.ledger().proven, *figures})
            self._files.save_ledger(after(self._files.ledger(), step, figures))
            for spec in step.new:
                self._files.end_trial(spec.slot)

    def _go_back(self, step: Step) -> list[Spec]:
        self._end_trials([spec.slot for spec in step.new])
        return self._resume(self._usable(step.old))

    def _end_trials(self, slots: Collection[int]) -> None:
        proven = self._proven()
        self._units.stop([slot for slot in slots if self._files.spec(slot) not in proven])
        for slot in slots:
            self._files.end_trial(slot)
            self._files.forget_failure(slot)

    def _resume(self, specs: Collection[Spec]) -> list[Spec]:
        """Starts replicas that have worked before. Returns those that are on their way."""
        resumed = [spec for spec in specs if self._files.rests_now(spec) or self._may_start([spec])]
        for spec in resumed:
            if not self._units.runs(spec.slot):
                self._changes.append(f"start {spec}")
            self._start(spec)
        return [spec for spec in resumed if not self._files.rests_now(spec)]

    def _await_resumed(self, specs: Collection[Spec]) -> list[Spec]:
        serving = []
        for spec in specs:
            try:
                self._await(spec)
                serving.append(spec)
            except RackwrightError as error:
                (self._deferrals if isinstance(error, DeferredError) else self._failures).append(str(error))
        return serving

    def _start(self, spec: Spec) -> None:
        self._files.forget_failure(spec.slot)
        try:
            self._units.start(spec.slot)
        except UnavailableError as error:
            self._files.save_failure(spec.slot, f"{spec} cannot run: {error}")

    def _may_start(self, new: Collection[Spec], way_back: Collection[Spec] = ()) -> bool:
        if not new:
            return True
        try:
            self._require_permission()
            bound, ours = self._files.agent.binding(), programs.our_container_ids()
            found = cards.read_cards(_gpus(new), bound, self._order.policy, ours)
            with suppress(UnavailableError):  # a dead card among the old ones is a reason to go on
                found += cards.read_cards(_gpus(way_back) - _gpus(new), bound, self._order.policy, ours)
            if job := self._files.rests.job_on(_gpus(new)):
                raise DeferredError(f"It is busy with {job}. Wait for that to end.")
            if (work := cards.others_work(found)) and not self._order.may_disturb:
                raise DeferredError(
                    f"It is busy with {work}. Wait for that to end, or name the node in site_disturb."
                )
        except DeferredError as error:
            self._deferrals.append(str(error))
            return False
        except UnavailableError as error:
            self._failures.append(f"{names(new)} cannot run: {error}")
            return False
        return True

    def _require_permission(self) -> None:
        if reason := self._files.drained_for:
            raise DeferredError(
                f"It is drained for {reason}, so no model may start. Run that playbook again to finish it, "
                "or end the drain with playbooks/undrain.yml."
            )
        if self._files.is_stopped_by_agent or not self._files.is_in_service:
            raise DeferredError(
                "It is out of service, in maintenance or stopped by an emergency, so no model may start. "
                "`rackwright status` says which; then run site.yml."
            )

    def _await(self, spec: Spec) -> Figures:
        timeout_seconds = self._order.policy.start_timeout_seconds
        deadline = time.monotonic() + _STUCK_TIMEOUTS * timeout_seconds + _STUCK_MARGIN_SECONDS
        while time.monotonic() < deadline:
            self._require_permission()
            if failure := self._files.failure(spec.slot):
                raise RackwrightError(failure)
            status = self._files.status(spec.slot)
            if status and status.digest == spec.digest:
                if status.figures and spec.slot in self._files.ready_slots():
                    return status.figures
                self._say(f"waiting for {spec} to load: {status.last_line or 'its log is empty'}")
            if (rests := self._files.rests_now(spec)) and spec in self._proven():
                return self._files.ledger().proven[spec.slot].figures
            if rests or not self._units.runs(spec.slot):
                raise DeferredError(f"{spec} was stopped while it loaded. Run site.yml again.")
            time.sleep(_POLL_SECONDS)
        raise RackwrightError(f"{spec} neither answers nor fails. See `journalctl -e` on the node.")


def _gpus(specs: Collection[Spec]) -> set[int]:
    return {gpu for spec in specs for gpu in spec.launch.gpus}
