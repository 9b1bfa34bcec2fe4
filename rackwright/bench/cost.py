"""What a million tokens cost, at prices that the user states. No I/O."""

from pydantic import BaseModel, ConfigDict, Field

from rackwright.bench.energy import TokenRates

_SECONDS_PER_HOUR = 3600


class Prices(BaseModel):
    """In any one currency. The two add up, so a rent that includes the electricity is given alone."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    per_kwh: float | None = Field(default=None, ge=0)
    per_gpu_hour: float | None = Field(default=None, ge=0)
    gpus: int | None = Field(
        default=None, ge=1, le=10**6
    )  # that are paid for. None: those that serve the model


class PerMillion(BaseModel):
    """Each charges the whole cost to its kind of token, so they do not add up. None: there were no such."""

    output: float | None
    input: float | None
    total: float | None


class Cost(BaseModel):
    gpus: int | None
    electricity_per_hour: float | None
    gpus_per_hour: float | None
    per_hour: float | None  # None where a price was stated for something that was not measured
    per_million_tokens: PerMillion | None
    notes: list[str]


def cost_of(prices: Prices, rates: TokenRates, watts: float | None, serving_gpus: int | None) -> Cost | None:
    if prices.per_kwh is None and prices.per_gpu_hour is None:
        return None
    gpus, electricity, rent, notes = prices.gpus or serving_gpus or None, None, None, []
    if prices.per_kwh is not None:
        if watts is None:
            notes.append("The cost is unknown, since electricity has a price and power was not measured.")
        else:
            electricity = prices.per_kwh * watts / 1000
    if prices.per_gpu_hour is not None:
        if gpus is None:
            notes.append("The cost is unknown, since GPUs have a price and no count. Give --paid-gpus.")
        else:
            rent = prices.per_gpu_hour * gpus
    per_hour = None if notes else (electricity or 0) + (rent or 0)
    return Cost(
        gpus=gpus,
        electricity_per_hour=electricity,
        gpus_per_hour=rent,
        per_hour=per_hour,
        per_million_tokens=None if per_hour is None else _per_million(per_hour, rates),
        notes=notes,
    )


def _per_million(per_hour: float, rates: TokenRates) -> PerMillion:
    def at(tokens_per_second: float) -> float | None:
        return per_hour * 1e6 / (tokens_per_second * _SECONDS_PER_HOUR) if tokens_per_second else None

    return PerMillion(output=at(rates.output), input=at(rates.input), total=at(rates.input + rates.output))
