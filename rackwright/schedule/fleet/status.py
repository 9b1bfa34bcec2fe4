"""As much of the controller's status as a plan rests on. What an older release leaves out is not known."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from qual.errors import UnavailableError
from rackwright.power.messages import first_complaint


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True)


class CardStatus(_Part):
    number: int | None
    min_watts: float | None = None
    max_watts: float | None = None
    holder: str | None = None
    out_of_hand: bool | None = None


class ReplicaStatus(_Part):
    slot: int
    model: str | None
    gpus: tuple[int, ...]
    state: str


class NodeStatus(_Part):
    group: str | None
    state: str
    detail: str | None
    fatal_event: str | None = None
    online: bool
    maintenance: str | None
    parked: str | None = None
    stop: str | None
    workloads: str | None
    drained: bool | None = None
    cleared: bool
    problem: str | None
    waiting_for: tuple[str, ...]
    provisional_numbers: bool = False
    disabled_gpus: tuple[int, ...] = ()
    reserved_watts: tuple[float, ...]
    gpus: tuple[CardStatus, ...]
    replicas: tuple[ReplicaStatus, ...] | None = None

    def card(self, number: int) -> CardStatus | None:
        return next((each for each in self.gpus if each.number == number), None)


class CircuitStatus(_Part):
    limit_watts: float  # at the breaker: other loads are part of it
    other_load_watts: float
    tightened_watts: float


class GroupStatus(_Part):
    mode: Literal["observe", "static", "dynamic"]
    limit_watts: float | None  # at this hour, less the reserve
    budget_source: str | None
    emergency: Mapping[str, Any] | None


class Status(_Part):
    nodes: dict[str, NodeStatus]
    circuits: dict[str, CircuitStatus]
    groups: dict[str, GroupStatus]


def parse_status(answer: Mapping[str, Any]) -> Status:
    try:
        return Status.model_validate(answer)
    except ValidationError as error:
        raise UnavailableError(
            f"The controller's status cannot be read ({first_complaint(error)}). "
            "Run site.yml, which brings the controller to this release."
        ) from None
