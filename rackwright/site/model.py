"""A site: its circuits, power groups and nodes."""

import math
from datetime import datetime, time
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from qual.profile import NodeProfile, Number, Settings, WholeNumber
from rackwright.site import wall
from rackwright.site.devices import Meter, Ups
from rackwright.site.schedule import Schedule
from rackwright.site.served import Model, Replica, replicas_of

MAX_NODES = 10_000
MAX_CIRCUITS = 10_000
NODE_NAME_PATTERN = r"[A-Za-z0-9_][A-Za-z0-9_.:-]{0,252}"
# 60 W for an RTX 4090 and 80 W for an H100, which is more than either draws with no process on it.
_IDLE_SHARE_OF_FLOOR = 0.4


def _printable(name: str) -> str:
    if not name.isprintable():
        raise ValueError("the name holds a control character. Remove it.")
    return name


Name = Annotated[str, Field(min_length=1, max_length=253), AfterValidator(_printable)]


class Circuit(Settings):
    parent: Name | None = None
    watts: Number | None = Field(default=None, gt=0)
    volts: Number | None = Field(default=None, gt=0)
    amps: Number | None = Field(default=None, gt=0)
    derate: Number = Field(default=0.8, gt=0, le=1)
    other_load_watts: Number = Field(default=0, ge=0)
    meter: Meter | None = None

    @model_validator(mode="after")
    def _has_one_rating(self) -> Self:
        if self.watts and (self.volts or self.amps):
            raise ValueError("it is rated twice. Give either `watts`, or `volts` and `amps`.")
        if not self.watts and not (self.volts and self.amps):
            raise ValueError("it has no rating. Give either `watts`, or `volts` and `amps`.")
        return self

    @property
    def rated_watts(self) -> float:
        return self.watts or (self.volts or 0) * (self.amps or 0)

    @property
    def derated_watts(self) -> float:
        """What it may carry, other loads included."""
        return self.rated_watts * self.derate

    @property
    def limit_watts(self) -> float:
        return self.derated_watts - self.other_load_watts


class Group(Settings):
    budget_watts: Number | None = Field(default=None, gt=0)
    reserve_percent: Number = Field(default=0, ge=0, lt=100)
    mode: Literal["observe", "static", "dynamic"] = "dynamic"
    schedule: Schedule | None = None  # other budgets, for some hours of the day
    emergency_budget_watts: Number | None = Field(default=None, gt=0)
    restart_stagger_seconds: Number = Field(default=15, ge=0, le=3600)
    ups: Ups | None = None

    @model_validator(mode="after")
    def _schedule_has_a_budget_to_return_to(self) -> Self:
        if self.schedule and self.budget_watts is None:
            raise ValueError("it has a schedule but no budget_watts. Add one, for the hours in no period.")
        return self

    @property
    def limit_watts(self) -> float | None:
        """The lowest of the day. Safe shares rest on it, so they hold at any hour with no controller."""
        if self.budget_watts is None:
            return None
        lowest_watts = self.schedule.lowest_watts(self.budget_watts) if self.schedule else self.budget_watts
        return self.less_reserve_watts(lowest_watts)

    def limit_watts_at(self, moment: datetime | time) -> float | None:
        if self.budget_watts is None or self.schedule is None:
            return self.limit_watts
        return self.less_reserve_watts(self.schedule.watts_at(moment, self.budget_watts))

    def less_reserve_watts(self, budget_watts: float) -> float:
        return wall.less_reserve_watts(budget_watts, self.reserve_percent)

    def plus_reserve_watts(self, limit_watts: float) -> float:
        return wall.plus_reserve_watts(limit_watts, self.reserve_percent)


class Node(Settings):
    profile_name: Name
    profile: NodeProfile
    feeds: dict[Name, Name] = Field(default={})  # supply to circuit
    group: Name | None = None
    priority: WholeNumber | None = None
    budget_watts: Number | None = Field(default=None, gt=0)  # at the wall
    idle_watts: WholeNumber | None = Field(default=None, gt=0)  # of one card that runs nothing
    clock_ceiling_mhz: WholeNumber | None = Field(default=None, gt=0, le=100_000)
    teams: tuple[tuple[WholeNumber, ...], ...] = ()  # GPU numbers that serve one tensor-parallel model
    disabled_gpus: tuple[WholeNumber, ...] = ()  # dead cards that await their replacement
    # Never stored or sent to the controller: it needs only the teams, and `environment` may hold secrets.
    models: dict[str, Model] = Field(default={}, exclude=True, repr=False)

    @property
    def replicas(self) -> list[Replica]:
        return replicas_of(self.models, self.profile.gpu_count, self.disabled_gpus)

    @property
    def card_idle_watts(self) -> int:
        floor_watts = self.profile.power_floor_watts
        return min(self.idle_watts or math.ceil(floor_watts * _IDLE_SHARE_OF_FLOOR), floor_watts)


class Site(Settings):
    """Each part is valid by itself; `problems.find_problems` checks that they agree."""

    format: Literal[1] = 1
    control: str | None = None
    circuits: dict[Name, Circuit] = Field(default={}, max_length=MAX_CIRCUITS)
    groups: dict[Name, Group] = Field(default={})
    nodes: dict[str, Node] = Field(default={}, max_length=MAX_NODES)
    # Those whose lines are still in the inventory, in the order of their names.
    retired: tuple[str, ...] = Field(default=(), max_length=MAX_NODES)

    @model_serializer(mode="wrap")
    def _without_empty_retired(self, dump: SerializerFunctionWrapHandler) -> Any:
        """So that an earlier release can still read the register of a site that has retired no node."""
        return {key: value for key, value in dump(self).items() if key != "retired" or value}

    def path_to_source(self, circuit: str | None) -> list[str]:
        """The circuit and its ancestors, nearest first. It stops at an unknown name or a cycle."""
        path: dict[str, None] = {}
        while circuit is not None and circuit in self.circuits and circuit not in path:
            path[circuit] = None
            circuit = self.circuits[circuit].parent
        return list(path)
