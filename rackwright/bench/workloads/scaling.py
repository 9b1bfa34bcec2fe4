"""The scale rule, and the caps on pauses and outputs. Each says in a note what it changed."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import median

from qual.errors import InputError
from rackwright.bench.workloads.model import Session, SubAgent, Turn, Workload, every_turn

DEFAULT_MAX_PAUSE_SECONDS = 60.0
MIN_CONTEXT_TOKENS = 128
TEMPLATE_TOKENS = 64  # left free for what the server's chat template adds
_BLOCKS_IN_CONTEXT = 512
_MIN_BLOCK_TOKENS = 4
_NOT_COMPARABLE = "The workload was changed, so the results are not comparable with those of AgentX."


def fit_to_context(
    workload: Workload, context_tokens: int, max_pause_seconds: float | None = DEFAULT_MAX_PAUSE_SECONDS
) -> Workload:
    """Shrink all of a session's prompts by one factor, the largest with which every request fits."""
    if context_tokens < MIN_CONTEXT_TOKENS:
        raise InputError(
            f"A context of {context_tokens} tokens is too small. Give {MIN_CONTEXT_TOKENS} or more."
        )
    if max_pause_seconds is not None:
        workload = cap_pauses(workload, max_pause_seconds)
    room = context_tokens - TEMPLATE_TOKENS
    return _shrink_prompts(_make_room_for_prompts(workload, room, context_tokens // 4), room, context_tokens)


def cap_pauses(workload: Workload, seconds: float) -> Workload:
    return _change(
        workload,
        lambda turn: turn.pause_seconds > seconds,
        lambda turn: replace(turn, pause_seconds=seconds),
        f"had the pause before them cut to {seconds:g} s",
    )


def cap_outputs(workload: Workload, tokens: int) -> Workload:
    return _change(
        workload,
        lambda turn: turn.output_tokens > tokens,
        lambda turn: replace(turn, output_tokens=tokens),
        f"had their output cut to {tokens:,} tokens",
    )


def common_blocks(one: Sequence[int], other: Sequence[int]) -> int:
    """How many leading blocks agree."""
    most = min(len(one), len(other))
    if one[:most] == other[:most]:
        return most
    return bisect_left(range(most), True, key=lambda at: one[: at + 1] != other[: at + 1])


def _make_room_for_prompts(workload: Workload, room: int, kept_tokens: int) -> Workload:
    return _change(
        workload,
        lambda turn: turn.output_tokens > max(kept_tokens, room - turn.input_tokens),
        lambda turn: replace(turn, output_tokens=max(kept_tokens, room - turn.input_tokens)),
        f"had their output cut to fit, to no less than {kept_tokens:,} tokens",
    )


def _shrink_prompts(workload: Workload, room: int, context_tokens: int) -> Workload:
    factors = [
        min((room - turn.output_tokens) / turn.input_tokens for turn in every_turn(session.turns))
        for session in workload.sessions
    ]
    shrunk = [factor for factor in factors if factor < 1]
    if not shrunk:
        return workload
    # A power of two, so that it divides the usual block sizes.
    fine_block_tokens = max(_MIN_BLOCK_TOKENS, 2 ** (context_tokens // _BLOCKS_IN_CONTEXT).bit_length() // 2)
    block_tokens = min(workload.block_tokens, fine_block_tokens)

    def shrinker(factor: float) -> _Shrinker:
        return _Shrinker(min(factor, 1), workload.block_tokens, block_tokens, room)

    shrinkers: Iterable[_Shrinker]
    if workload.blocks_span_sessions:  # with two factors, a shared prefix would have two lengths
        shrinkers = [shrinker(min(shrunk))] * len(factors)
        what = f"every prompt was scaled by {min(shrunk):.3g}"
    else:
        shrinkers = map(shrinker, factors)
        what = (
            f"the prompts of {len(shrunk):,} of {len(factors):,} sessions were scaled, by one factor a "
            f"session (median {median(shrunk):.3g}, least {min(shrunk):.3g})"
        )
    sessions = tuple(_with_turns(*pair) for pair in zip(workload.sessions, shrinkers, strict=True))
    note = f"To fit a context of {context_tokens:,} tokens, {what}. Shared prefixes shrank in proportion."
    return _noted(replace(workload, sessions=sessions, block_tokens=block_tokens), note)


class _Shrinker:
    """Scales prompts whose block numbers mean the same."""

    def __init__(self, factor: float, old_block_tokens: int, block_tokens: int, room: int) -> None:
        self._factor, self._room = factor, room
        self._old_block_tokens, self._block_tokens = old_block_tokens, block_tokens
        self._old_in_new = block_tokens / (old_block_tokens * factor)
        self._numbers: dict[tuple[int, tuple[int, ...]], int] = {}
        self._last_old: tuple[int, ...] = ()
        self._last_new: tuple[int, ...] = ()

    def __call__(self, turn: Turn) -> Turn:
        blocks = self._resampled(turn.blocks)
        tokens = turn.input_tokens
        if self._factor < 1:
            unique_tokens = tokens - len(turn.blocks) * self._old_block_tokens
            tokens = len(blocks) * self._block_tokens + round(unique_tokens * self._factor)
            tokens = max(1, min(tokens, self._room - turn.output_tokens))
        blocks = blocks[: tokens // self._block_tokens]
        return Turn(tokens, turn.output_tokens, blocks, turn.pause_seconds, turn.sub_agents)

    def _resampled(self, old: tuple[int, ...]) -> tuple[int, ...]:
        """A new block stands for the old ones up to its middle, so that rounding favours neither way."""
        known = common_blocks(old, self._last_old)
        new = list(self._last_new[: bisect_left(range(len(self._last_new)), known + 1, key=self._end)])
        start = self._end(len(new) - 1) if new else 0
        while (end := self._end(len(new))) <= len(old):
            key = (new[-1] if new else -1, old[start:end])
            new.append(self._numbers.setdefault(key, len(self._numbers)))
            start = end
        self._last_old, self._last_new = old, tuple(new)
        return self._last_new

    def _end(self, new_index: int) -> int:
        return int((new_index + 0.5) * self._old_in_new) + 1


def _change(
    workload: Workload, applies: Callable[[Turn], bool], change: Callable[[Turn], Turn], what: str
) -> Workload:
    hits = [applies(turn) for session in workload.sessions for turn in every_turn(session.turns)]
    if not any(hits):
        return workload
    sessions = tuple(
        _with_turns(session, lambda turn: change(turn) if applies(turn) else turn)
        for session in workload.sessions
    )
    return _noted(replace(workload, sessions=sessions), f"{sum(hits):,} of {len(hits):,} requests {what}.")


def _with_turns(session: Session, change: Callable[[Turn], Turn]) -> Session:
    def changed(turn: Turn) -> Turn:
        turn = change(turn)
        if not turn.sub_agents:
            return turn
        sub_agents = (SubAgent(tuple(map(changed, each.turns)), each.awaited) for each in turn.sub_agents)
        return replace(turn, sub_agents=tuple(sub_agents))

    return replace(session, turns=tuple(map(changed, session.turns)))


def _noted(workload: Workload, note: str) -> Workload:
    earlier = (each for each in workload.notes if each != _NOT_COMPARABLE)
    return replace(workload, notes=(*earlier, note, _NOT_COMPARABLE))
