"""What a run of upgrade.yml knows of each node, and the table with which it ends."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from rackwright.provision.state import NodeState
from rackwright.provision.summary import Setback, setbacks_of
from rackwright.upgrade.change import TOOLKIT
from rackwright.upgrade.rollout import Member, Standing
from rackwright.words import columns

_NEXT_RUN = "Run upgrade.yml again"


class Progress(BaseModel):
    """The fact `upgrade_progress`. Each step returns it anew."""

    standing: Standing = "unprepared"
    goal: str = ""
    request: dict[str, Any] | None = None
    change: str = ""
    earlier: dict[str, str] = {}  # the inventory's settings that name what the node had
    ready_slots: list[str] | None = None
    is_busy: bool = False

    phase: str | None = None  # of its journal, if it has one
    driver: str = ""  # of the side that it is going to
    needs_reboot: bool = False
    may_reboot: bool = True
    reboot_now: bool = False
    must_qualify: bool = True
    failure: str = ""  # as its journal has it
    is_called_off: bool = False  # the inventory no longer names the journal's goal
    comparison: str = ""


@dataclass(frozen=True)
class Outcome:
    name: str
    progress: Progress
    state: NodeState | None
    setbacks: Sequence[Setback]

    @property
    def is_lost(self) -> bool:
        last = self.setbacks[-1].kind if self.setbacks else None
        return last == "unreachable" and self.progress.standing != "rolled back"

    @property
    def result(self) -> str:
        standing = self.progress.standing
        if self.is_lost:
            return "unreachable"
        if standing in ("upgraded", "rolled back", "skipped"):
            return standing
        if any(each.stage == "rollback" and each.kind == "failed" for each in self.setbacks):
            return "rollback failed"
        if self.progress.phase:
            return "half done"
        return self.setbacks[0].kind if self.setbacks else standing


def outcome_of(name: str, known: Mapping[str, Any], *, connected: bool = True) -> Outcome:
    """From a node's variables."""
    setbacks = setbacks_of(known, connected=connected, first_stage="prepare")
    state = NodeState.from_roles(known["site_node"]) if "site_node" in known else None
    return Outcome(name, Progress.model_validate(known.get("upgrade_progress", {})), state, setbacks)


def member_of(
    name: str, replicas: Sequence[Mapping[str, Any]], progress: Progress | None, *, goes_on: bool
) -> Member:
    """A node outside the run has no progress, and is taken to serve what the inventory says."""
    declared = {str(each["slot"]): each["model"] for each in replicas if each["gpus"]}
    if progress is None:
        return Member(name, "apart", models=frozenset(declared.values()))
    models = frozenset(declared[slot] for slot in progress.ready_slots or () if slot in declared)
    has_dropped_out = progress.standing in ("due", "resumable") and not goes_on
    standing: Standing = "unprepared" if has_dropped_out else progress.standing
    reboots_by_hand = progress.needs_reboot and not progress.may_reboot
    return Member(name, standing, progress.goal, models, progress.is_busy, reboots_by_hand)


def changes_text(nodes: Mapping[str, Progress]) -> str:
    notes = {"due": "", "resumable": "to be finished: ", "going back": "to be undone: "}
    rows = [
        (name, notes[each.standing] + each.change) for name, each in nodes.items() if each.standing in notes
    ]
    return "\n".join(["Changes:", *columns(rows, right=set())]) if rows else "No node is due."


def summary_text(outcomes: Sequence[Outcome], *, check_mode: bool) -> str:
    heading = ("Node", "Result", "Driver", "Kernel", "Toolkit", "In service")
    lines = [*columns([heading, *map(_row, outcomes)], right=set()), ""]
    for outcome in outcomes:
        lines += _remarks(outcome, check_mode)
    there = sum(each.result in ("upgraded", "current") for each in outcomes)
    ending = " Check mode changed nothing, and fetched no package." if check_mode else ""
    return "\n".join([*lines, f"{there} of {len(outcomes)} nodes run the inventory's versions.{ending}"])


def _row(outcome: Outcome) -> tuple[str, ...]:
    state, progress = outcome.state, outcome.progress
    if state is None or outcome.is_lost:
        return outcome.name, outcome.result, "-", "-", "-", "unknown"
    # Its state was last read while it was drained.
    is_back = progress.standing in ("upgraded", "rolled back", "skipped")
    serves = is_back or (state.in_service and not state.drained_for and not progress.phase)
    toolkit = state.packages.get(TOOLKIT)
    return (
        outcome.name,
        outcome.result,
        state.loaded_driver or "none",
        state.running_kernel,
        toolkit.version if toolkit else "none",
        "yes" if serves else "no",
    )


def _remarks(outcome: Outcome, check_mode: bool) -> Iterator[str]:
    name, progress = outcome.name, outcome.progress
    yield from (each.line(name) for each in outcome.setbacks)
    if progress.comparison and not any(progress.comparison in each.detail for each in outcome.setbacks):
        yield f"{name}: {progress.comparison}"
    earlier = ", ".join(f'{setting}: "{value}"' for setting, value in progress.earlier.items())
    if outcome.result == "rolled back" and progress.is_called_off:
        yield f"{name} is back as it was, since the inventory no longer asks for its unfinished upgrade."
    elif outcome.result == "rolled back":
        yield (
            f"{name} is back as it was. The inventory still names the new versions, which site.yml will not "
            f"install. Set {earlier} to stay. Or mend the cause, and run upgrade.yml again."
        )
    elif outcome.result == "rollback failed":
        yield (
            f"{name} IS OUT OF SERVICE: its rollback failed. Mend the cause above. {_NEXT_RUN}, "
            "which takes up the rollback."
        )
    elif progress.phase and not check_mode:
        way = (
            "its rollback" if progress.standing == "going back" else f"it, or first set {earlier} to undo it"
        )
        yield f"{name} is out of service, in the middle of its upgrade. {_NEXT_RUN} to finish {way}."
