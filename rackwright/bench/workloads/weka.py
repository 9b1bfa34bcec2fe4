"""Recorded agent sessions, in the format of callanjfox/kv-cache-tester."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from math import inf
from typing import Any, Literal

from pydantic import BaseModel, Field

from qual.errors import InputError
from qual.words import printable
from rackwright.bench.workloads.model import Session, SubAgent, Turn
from rackwright.bench.workloads.tracefile import Hashes, Ledger, Numbering, Seconds, Tokens, validated

MAX_DEPTH = 20
_CLOCK_STEP_SECONDS = 1.0  # requests are stamped in whole seconds, sub-agents in milliseconds


class _Recording(BaseModel):
    id: str | int | None = None
    block_size: int = Field(default=64, ge=1, le=65_536)
    hash_id_scope: Literal["local", "global", "per_context"] = "per_context"
    requests: list[dict[str, Any]]


class _Request(BaseModel):
    t: Seconds | None = None
    input_tokens: Tokens = Field(alias="in")
    output_tokens: Tokens = Field(alias="out")
    hash_ids: Hashes | None = None
    api_time: Seconds | None = None
    think_time: Seconds | None = None  # from the end of the agent's request before, so it includes sub-agents

    @property
    def end_seconds(self) -> float | None:
        return None if self.t is None else self.t + (self.api_time or 0)


class _Delegation(BaseModel):
    t: Seconds | None = None
    duration_ms: Seconds | None = None
    status: str | None = None
    requests: list[dict[str, Any]] = []


@dataclass
class _Step:
    """A request, and the sub-agents listed after it."""

    request: _Request
    delegations: list[tuple[_Delegation, tuple[Turn, ...]]] = field(default_factory=list)


class WekaReader:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._global_numbering = ledger.numbering()
        self.sessions: list[Session] = []
        self.block_tokens = 0
        self.blocks_span_sessions = False

    def add(self, record: dict[str, Any], place: str) -> None:
        recording = validated(_Recording, record, place)
        if self.block_tokens not in (0, recording.block_size):
            cause = f"its block_size is {recording.block_size}, after sessions with {self.block_tokens}"
            raise InputError(f"{place}: {cause}. Replay them apart.")
        self.block_tokens = recording.block_size
        self.blocks_span_sessions |= recording.hash_id_scope == "global"
        numberings = {"global": self._global_numbering, "local": self._ledger.numbering()}
        if turns := self._turns(recording.requests, numberings.get(recording.hash_id_scope), f"{place}: ", 0):
            name = "session" if recording.id is None else printable(str(recording.id))
            self.sessions.append(Session(name, turns))
        else:
            self._ledger.remark("Sessions with no request, which are left out")

    def _turns(
        self, entries: Sequence[dict[str, Any]], shared: Numbering | None, place: str, depth: int
    ) -> tuple[Turn, ...]:
        if depth > MAX_DEPTH:
            session = place.partition(": requests[")[0]
            raise InputError(f"{session}: sub-agents are nested over {MAX_DEPTH} deep. Flatten them.")
        self._ledger.expect(len(entries), place.rstrip(": ."))
        opening: list[Turn] = []
        steps: list[_Step] = []
        for at, entry in enumerate(entries):
            here = f"{place}requests[{at}]"
            if not _is_delegation(entry):
                steps.append(_Step(validated(_Request, entry, here)))
                continue
            delegation = validated(_Delegation, entry, here)
            turns = self._turns(delegation.requests, shared, f"{here}.", depth + 1)
            if not turns:
                self._ledger.remark("Sub-agents with no request, which are left out")
            elif steps:
                steps[-1].delegations.append((delegation, turns))
            else:
                self._ledger.remark("Sub-agents before their parent's first request, which run one by one")
                opening += turns
        return (*opening, *self._timed(steps, shared or self._ledger.numbering()))

    def _timed(self, steps: Sequence[_Step], numbering: Numbering) -> Iterator[Turn]:
        pause_seconds = (steps[0].request.think_time or 0.0) if steps else 0.0
        for step, following in zip_longest(steps, [each.request for each in steps[1:]]):
            request = step.request
            gap_seconds = _gap_seconds(request, following) if following else inf
            sub_agents, waited_seconds = _sub_agents(step, gap_seconds)
            blocks = self._ledger.whole_blocks(
                request.hash_ids, request.input_tokens, self.block_tokens, numbering
            )
            turn = self._ledger.turn(
                request.input_tokens, request.output_tokens, blocks, max(0.0, pause_seconds)
            )
            yield replace(turn, sub_agents=sub_agents)
            if following:
                pause_seconds = self._idle_seconds(request, following)
                if waited_seconds:  # the replay runs the sub-agents itself, so their time would count twice
                    pause_seconds = min(pause_seconds, gap_seconds - waited_seconds)

    def _idle_seconds(self, before: _Request, after: _Request) -> float:
        if after.think_time is not None:
            return after.think_time
        if after.t is None or before.end_seconds is None:
            return 0.0
        if after.t < (before.t or 0):
            self._ledger.remark("Requests stamped before the one that they follow, which keep their place")
        elif before.api_time is None:
            self._ledger.remark("Pauses with no think_time or api_time, taken as the whole step in t")
        return after.t - before.end_seconds


def _gap_seconds(before: _Request, after: _Request) -> float:
    """By the stamps. Without them, nothing shows that a sub-agent outlasted the gap or filled it."""
    return inf if after.t is None or before.end_seconds is None else after.t - before.end_seconds


def _sub_agents(step: _Step, gap_seconds: float) -> tuple[tuple[SubAgent, ...], float]:
    """With how long the parent waited for them."""
    sub_agents, waited_seconds = [], 0.0
    for delegation, turns in step.delegations:
        start, end = _span_seconds(delegation, step.request)
        outlasts_gap = delegation.duration_ms is not None and end > gap_seconds + _CLOCK_STEP_SECONDS
        awaited = delegation.status != "async_launched" and not outlasts_gap
        first = replace(turns[0], pause_seconds=turns[0].pause_seconds + start)
        sub_agents.append(SubAgent((first, *turns[1:]), awaited))
        if awaited:
            waited_seconds = max(waited_seconds, end)
    return tuple(sub_agents), waited_seconds


def _span_seconds(delegation: _Delegation, parent: _Request) -> tuple[float, float]:
    """A sub-agent's start and end, counted from the end of the request that started it.

    The format's own replayer calls `t` the start, but in the recordings it is the end. So take
    the reading by which the sub-agent starts nearer to its parent's answer.
    """
    stamp = 0.0 if delegation.t is None or parent.end_seconds is None else delegation.t - parent.end_seconds
    if delegation.duration_ms is None:
        start, duration = stamp, _recorded_seconds(delegation.requests)
    else:
        duration = max(0.0, delegation.duration_ms / 1000)
        start = min(stamp, stamp - duration, key=abs)
    return max(0.0, start), max(0.0, start + duration)


def _recorded_seconds(entries: Sequence[dict[str, Any]]) -> float:
    requests = [_Request.model_validate(entry) for entry in entries if not _is_delegation(entry)]
    stamps = [stamp for each in requests for stamp in (each.t, each.end_seconds) if stamp is not None]
    return max(stamps, default=0) - min(stamps, default=0)


def _is_delegation(entry: dict[str, Any]) -> bool:
    return entry.get("type") == "subagent" or "requests" in entry
