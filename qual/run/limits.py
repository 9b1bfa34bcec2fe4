"""The cards' power limits during a run: asked of the agent where there is one, else set under a guard."""

import contextlib
from collections.abc import Callable

from qual import guard, plan
from qual.measurements import GpuMeasurements, Measurements, Problem
from qual.run.agent import Agent, AgentError
from qual.run.borrowing import borrow
from qual.run.crew import NVML_SECONDS, Crew
from qual.run.state import State
from qual.worker import Worker, wait_for_answers

_SICK_CARD_SECONDS = 5
_AGENT_CURE = "Run as root, and check that rackwright-agent runs. With --observe, no limit is needed."


class LimitError(Exception):
    """Limits cannot be changed, which is no fault of a card."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.cause)
        self.problem = problem


class Limits:
    def __init__(self, seen: Measurements, crew: Crew, state: State, agent: Agent) -> None:
        self._seen, self._settings, self._crew = seen, seen.settings, crew
        self._state, self._agent = state, agent
        seen.agent_installed = agent.is_installed
        # Expected limits are an agent's, even if it cannot be found.
        seen.limits_held_by_agent = seen.agent_installed or bool(seen.settings.expected_limits_watts)
        self._changes = guard.Changes(boot_id=None)
        self._left: guard.Changes | None = None
        self._guard: guard.Guard | None = None

    def undo_a_killed_runs(self) -> None:
        self._changes.boot_id = self._seen.host.boot_id if self._seen.host else None
        self._left = left = self._state.changes_left(self._changes.boot_id)
        if left and not (self._settings.observe or self._seen.limits_held_by_agent):
            worker = self._crew.new_worker()
            worker.ask(guard.undo, left)
            self._crew.wait([worker], NVML_SECONDS)
            worker.kill()
            if worker.answer is True:
                self._state.forget_changes()

    def note_what_is_still_left(self) -> None:
        for gpu in self._seen.gpus:
            if self._left and gpu.uuid and gpu.limit_before_watts in self._left.set_watts.get(gpu.uuid, []):
                owed_watts = self._left.before_watts.get(gpu.uuid)
                gpu.limit_owed_watts = None if owed_watts == gpu.limit_before_watts else owed_watts

    def note_what_is_expected(self) -> None:
        gpus = self._seen.gpus
        for gpu, watts in zip(
            gpus, plan.expected_limits_watts(self._settings, len(gpus)) or [], strict=False
        ):
            gpu.limit_wanted_watts = watts

    def wait_for_full_power(self, tick: Callable[[], None]) -> None:
        borrow(self._seen, self._crew.cards, self._agent, tick)

    def hold_for_the_run(self) -> None:
        """Drops every card that is not then at or under the limit wanted of it."""
        crew, settings, gpus = self._crew, self._settings, self._seen.gpus
        for gpu in crew.cards:
            crew.ask(gpu, "take_card", gpu.uuid)
        for gpu, enforced_watts in crew.answers(crew.cards, NVML_SECONDS):
            gpu.limit_watts = enforced_watts
        for gpu in crew.cards:
            if (to_set_watts := plan.limit_to_set_watts(settings, gpu)) is not None:
                self._lower_for_the_run(gpu, to_set_watts)
        node_may_burn = plan.agent_limits_hold(settings, gpus)
        for gpu in crew.cards:
            if not (node_may_burn and plan.limit_holds(gpu)):
                crew.drop(gpu)

    def _lower_for_the_run(self, gpu: GpuMeasurements, watts: float) -> None:
        lowest, highest = gpu.limit_range_watts or (watts, watts)
        try:
            if not lowest <= watts <= highest:
                cause = f"the card takes {lowest:g} to {highest:g} W, not {watts:g} W"
                raise LimitError(
                    Problem(kind="unavailable", cause=cause, cure="Give a --power-limit in that range.")
                )
            if gpu.share_watts:  # the agent holds it there already, or as near as it may
                return
            if watts != gpu.limit_before_watts:
                gpu.limit_watts = self.change({gpu.index: watts}).get(gpu.index)
            gpu.limit_wanted_watts = watts
        except LimitError as error:
            gpu.problems.append(error.problem.at("limit"))
            if self._crew.has(gpu):
                self._crew.drop(gpu)

    def change(self, wanted_watts: dict[int, float]) -> dict[int, float | None]:
        """By GPU number. Gives the limits read back, of the cards still under test. Raises LimitError."""
        cards = [gpu for gpu in self._crew.cards if gpu.index in wanted_watts]
        by_agent = self._seen.limits_held_by_agent
        if by_agent:
            self._tell_agent({str(gpu.bus_id): wanted_watts[gpu.index] for gpu in cards})
        else:
            self._arm_guard(cards, wanted_watts)
        for gpu in cards:
            self._crew.ask(gpu, "change_limit", wanted_watts[gpu.index], not by_agent)
        answers = {gpu.index: answer for gpu, answer in self._crew.answers(cards, NVML_SECONDS)}
        if refusal := next((problem for _, problem in answers.values() if problem), None):
            raise LimitError(refusal)
        return {index: watts for index, (watts, _) in answers.items()}

    def confirm(self) -> None:
        """Raises LimitError if the agent has restarted, and so dropped the ceilings."""
        if self._seen.limits_held_by_agent:
            self._tell_agent({})

    def _tell_agent(self, ceilings_watts: dict[str, float]) -> None:
        try:
            self._agent.hold(ceilings_watts)
        except AgentError as error:
            raise LimitError(Problem(kind="unavailable", cause=str(error), cure=_AGENT_CURE)) from error

    def _arm_guard(self, cards: list[GpuMeasurements], wanted_watts: dict[int, float]) -> None:
        for gpu in cards:
            if gpu.uuid and gpu.limit_before_watts:
                self._changes.before_watts[gpu.uuid] = gpu.limit_before_watts
                self._changes.set_watts.setdefault(gpu.uuid, []).append(wanted_watts[gpu.index])
        self._state.note_changes(self._changes)
        self._guard = self._guard or guard.Guard(self._state.journal, self._state.lock_descriptors)
        self._guard.tell(self._changes)

    def restore(self) -> None:
        """In new workers, after the load has ended. No signal cuts this short."""
        self._agent.close()
        guarding, self._guard = self._guard, None
        if not guarding:
            return
        changed = [gpu for gpu in self._seen.gpus if gpu.uuid in self._changes.before_watts]
        with contextlib.ExitStack() as stack:
            workers = [Worker() for _ in changed]
            for gpu, worker in zip(changed, workers, strict=True):
                stack.callback(worker.kill)
                worker.ask("restore_limit", gpu.uuid, gpu.limit_before_watts)
                if gpu.needs_a_restart:
                    worker.patience_seconds = _SICK_CARD_SECONDS
            wait_for_answers(workers, NVML_SECONDS + self._settings.deadline_seconds, lambda: None)
        for gpu, worker in zip(changed, workers, strict=True):
            if isinstance(worker.answer, Problem):
                gpu.problems.append(worker.answer.at("restore"))
            else:
                gpu.limit_after_watts = worker.answer
        failed = [gpu for gpu in changed if gpu.limit_after_watts != gpu.limit_before_watts]
        if not failed:
            self._state.forget_changes()
        if all(gpu.needs_a_restart for gpu in failed):
            guarding.dismiss()
        else:
            guarding.let_it_try()
