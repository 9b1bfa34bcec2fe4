"""What a validation is asked to do, and by what it judges. Each field is an option of the command."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from rackwright.power.timing import LEASE_SECONDS

# A card's reading is up to a second old when its agent takes it, and the report another when it is read.
READING_AGE_SECONDS = 2

_DAY_SECONDS = 86_400
_Percent = Annotated[float, Field(ge=0, le=100)]
_Share = Annotated[float, Field(gt=0, le=100)]
_Seconds = Annotated[float, Field(ge=0, le=_DAY_SECONDS)]
_Rise = Annotated[float, Field(ge=0, le=10_000)]
_Milliseconds = Annotated[float, Field(gt=0, le=_DAY_SECONDS * 1000)]
_Deadline = Annotated[float, Field(gt=0, le=100)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Method(Record):
    users_per_node: int = Field(default=4, ge=1, le=1000, description="Users of each node, in every step.")
    seed: int = 0  # the workload's option sets it
    step_nodes: int = Field(default=1, ge=1, le=10_000, description="Nodes to add at a time.")
    warm_up_seconds: _Seconds = Field(default=120, description="Unmeasured load before each step and drill.")
    step_seconds: float = Field(
        default=1800, ge=1, le=_DAY_SECONDS, description="How long each step measures."
    )
    drill_seconds: float = Field(default=60, ge=1, le=100, description="Each of a drill's three phases.")
    extra_reserve_percent: float = Field(
        default=5, gt=0, le=50, description="More of the budget that the cautious policy keeps in reserve."
    )
    cut_percent: _Share = Field(default=50, description="What the drill takes of the draw above the floors.")


class Thresholds(Record):
    min_throughput_percent: _Percent = Field(default=95, description="Each node's output, of the baseline's.")
    max_latency_rise_percent: _Rise = Field(default=5, description="How far P50 and P75 times may rise.")
    max_p99_rise_percent: _Rise = Field(
        default=10, description="How far the P99 time to first token may rise."
    )
    ttft_slack_ms: float = Field(
        default=10, ge=0, le=_DAY_SECONDS * 1000, description="A rise to the first token that always passes."
    )
    max_ttft_ms: _Milliseconds | None = Field(default=None, description="Objective: P99 to the first token.")
    max_tpot_ms: _Milliseconds | None = Field(default=None, description="Objective: P99 per output token.")
    max_failed_percent: _Percent = Field(default=0, description="A step's requests that may fail.")
    min_requests: int = Field(default=500, ge=20, le=10**9, description="What a step's percentiles need.")
    max_stray_percent: _Percent = Field(default=2, description="A node's requests that another may answer.")
    min_headroom_percent: _Percent = Field(
        default=0, description="Room between the peak draw and each limit."
    )
    min_draw_percent: _Percent = Field(
        default=30, description="The model's cards' mean draw, of full limits."
    )
    max_gap_seconds: _Deadline = Field(default=5, description="Time between complete readings of power.")
    max_cut_seconds: _Deadline = Field(default=2, description="Time until the drill's cut is confirmed.")
    min_cut_seen_percent: _Share = Field(default=80, description="How much of the cut the draw must show.")
    # The agent notices within a second, and reports within another.
    max_expiry_seconds: _Deadline = Field(
        default=LEASE_SECONDS + 3, description="Silence until every lease has ended."
    )
    max_recovery_seconds: _Deadline = Field(default=30, description="Time to recover from each fault.")


class Patience(Record):
    """These change no result, so a resumed run may have others."""

    ready_seconds: float = Field(
        default=900, ge=1, le=_DAY_SECONDS, description="How long a step waits for its policy and its models."
    )
    term_seconds: float = Field(
        default=60, ge=5, le=3600, description="If this is killed, the earlier policy returns after so long."
    )
