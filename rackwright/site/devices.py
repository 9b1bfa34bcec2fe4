"""Meters and UPSes, which the controller reads through NUT."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from qual.profile import Number, Settings, WholeNumber

# NUT's names end in the quantity, as in input.L1.current.
_UNITS = {"realpower": "W", "power": "VA", "current": "A"}
MAX_LAG_SECONDS = 60


def _matching(pattern: str, cure: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text[:60]!r} will not do. {cure}")
        return text

    return AfterValidator(check)


# These go into NUT's protocol as they are, so none may hold a space, a quote or a line break.
_WORD = r"[A-Za-z0-9_.-]{1,100}"
DeviceName = Annotated[
    str, _matching(_WORD, "Give the device's section in ups.conf, as `upsc -l` lists it, without @host.")
]
Host = Annotated[
    str,
    _matching(
        r"([A-Za-z0-9_-]{1,63}\.){0,10}[A-Za-z0-9_-]{1,63}\.?|[0-9A-Fa-f]{0,4}(:[0-9A-Fa-f.]{0,15}){2,7}",
        "Give the name or address of the machine that runs upsd. A port goes in `port`.",
    ),
]
LoadVariable = Annotated[
    str,
    _matching(
        rf"{_WORD}\.({'|'.join(_UNITS)})",
        "Name one that `upsc` lists and that ends in .realpower (W), .power (VA) or .current (A).",
    ),
]
VoltageVariable = Annotated[
    str, _matching(rf"{_WORD}\.voltage", "Name one that ends in .voltage, such as input.L1-N.voltage.")
]


class NutDevice(Settings):
    name: DeviceName
    host: Host
    port: WholeNumber = Field(default=3493, gt=0, lt=2**16)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.name}@{host}:{self.port}"


class Meter(NutDevice):
    variable: LoadVariable
    voltage_variable: VoltageVariable | None = None  # for amps, in place of the circuit's `volts`
    # At 1, volt-amps count as watts. They do in a circuit's rating too, since a breaker trips on current.
    power_factor: Number = Field(default=1, ge=0.5, le=1)
    lag_seconds: Number = Field(default=5, ge=0, le=MAX_LAG_SECONDS)  # how old a fresh value can be
    tolerance_percent: Number = Field(default=5, ge=1, le=50)  # of the circuit's limit
    persist_seconds: Number = Field(default=60, ge=3, le=600)
    calm_seconds: Number = Field(default=300, ge=3, le=86_400)

    @model_validator(mode="after")
    def _settings_suit_the_unit(self) -> Self:
        if self.voltage_variable and self.unit != "A":
            raise ValueError(f"{self.variable} is not in amps, so voltage_variable has no effect. Remove it.")
        if self.power_factor != 1 and self.unit == "W":
            raise ValueError(
                f"{self.variable} is in watts already, so power_factor has no effect. Remove it."
            )
        return self

    @property
    def unit(self) -> str:
        return _UNITS[self.variable.rpartition(".")[2]]

    @property
    def needs_circuit_volts(self) -> bool:
        return self.unit == "A" and self.voltage_variable is None


class Ups(NutDevice):
    stable_seconds: Number = Field(default=60, ge=0, le=86_400)  # of mains, before the emergency ends
    shutdown_seconds: Number = Field(default=60, ge=5, le=3600)  # the longest that the control host waits
    powers_controller: bool = True
