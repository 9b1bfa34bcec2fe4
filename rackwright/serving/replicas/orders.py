"""What a run asks of a node. It travels on standard input and is never stored, since it holds the token."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from qual.errors import InputError
from rackwright.serving.replicas.records import Launch, Phase, Policy, Record
from rackwright.site.model import Node
from rackwright.site.served import Model


class Wanted(Record):
    model: Model = Field(repr=False)
    launch: Launch


class Order(Record):
    phase: Phase
    wanted: tuple[Wanted, ...] | None  # None keeps the replicas that last worked
    policy: Policy
    folder: Path
    hub_endpoint: str
    hub_token: str = Field(default="", repr=False)
    stranded: tuple[str, ...] = ()  # models whose replicas on other nodes cannot be counted on
    may_disturb: bool = False
    check_only: bool = False


def weights_store(folder: Path) -> Path:
    return folder / "weights"


def order_from_settings(
    settings: Mapping[str, Any], node: Node, wanted: tuple[Wanted, ...] | None, *, check_only: bool
) -> Order:
    """`settings` are the role's variables, without `serving_`."""
    if not Path(settings["folder"]).is_absolute():
        raise InputError(f"serving_dir is {settings['folder']!r}. Give a full path, which begins with /.")
    cards = {"gpu_count": node.profile.gpu_count, "disabled_gpus": node.disabled_gpus}
    rest = {"policy": settings["policy"] | cards, "wanted": wanted, "check_only": check_only}
    try:
        return Order.model_validate({**settings, **rest})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"serving_{first['loc'][-1]}: {first['msg']}. Correct it in the inventory."
        ) from None
