"""Each card's work against its limit, from a qualification report."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from qual.errors import InputError
from qual.measurements import SweepPoint
from rackwright.power.allocation.plan import Curve
from rackwright.power.messages import MAX_CARD_WATTS, first_complaint

_MAX_POINTS = 64
_MAX_RATE = 1e9


class _Card(BaseModel):
    sweep: list[SweepPoint] = []


class _Cards(BaseModel):
    gpus: list[_Card] = []


class _Sweeps(BaseModel):
    """As much of a report as the curves need."""

    measurements: _Cards = _Cards()


def curves_of(report_json: Mapping[str, Any]) -> tuple[Curve, ...]:
    """By GPU number. A card with under two usable points has an empty one."""
    try:
        cards = _Sweeps.model_validate(report_json).measurements.gpus
    except ValidationError as error:
        raise InputError(
            f"the report's power sweep cannot be read ({first_complaint(error)}). Qualify the node again."
        ) from None
    return tuple(_curve(card.sweep) for card in cards)


def _curve(sweep: list[SweepPoint]) -> Curve:
    """Of the GEMM alone: spare watts go only to cards that press against their limit, as it does."""
    rates = {}
    for point in sweep:
        watts = point.limit_watts or 0
        if point.load == "compute" and 0 < (point.rate or 0) <= _MAX_RATE and 0 < watts <= MAX_CARD_WATTS:
            rates[watts] = point.rate or 0
    return tuple(sorted(rates.items())[:_MAX_POINTS]) if len(rates) > 1 else ()
