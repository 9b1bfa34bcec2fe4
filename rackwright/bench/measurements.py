"""What a replay saw, request by request. Times are seconds from the start of the run."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from pydantic import Field

# Checked when a stored run is read, so that judging it again cannot overflow.
Seconds = Annotated[float, Field(ge=-1, le=1e11)]
Count = Annotated[int, Field(ge=-(10**18), le=10**18)]


class Failure(StrEnum):
    CONNECTION = "connection"
    REFUSED = "http_4xx"
    SERVER = "http_5xx"
    NOT_A_STREAM = "not_a_stream"
    ERROR_EVENT = "error_event"
    BAD_EVENT = "bad_event"
    CUT_STREAM = "cut_stream"
    NO_TOKENS = "no_tokens"
    TIMEOUT = "timeout"


@dataclass(slots=True)
class Request:
    """Filled in as the answer arrives, so that a request which is cut off keeps what it had."""

    session: str
    due_seconds: Seconds
    asked_input_tokens: Count
    asked_output_tokens: Count
    measured: bool = True  # not of the warm-up, nor of the load that goes on after the window
    reusable_tokens: Count = 0  # of its prompt, by the trace, in one cache that forgets nothing
    queued_seconds: Seconds = 0.0  # behind the load's cap on requests in flight
    sent_seconds: Seconds | None = None
    first_token_seconds: Seconds | None = None
    last_token_seconds: Seconds | None = None
    ended_seconds: Seconds = 0.0
    chunks: Count = 0  # that held any output
    characters: Count = 0
    finish_reason: str | None = None
    # The server's own counts. None where it gave none.
    input_tokens: Count | None = None
    cached_tokens: Count | None = None
    output_tokens: Count | None = None
    status: int | None = None
    replica: str | None = None  # NODE/SLOT, where the gateway says
    failure: Failure | None = None
    detail: str = ""
    cut_off: bool = False  # by the end of the run: neither a success nor a failure

    @property
    def succeeded(self) -> bool:
        return self.failure is None and not self.cut_off


@dataclass(frozen=True)
class Measurements:
    requests: tuple[Request, ...]  # in the order in which they were due
    started_at: Seconds  # Unix time
    window_start_seconds: Seconds
    window_end_seconds: Seconds
    interrupted: bool = False
    notes: tuple[str, ...] = ()

    @property
    def window_seconds(self) -> float:
        return self.window_end_seconds - self.window_start_seconds

    @property
    def window(self) -> tuple[float, float]:
        """In Unix time, to set beside telemetry."""
        return self.started_at + self.window_start_seconds, self.started_at + self.window_end_seconds
