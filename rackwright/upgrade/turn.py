"""One node's upgrade, as the machine that runs Ansible follows it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from qual.errors import InputError, RackwrightError
from qual.reports.files import parse_report
from qual.reports.served import record_served
from rackwright.provision.driver import plan_driver
from rackwright.provision.state import NodeState
from rackwright.serving.replicas.fleet import for_report
from rackwright.serving.replicas.records import Shown
from rackwright.upgrade.comparison import Comparison, can_be_compared, compare
from rackwright.upgrade.request import (
    FRESH_FIGURES,
    Goal,
    obstacle_to,
    outdated_figures,
    reason_to_wait,
    request_for,
)
from rackwright.upgrade.summary import Progress
from rackwright.words import listing

# Runs a step of the module on the node, with these arguments.
Ask = Callable[..., Mapping[str, Any]]


class DeferredError(RackwrightError):
    """The node is left alone, and nothing is wrong with the upgrade."""


class _Replicas(BaseModel):
    replicas: list[Shown]


class Turn:
    """Each method brings `progress` up to date, also if it raises."""

    def __init__(self, progress: Progress, ask: Ask) -> None:
        self.progress, self._ask = progress, ask

    def survey(
        self, node: NodeState, goal: Goal, name: str, share: Mapping[str, Any], *, may_reboot: bool
    ) -> None:
        progress, answer = self.progress, self._step("survey")
        progress.goal, progress.ready_slots = str(goal), answer["ready_slots"]
        progress.is_busy = node.gpus_in_use or bool(node.foreign_containers)
        progress.may_reboot = may_reboot and not node.runs_ansible
        if journal := answer["journal"]:
            progress.ready_slots = journal["ready_slots"]
            progress.is_called_off = journal["goal"] != progress.goal
            progress.standing = (
                "going back" if progress.is_called_off or journal["goes_back"] else "resumable"
            )
            return
        if (request := request_for(node, goal)) is None:
            progress.standing = "current"
            return
        if reason := reason_to_wait(node, name, share["group"]):
            progress.standing = "apart"
            raise DeferredError(reason)
        if obstacle := obstacle_to(request, node) or outdated_figures(node, share["profile"]):
            raise RackwrightError(obstacle)
        progress.request = asdict(request)

    def prepare(self) -> None:
        answer = self._step("prepare", request=self.progress.request)
        self.progress.request = None
        if answer["change"] is None:
            self.progress.standing = "current"
            return
        with suppress(InputError):
            if can_be_compared(parse_report(answer["report"].encode(), "its last report")):
                self.progress.standing = "due"
                return
        raise RackwrightError(
            "It has no report that its upgraded self could be compared with. "
            "Run site.yml for it with its present versions and -e qualify_again=true."
        )

    def begin(self, node: NodeState, name: str, group: str | None, *, may_disturb: bool) -> None:
        # Hours may have passed since the survey.
        if self.progress.standing == "due" and (reason := reason_to_wait(node, name, group)):
            self.progress.standing = "apart"
            raise DeferredError(reason)
        # No drain would end these, so none stops the models, or kills anything, in vain.
        in_the_way = [] if may_disturb or not self.progress.needs_reboot else node.containers_without_gpus
        if self.progress.standing == "due" and in_the_way:
            self.progress.standing = "skipped"
            raise DeferredError(
                f"Its reboot would end the container {listing(in_the_way)}. "
                f"Stop that, or run again with -e site_disturb={name}."
            )
        self.progress.standing = "begun"
        self._step("begin", goal=self.progress.goal)

    def apply(self) -> None:
        # The node records this first, so it holds for the summary even if no answer comes.
        if self.progress.phase == "draining":
            self.progress.phase = "installing"
        self.progress.reboot_now = self._step("apply")["reboot"]

    def confirm(self, node: NodeState) -> None:
        self._step("confirm")
        if faults := plan_driver(node, self.progress.driver).faults:
            raise RackwrightError(
                f"Driver {self.progress.driver} is installed, but {', and '.join(faults)}. "
                "See `journalctl --dmesg --grep NVRM` on the node."
            )

    def compare(self, tolerance: float) -> None:
        comparison = self._comparison(tolerance)
        self.progress.comparison = comparison.text
        if comparison.verdict == "unmeasured":
            raise RackwrightError(f"{comparison.text} {FRESH_FIGURES}")
        if comparison.verdict != "same":
            raise RackwrightError(comparison.text)

    def turn_back(self, failure: str, tolerance: float) -> None:
        """`failure` is empty where this run saw none."""
        progress = self.progress
        # A slow node may fail its qualification before it is compared, and the comparison says more.
        was_tested = failure and progress.phase == "installed"
        if was_tested and (found := self._comparison(tolerance)).verdict == "slower":
            progress.comparison = failure = found.text
        if self._step("turn_back", failure=failure)["journal"]:
            progress.standing = "going back"

    def finish(self, wait_seconds: float, reports: Path) -> None:
        answer = self._step("finish", seconds=wait_seconds)
        self.progress.standing = "rolled back" if self.progress.standing == "going back" else "upgraded"
        # The new report names the node's models, as site.yml would have it. Failing that, site.yml does.
        with suppress(ValidationError):
            record_served(reports, for_report(_Replicas.model_validate_json(answer["replicas"]).replicas))

    def cancel(self) -> None:
        self._step("cancel")
        self.progress.standing = "rolled back" if self.progress.standing == "going back" else "skipped"

    def account_for_rollback(self, node: NodeState, goal: Goal) -> None:
        """Where this run saw no failure itself."""
        if not self.progress.is_called_off:
            raise RackwrightError(f"In an earlier run: {self.progress.failure or 'it was called off.'}")
        if request_for(node, goal):
            raise DeferredError("Its unfinished upgrade to other versions was undone first. Run again.")

    def _comparison(self, tolerance: float) -> Comparison:
        answer = self._step("reports")
        try:
            before, after = (parse_report(answer[each].encode(), each) for each in ("baseline", "report"))
        except InputError as error:
            return Comparison("unmeasured", str(error))
        return compare(before, after, tolerance)

    def _step(self, step: str, **arguments: object) -> Mapping[str, Any]:
        answer, progress = self._ask(step, **arguments), self.progress
        if change := answer.get("change"):
            progress.change, progress.earlier = change["text"], change["earlier"]
            progress.needs_reboot = change["needs_reboot"]
        journal = answer["journal"]
        progress.phase = journal["phase"] if journal else None
        if journal:
            progress.driver, progress.failure = journal["driver"], journal["failure"]
            progress.must_qualify = journal["was_tested"] or not journal["goes_back"]
        return answer
