"""A run as it is stored: what was seen, and the figures and verdict that follow from it. No I/O."""

import hashlib
from array import array
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from rackwright.bench.boundary import Boundary
from rackwright.bench.cost import Cost, Prices, cost_of
from rackwright.bench.energy import Energy, TokenRates, energy_of
from rackwright.bench.integration import Window
from rackwright.bench.load import Load
from rackwright.bench.measurements import Failure, Measurements
from rackwright.bench.summary import Objectives, Summary, summarize
from rackwright.bench.telemetry import Telemetry
from rackwright.bench.workloads.model import Workload, every_turn

DEFAULT_ATTAINMENT_PERCENT = 99.0

Verdict = Literal["pass", "fail", "incomplete"]
EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "incomplete": 3}


class WorkloadRecord(BaseModel, frozen=True):
    name: str
    sessions: int
    requests: int
    fingerprint: str  # of every request's sizes, blocks and times, after scaling
    notes: tuple[str, ...]

    @classmethod
    def of(cls, workload: Workload) -> Self:
        digest = hashlib.sha256(f"{workload.block_tokens} {workload.blocks_span_sessions}".encode())
        requests = 0
        for session in workload.sessions:
            digest.update(f"/{session.start_seconds}".encode())
            for turn in every_turn(session.turns):
                shape = (turn.input_tokens, turn.output_tokens, turn.pause_seconds, len(turn.sub_agents))
                waits = (each for agent in turn.sub_agents for each in (len(agent.turns), agent.awaited))
                # A hash of integers is the same in every process, and spares encoding millions of blocks.
                digest.update(array("d", (*shape, *waits, hash(turn.blocks))))
                requests += 1
        return cls(
            name=workload.name,
            sessions=len(workload.sessions),
            requests=requests,
            fingerprint=digest.hexdigest()[:16],
            notes=workload.notes,
        )


class Subject(BaseModel, frozen=True):
    """What was measured."""

    url: str
    model: str
    workload: WorkloadRecord
    load: Load


class Raw(BaseModel, frozen=True):
    measurements: Measurements
    telemetry: Telemetry | None = None  # these two come with an inventory
    boundary: Boundary | None = None


class Terms(BaseModel, frozen=True):
    """What a run is judged and priced by. None of it changes what is sent."""

    objectives: Objectives = Objectives()
    attainment_percent: float = Field(default=DEFAULT_ATTAINMENT_PERCENT, gt=0, le=100)  # that must meet them
    prices: Prices = Prices()


class BenchReport(Subject, Summary, frozen=True):
    format: Literal[1] = 1
    verdict: Verdict
    reason: str
    started_at: datetime
    simulated: bool | None  # whether the GPUs were. None where no card was seen
    terms: Terms
    energy: Energy | None
    cost: Cost | None
    raw: Raw | None = None  # in bench.json, and not on standard output

    @property
    def succeeded(self) -> int:
        return self.requests - self.failed - self.cut_off

    @property
    def points(self) -> Sequence["BenchReport"]:
        """So that a run can stand where a sweep can."""
        return (self,)


def judge(subject: Subject, raw: Raw, terms: Terms) -> BenchReport:
    summary = summarize(raw.measurements, terms.objectives)
    rates = TokenRates(summary.output_tokens_per_second or 0, summary.input_tokens_per_second or 0)
    telemetry, energy, cost = raw.telemetry, None, None
    if summary.output_tokens_per_second is not None:
        if telemetry and raw.boundary:
            energy = energy_of(telemetry, raw.boundary, Window(*raw.measurements.window), rates)
        watts, gpus = (energy.mean_watts, energy.gpus) if energy else (None, None)
        cost = cost_of(terms.prices, rates, watts, gpus)
    verdict, reason = _verdict(summary, terms)
    if energy and energy.mean_watts is None:
        reason += " Power was not measured."
    return BenchReport(
        **dict(summary),
        **{name: getattr(subject, name) for name in Subject.model_fields},
        verdict=verdict,
        reason=reason,
        started_at=datetime.fromtimestamp(round(raw.measurements.started_at), UTC),
        simulated=telemetry.simulated if telemetry and telemetry.gpu_names else None,
        terms=terms,
        energy=energy,
        cost=cost,
        raw=raw,
    )


def _verdict(summary: Summary, terms: Terms) -> tuple[Verdict, str]:
    succeeded = summary.requests - summary.failed - summary.cut_off
    if not succeeded and all(each.cause is Failure.CONNECTION for each in summary.failures):
        return "incomplete", "Nothing was measured: no request was answered in full."
    if summary.failed:
        return "fail", f"{summary.failed:,} of {summary.requests:,} requests failed."
    if summary.interrupted:
        return "incomplete", "The run was interrupted. The figures are of the part that ran."
    if good := summary.goodput:
        holds = 100 * good.requests >= terms.attainment_percent * summary.requests
        if holds and terms.objectives.tpot_ms and summary.tpot_ms is None:
            return "incomplete", "Time per output token was not measured: each answer came all at once."
        met = f"{good.requests:,} of {summary.requests:,} requests met the objectives"
        return "pass" if holds else "fail", f"{met}, and {terms.attainment_percent:g}% must."
    return "pass", f"{succeeded:,} of {summary.requests:,} requests succeeded, and none failed."
