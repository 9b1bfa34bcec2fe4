"""The node file: which cards a simulated node has, and what is wrong with them."""

import math
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from qual.documents import parse_yaml
from qual.errors import InputError
from qual.user_files import read_limited
from rackwright.lab.simulator.cards import CardModel, card_models
from rackwright.lab.simulator.layout import MAX_GPUS

MAX_FILE_BYTES = 64 * 1024
DIMM_SOCKETS = 8
MAX_XIDS = 16

Share = Annotated[float, Field(ge=0.01, le=1)]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0, le=1_000_000)]
Xids = Annotated[
    list[Annotated[int, Field(strict=True, ge=1, le=999)]],
    Field(max_length=MAX_XIDS),
    BeforeValidator(lambda codes: [codes] if isinstance(codes, int) else codes),
]
Gbps = Annotated[float, Field(strict=True, ge=0, le=800)]


def _is_numeric(annotation: Any) -> bool:
    is_number = annotation in (int, float) or type(annotation) is int  # the latter within a Literal
    return is_number or any(map(_is_numeric, get_args(annotation)))


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, section: Any) -> Any:
        if not isinstance(section, dict):
            raise ValueError(f"expected a mapping with keys among: {', '.join(cls.model_fields)}")
        for key, value in section.items():
            if key not in cls.model_fields:
                close = get_close_matches(str(key).lower(), cls.model_fields, n=1)
                cure = f"Did you mean {close[0]}? " if close else ""
                raise ValueError(f"unknown key {key!r}. {cure}Keys: {', '.join(cls.model_fields)}")
            if isinstance(value, bool) and _is_numeric(cls.model_fields[key].annotation):
                raise ValueError(f"{key} takes a number, not true or false")
        # A key with nothing after it, as when its lines are commented out.
        return {key: value for key, value in section.items() if value is not None}


class Faults(_Section):
    """What is wrong with one card. The defaults are a healthy one."""

    absent: bool = False
    speed: Share = 1.0
    memory_speed: Annotated[float, Field(ge=0.01, le=4)] = 1.0
    link_width: Literal[1, 2, 4, 8, 16] = 16
    link_generation: Annotated[int, Field(ge=1)] | None = None
    cooling: Share = 1.0
    corrupt: Literal["flip", "nan", "constant"] | None = None
    corrupt_peer: bool = False
    nccl_hangs: bool = False
    stuck_bit: bool = False
    bad_memory_at: Annotated[float, Field(ge=0, lt=1)] | None = None
    aliased_memory: bool = False
    ecc_correctable: Count = 0
    ecc_uncorrectable: Count = 0
    remap: Literal["pending", "failed"] | None = None
    busy_memory: Annotated[float, Field(ge=0, le=1)] = 0.0
    cublas_fails: bool = False
    lost_after_seconds: Seconds | None = None
    hang_after_seconds: Seconds | None = None
    hang_silently: bool = False
    cuda_start_hangs: bool = False
    aer_per_second: Annotated[float, Field(ge=0, le=1000)] = 0.0
    aer_at: Literal["card", "port", "both"] = "both"
    xid: Xids = []
    xid_before: Xids = []
    ignores_limit: bool = False
    limit_has_no_effect: bool = False
    unsupported: list[Literal["power", "energy", "fan", "ecc", "locked_clocks", "reasons"]] = []

    @property
    def works_for_seconds(self) -> float:
        """The load after which the card is lost or hangs."""
        ends = (self.lost_after_seconds, self.hang_after_seconds)
        return min((seconds for seconds in ends if seconds is not None), default=math.inf)

    @model_validator(mode="after")
    def _check_hang(self) -> Self:
        if self.hang_silently and self.hang_after_seconds is None:
            raise ValueError("hang_silently needs hang_after_seconds")
        return self


class SimulatedGpu(_Section):
    model: str
    power_limit_watts: int | None = None
    memory_mib: Annotated[int, Field(ge=64, le=1 << 20)] | None = None
    serial: Count = 0
    faults: Faults = Faults()

    def seed(self, node_seed: str) -> str:
        """What its UUID follows from, with its place."""
        return f"{node_seed}#{self.serial}" if self.serial else node_seed

    @property
    def card(self) -> CardModel:
        return card_models()[self.model]

    @property
    def shipped_limit_watts(self) -> int:
        return self.card.default_limit_watts if self.power_limit_watts is None else self.power_limit_watts

    @field_validator("model")
    @classmethod
    def _check_model(cls, model: str) -> str:
        if model.lower() not in card_models():
            raise ValueError(f"unknown model {model!r}. Models: {', '.join(card_models())}")
        return model.lower()

    @model_validator(mode="after")
    def _check_against_card(self) -> Self:
        card = self.card
        if not card.min_limit_watts <= self.shipped_limit_watts <= card.max_limit_watts:
            raise ValueError(
                f"power_limit_watts is {self.power_limit_watts}, but {self.model} takes "
                f"{card.min_limit_watts} to {card.max_limit_watts}"
            )
        if (self.faults.link_generation or 0) > card.link_generation:
            raise ValueError(f"link_generation of {self.model} is at most {card.link_generation}")
        if (self.faults.ecc_correctable or self.faults.ecc_uncorrectable) and not card.ecc_enabled:
            raise ValueError(f"{self.model} has ECC off, so it counts no errors. Use a model such as h100")
        if self.faults.remap and not card.remaps_rows:
            raise ValueError(f"{self.model} reports no remapped rows. Use a model such as rtx4090")
        return self


class SimulatedHost(_Section):
    """The machine around the cards. The defaults are the reference node."""

    cpu_cores: Annotated[int, Field(ge=1, le=32)] = 32
    dimms: Annotated[int, Field(ge=1, le=DIMM_SOCKETS)] = DIMM_SOCKETS
    dimm_gib: Literal[8, 16, 32, 64, 128, 256] = 64
    network_gbps: tuple[Gbps, Gbps] = (10, 10)
    nvme: bool = True
    nvme_media_errors: Count = 0
    nvme_failing: bool = False
    kernel_log: bool = True
    aer: bool = True


class SimulatedNode(_Section):
    """One node. `gpus` is in PCI bus order, and `cuda_order` lists their numbers as CUDA sees them."""

    name: str | None = None
    profile: str | None = None
    host: SimulatedHost = SimulatedHost()
    cuda_order: list[int] | None = None
    gpus: Annotated[list[SimulatedGpu], Field(min_length=1, max_length=MAX_GPUS)]

    @model_validator(mode="after")
    def _check_cuda_order(self) -> Self:
        if self.cuda_order is not None and sorted(self.cuda_order) != list(range(len(self.gpus))):
            raise ValueError(f"cuda_order must name each GPU from 0 to {len(self.gpus) - 1} once")
        return self


def read_node_file(path: Path) -> SimulatedNode:
    """Read and validate a node file. Raises InputError."""
    cure = "Give a node file: YAML such as `gpus: [{model: rtx4090}]`."
    content = read_limited(path, MAX_FILE_BYTES, if_unreadable=cure, if_larger=cure)
    try:
        return SimulatedNode.model_validate(parse_yaml(content, str(path)))
    except ValidationError as error:
        lines = []
        for problem in error.errors():
            place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
            cause = problem["msg"].removeprefix("Value error, ")
            lines.append(": ".join(filter(None, [str(path), place.lstrip("."), f"{cause}."])))
        raise InputError("\n".join(lines)) from None
