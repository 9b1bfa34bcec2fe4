"""What agent and controller say to each other: the agent sends reports, and the controller orders."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from qual.words import printable
from rackwright.power.watts import MAX_BUDGET_WATTS

MAX_CARDS = 64
MAX_CARD_WATTS = 10_000
MAX_REPORT_BYTES = 128 * 1024
_MAX_TEXT_CHARACTERS = 400


def _tidy(text: str) -> str:
    """A node's words end up in logs and terminals."""
    return printable(text[:_MAX_TEXT_CHARACTERS])


Text = Annotated[str, AfterValidator(_tidy)]
Watts = Annotated[float, Field(ge=0, le=MAX_CARD_WATTS, allow_inf_nan=False)]
Counter = Annotated[int, Field(ge=0, lt=2**63)]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
BudgetWatts = Annotated[float, Field(gt=0, le=MAX_BUDGET_WATTS, allow_inf_nan=False)]
GpuNumber = Annotated[int, Field(ge=0, lt=MAX_CARDS)]
Limits = Annotated[
    tuple[Annotated[int, Field(gt=0, le=MAX_CARD_WATTS)], ...], Field(min_length=1, max_length=MAX_CARDS)
]
# `stopped`: none can start, and no process computes on a card. `unstoppable`: one outlasted the stop.
Workloads = Literal["allowed", "stopping", "stopped", "unstoppable", "shutting_down"]


class Message(BaseModel):
    # Unknown fields are ignored, so that a fleet keeps working while it is half upgraded.
    model_config = ConfigDict(frozen=True, strict=True)


class Emergency(Message):
    budget_watts: BudgetWatts | None  # None: every card goes to its floor
    cause: Literal["operator", "battery"]
    stops_everything: bool = False


class Share(Message):
    """What one node keeps on its disk, and holds to when nobody answers: a limit for each GPU number."""

    format: Literal[1] = 1
    epoch: Counter  # names one life of the controller's register
    version: Counter
    limits_watts: Limits
    clock_ceiling_mhz: Annotated[int, Field(gt=0, le=100_000)] | None = None
    stop: Literal["emergency", "maintenance"] | None = None  # why no workload may run
    disabled_gpus: Annotated[tuple[GpuNumber, ...], Field(max_length=MAX_CARDS)] = ()
    # The agent only stores these two, for a controller that has lost its register.
    emergency: Emergency | None = None
    operator_budget_watts: BudgetWatts | None = None

    @property
    def order(self) -> tuple[int, int]:
        return self.epoch, self.version

    @property
    def enabled_gpus(self) -> list[int]:
        return [number for number in range(len(self.limits_watts)) if number not in self.disabled_gpus]


class Asker(Message):
    """Whom and when a grant answers. An agent takes a new nonce when it starts, or meets a new controller."""

    nonce: Counter
    at_seconds: Seconds  # on the agent's own clock


class Receipt(Message):
    life: Counter  # random, for each start of the controller
    serial: Counter


class Grant(Message):
    """Limits that hold only for a while. One above the share is a lease, and one below it a loan."""

    receipt: Receipt
    nonce: Counter
    share_order: tuple[Counter, Counter]
    limits_watts: Limits | None  # None: end any lease, and leave any loan to run out
    asked_at_seconds: Seconds | None  # a lease runs from here. None: there is no lease
    exercise: tuple[GpuNumber, ...] = ()  # idle cards to put a load on, for `verify-wiring`
    shut_down: bool = False


class CardReport(Message):
    """A card after the agent has set it. None is a reading that could not be had."""

    number: GpuNumber | None  # None for a card that is bound to no number
    bus_id: Text
    name: Text
    limit_watts: Watts | None
    max_watts: Watts | None
    min_watts: Watts | None = None
    draw_watts: Watts | None = None  # at this instant, where the card can tell
    utilization_percent: Annotated[int, Field(ge=0, le=100)] | None = None
    reasons: Counter | None = None  # NVML's mask of why the clocks are held down
    pressing: bool = False  # against its limit, at any time since the last report
    prefilling: bool = False  # a request to its model is waiting for its first token
    share_watts: Watts | None = None  # its share, within the range that the card takes
    granted_watts: Watts | None = None  # the same, after any lease or loan
    ceiling_watts: Watts | None = None  # a lower limit, which a test on the node asks for

    @property
    def obeys(self) -> bool:
        return bool(self.limit_watts and self.granted_watts and self.limit_watts <= self.granted_watts)

    @property
    def lasting_limit_watts(self) -> float | None:
        """Ceilings, leases and loans end, so a card that does as it is told stands for its share."""
        if self.obeys and self.share_watts:
            return self.share_watts
        return self.limit_watts and max(self.limit_watts, self.share_watts or 0)


Holder = Literal["none", "replica", "job", "unknown"]
ReplicaState = Literal["ready", "loading", "draining", "resting", "failed"]


class ReplicaReport(Message):
    slot: GpuNumber
    model: Text
    gpus: Annotated[tuple[GpuNumber, ...], Field(max_length=MAX_CARDS)]
    state: ReplicaState


class Occupancy(Message):
    holders: dict[GpuNumber, Holder]  # of the cards that tell
    replicas: Annotated[tuple[ReplicaReport, ...], Field(max_length=MAX_CARDS)]
    drained: bool


class Report(Message):
    format: Literal[1] = 1
    share: Share | None  # the one on the node's disk
    cards: Annotated[tuple[CardReport, ...], Field(max_length=MAX_CARDS)] | None  # None: no driver
    # Cards that the driver lists, cannot open, and does not say are off the bus. None: not known.
    unanswered: Annotated[int, Field(ge=0, le=MAX_CARDS)] | None = None
    problems: tuple[Text, ...] = Field(default=(), max_length=2 * MAX_CARDS)
    asker: Asker | None = None  # None from a command that ends at once, and so can hold no grant
    receipt: Receipt | None = None  # of the grant that the cards were set to
    workloads: Workloads = "allowed"
    repairs: Counter = 0  # limits that were found changed and put back, since the agent started
    wants_full_power: bool = False  # qualification asks for the profile's limit on every card
    # The numbers rest on the inventory's word for which card is absent, so all hold the lowest share.
    provisional: bool = False
    fatal_event: Text | None = None  # why the node has taken itself out of service
    occupancy: Occupancy | None = None  # None: not known

    @model_validator(mode="after")
    def _numbers_are_distinct_and_in_the_share(self) -> Self:
        numbers = [card.number for card in self.cards or () if card.number is not None]
        count = len(self.share.limits_watts) if self.share else 0
        if len(set(numbers)) < len(numbers) or any(number >= count for number in numbers):
            raise ValueError("the cards' numbers repeat or are not in the share")
        return self

    def card(self, number: int) -> CardReport | None:
        return next((card for card in self.cards or () if card.number == number), None)

    @property
    def enabled_cards(self) -> list[CardReport]:
        disabled = self.share.disabled_gpus if self.share else ()
        return [card for card in self.cards or () if card.number not in disabled]

    @property
    def enabled_cards_answer(self) -> bool:
        """Whether every card that cannot be opened is a disabled one."""
        if not (self.unanswered and self.share):
            return not self.unanswered
        absent = set(range(len(self.share.limits_watts))) - {card.number for card in self.cards or ()}
        return self.unanswered <= len(absent) and absent.issubset(self.share.disabled_gpus)

    @property
    def problem(self) -> str | None:
        return " ".join(self.problems) or None


class Rest(Message):
    """The replicas that are to leave their cards to jobs, and for how long."""

    slots: Annotated[tuple[GpuNumber, ...], Field(max_length=MAX_CARDS)]
    seconds: Seconds


class Order(Message):
    share: Share | None
    grant: Grant | None = None
    note: Text | None = None  # why there is no share
    rest: Rest | None = None  # None: whatever was asked before runs its term


def first_complaint(error: ValidationError) -> str:
    detail = error.errors()[0]
    return _tidy(": ".join(filter(None, [".".join(map(str, detail["loc"])), detail["msg"]])))
