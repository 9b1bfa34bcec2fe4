"""What the larger fleet is judged by. Each field with a description is an option of the command."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

_Percent = Annotated[float, Field(ge=0, le=10_000)]


class Goals(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    min_gain_percent: _Percent = Field(default=40, description="Goal: so many more GPUs, and tokens/s.")
    max_latency_rise_percent: _Percent = Field(
        default=5, description="Goal: how far P50 and P75 times may rise."
    )
    max_p99_rise_percent: _Percent = Field(
        default=10, description="Goal: how far the P99 time to first token may rise."
    )
    # Of the same, from the uniform limit to dynamic control.
    uneven_advantage_percent: float = 5
    coinciding_handicap_percent: float = 1
