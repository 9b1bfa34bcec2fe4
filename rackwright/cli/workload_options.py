"""The options that choose a workload, for every command that replays or simulates one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from qual.progress import progress
from rackwright.bench.workloads import scaling
from rackwright.bench.workloads.generator import generate
from rackwright.bench.workloads.model import Workload
from rackwright.bench.workloads.reading import read_workload
from rackwright.bench.workloads.tracefile import MAX_REQUESTS, MAX_SECONDS, MAX_TOKENS
from rackwright.cli.options import check_range, number_option

GENERATED_SESSIONS = 200
MAX_GENERATED_SESSIONS = 2_000
GENERATED_CONTEXT_TOKENS = 32_768


def _tokens(text: str) -> int:
    from rackwright.serving.fit.question import parse_tokens  # it is slow to import

    return parse_tokens(text)


@dataclass(frozen=True)
class WorkloadOptions:
    traces: Annotated[
        list[Path] | None,
        typer.Option(
            "--trace",
            metavar="FILE",
            help="Weka agent sessions, Mooncake JSONL or Azure CSV, or a folder of them; may be repeated. "
            "Default: generated agent sessions.",
        ),
    ] = None
    seed: Annotated[int, number_option("--seed", "N", 0, 2**63 - 1, "The same seed gives the same load.")] = 0
    sessions: Annotated[
        int | None,
        typer.Option(
            "--sessions",
            metavar="N",
            help=f"Take a trace's first N sessions, or generate N. Default: all, or {GENERATED_SESSIONS}.",
        ),
    ] = None
    context_tokens: Annotated[
        int | None,
        typer.Option(
            "--context",
            metavar="TOKENS",
            parser=_tokens,
            help="Scale the sessions to fit a context of this size; 32k is 32,768. Default: the model's.",
        ),
    ] = None
    max_pause_seconds: Annotated[
        float | None,
        typer.Option(
            "--max-pause",
            metavar="SECONDS",
            help="Cut longer pauses between a session's turns. "
            f"Default: {scaling.DEFAULT_MAX_PAUSE_SECONDS:g} with a context, else as recorded.",
        ),
    ] = None
    max_output_tokens: Annotated[
        int | None,
        typer.Option("--max-output", metavar="TOKENS", help="Cut longer outputs, for a short run."),
    ] = None

    def load(self, *stated_contexts_tokens: int | None) -> Workload:
        """Without --context, it fits the smallest of the contexts that server and inventory state."""
        chosen = self.context_tokens
        if chosen is None:
            smallest = min(filter(None, stated_contexts_tokens), default=0)
            chosen = smallest if scaling.MIN_CONTEXT_TOKENS <= smallest <= MAX_TOKENS else None
        with progress("Reading the trace" if self.traces else "Generating sessions"):
            return load_workload(**vars(replace(self, context_tokens=chosen)))


def load_workload(
    traces: Sequence[Path] | None,
    *,
    seed: int = 0,
    sessions: int | None = None,
    context_tokens: int | None = None,
    max_pause_seconds: float | None = None,
    max_output_tokens: int | None = None,
) -> Workload:
    """A trace given with no other option comes back as recorded."""
    check_range("--sessions", sessions, 1, MAX_REQUESTS if traces else MAX_GENERATED_SESSIONS)
    check_range("--context", context_tokens, scaling.MIN_CONTEXT_TOKENS, MAX_TOKENS)
    check_range("--max-pause", max_pause_seconds, 0, MAX_SECONDS)
    check_range("--max-output", max_output_tokens, 1, MAX_TOKENS)
    if traces:
        workload = _first_sessions(read_workload(traces), sessions)
    else:
        workload = generate(sessions or GENERATED_SESSIONS, seed)
        context_tokens = context_tokens or GENERATED_CONTEXT_TOKENS
    if max_output_tokens is not None:
        workload = scaling.cap_outputs(workload, max_output_tokens)
    if context_tokens is None:
        return workload if max_pause_seconds is None else scaling.cap_pauses(workload, max_pause_seconds)
    if max_pause_seconds is None:
        max_pause_seconds = scaling.DEFAULT_MAX_PAUSE_SECONDS
    return scaling.fit_to_context(workload, context_tokens, max_pause_seconds)


def _first_sessions(workload: Workload, wanted: int | None) -> Workload:
    if wanted is None or wanted >= len(workload.sessions):
        return workload
    note = f"Only the first {wanted:,} of the trace's {len(workload.sessions):,} sessions were taken."
    return replace(workload, sessions=workload.sessions[:wanted], notes=(*workload.notes, note))
