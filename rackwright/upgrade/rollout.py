"""Which nodes go next: those that a run left half done, then one canary, then batches."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from qual.errors import InputError
from rackwright.words import listing

Standing = Literal[
    "unprepared",  # it may be due, and has no way back
    "apart",  # outside the run, or waiting for a reason of its own
    "current",
    "due",
    "resumable",
    "begun",  # between batches, that means that it did not finish
    "going back",
    "skipped",
    "upgraded",
    "rolled back",
]


@dataclass(frozen=True)
class Member:
    name: str
    standing: Standing
    goal: str = ""
    models: frozenset[str] = frozenset()  # that it serves now
    is_busy: bool = False
    reboots_by_hand: bool = False  # so the rollout stops at it


@dataclass(frozen=True)
class Batch:
    nodes: list[str] = field(default_factory=list)
    role: str = ""
    halt: str = ""  # why those that are still due stay as they are


def batch_size(setting: object, node_count: int) -> int:
    if found := re.fullmatch(r"0*([1-9]\d{0,5}) *(%?)", str(setting).strip(), re.ASCII):
        if not found[2]:
            return int(found[1])
        if int(found[1]) <= 100:
            return max(1, node_count * int(found[1]) // 100)
    raise InputError(f"upgrade_batch_size is {setting!r}. Give a number of nodes from 1, or a share: 25%.")


def next_batch(members: Sequence[Member], size: int, canary: str = "") -> Batch:
    def named(*standings: Standing) -> list[str]:
        return [each.name for each in members if each.standing in standings]

    if stuck := named("begun"):
        return Batch(halt=f"The rollout stopped at {listing(stuck)}.")
    # They are out of service already, and have their way back.
    if resumable := named("resumable"):
        return Batch(resumable, "resumed")
    if going_back := named("going back"):
        return Batch(halt=f"The rollout stopped at {listing(going_back)}.")
    if unprepared := named("unprepared"):
        return Batch(
            halt=f"Nothing was started, since {listing(unprepared)} is not prepared. "
            f"Put that right, or add --limit '{','.join(f'!{name}' for name in unprepared)}'."
        )
    due = [each for each in members if each.standing == "due"]
    due = [each for each in due if not each.reboots_by_hand or each.name == canary] or due[:1]
    proven = {each.goal for each in members if each.standing == "upgraded"}
    if canary in named("skipped", "apart") and not proven:
        return Batch(halt=f"The canary {canary} was left out. Run again, or name another in upgrade_canary.")
    if untried := [each for each in due if each.goal not in proven]:
        # The user's choice, else one that is free, and whose models have other replicas.
        first = min(
            untried, key=lambda each: (each.name != canary, each.is_busy, bool(lost([each], members)))
        )
        return Batch([first.name], "canary")
    batch: list[Member] = []
    for each in due:
        if len(batch) < size and lost([*batch, each], members) <= _lost_anyway([*batch, each], members):
            batch.append(each)
    return Batch([each.name for each in batch], "batch")


def lost(batch: Collection[Member], members: Sequence[Member]) -> set[str]:
    """The models that nobody serves while these nodes are away."""
    away = {each.name for each in batch}
    served = {model for each in members if each.name not in away for model in each.models}
    return {model for each in batch for model in each.models} - served


def _lost_anyway(batch: Collection[Member], members: Sequence[Member]) -> set[str]:
    return {model for each in batch for model in lost([each], members)}


def foresee(members: Sequence[Member], size: int, canary: str = "") -> Iterator[Batch]:
    """The batches, if every node does well. Only the last one can be a halt."""
    while (batch := next_batch(members, size, canary)).nodes:
        yield batch
        members = [
            replace(each, standing="upgraded") if each.name in batch.nodes else each for each in members
        ]
    if batch.halt:
        yield batch


def plan_text(members: Sequence[Member], size: int, canary: str, control: str) -> str:
    lines = []
    for batch in foresee(members, size, canary):
        lines.append(f"  {batch.halt or f'{batch.role}: ' + ', '.join(batch.nodes)}")
        away = [each for each in members if each.name in batch.nodes]
        if models := sorted(lost(away, members)):
            lines.append(f"    Meanwhile nobody serves {listing(models)}: no other node has a replica.")
        if by_hand := [each.name for each in away if each.reboots_by_hand]:
            lines.append(
                f"    The run stops with {listing(by_hand)} out of service: reboot it, and run again."
            )
        if control in batch.nodes:
            lines.append(f"    {control} is the control host, so its reboot interrupts every request.")
    return "\n".join(["Order:", *lines]) if lines else ""
