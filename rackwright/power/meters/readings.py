"""The latest answer of each device, and what it means for a circuit. No I/O and no clock."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from rackwright.power.meters.nut import Missing
from rackwright.site.devices import Meter, NutDevice
from rackwright.site.model import Circuit, Site

STATUS, CHARGE, RUNTIME = "ups.status", "battery.charge", "battery.runtime"
# Devices are asked each second. An answer this old means that the asking itself is stuck.
_FRESH_SECONDS = 5
# No breaker holds this many times its rating: the device has the scale wrong, or sends a code for "unknown".
_MOST_RATINGS = 10
_MAINS_VOLTS = (50, 1000)
NOT_ASKED = Missing("it has not answered yet")


@dataclass(frozen=True)
class Metered:
    watts: float
    resolution_watts: float  # the coarsest that this one value allows


class Readings:
    def __init__(self) -> None:
        self._answers: dict[str, tuple[Mapping[str, str | Missing], float]] = {}

    def take(self, device: NutDevice, values: Mapping[str, str | Missing], now_seconds: float) -> None:
        self._answers[str(device)] = values, now_seconds

    def forget(self, device: NutDevice) -> None:
        self._answers.pop(str(device), None)

    def text(self, device: NutDevice, variable: str, now_seconds: float) -> str | Missing:
        values, at_seconds = self._answers.get(str(device), ({}, now_seconds))
        if now_seconds - at_seconds > _FRESH_SECONDS:
            return Missing("its last answer is too old")
        return values.get(variable, NOT_ASKED)

    def number(self, device: NutDevice, variable: str, now_seconds: float) -> float | Missing:
        text = self.text(device, variable, now_seconds)
        if isinstance(text, Missing):
            return text
        # NUT allows plain decimals only. Drivers give a negative one for what they cannot read.
        if not re.fullmatch(r"\+?[0-9]{1,12}(\.[0-9]*)?", text.strip()):
            return Missing(f"{variable} is {text[:20]!a}, which is no reading. Check it with `upsc`")
        return float(text)

    def metered(self, circuit: Circuit, meter: Meter, now_seconds: float) -> Metered | Missing:
        value = self.number(meter, meter.variable, now_seconds)
        volts = self._volts(circuit, meter, now_seconds) if meter.unit == "A" else 1
        if isinstance(value, Missing):
            return value
        if isinstance(volts, Missing):
            return volts
        watts_each = volts * meter.power_factor
        if value * watts_each > _MOST_RATINGS * circuit.rated_watts:
            return Missing(f"{meter.variable} is {value:g} {meter.unit}, far more than the circuit can carry")
        units = (1, 0.1) if meter.unit == "A" else (100, 10, 1)
        resolution = next((unit for unit in units if round(value / unit, 6).is_integer()), 0)
        return Metered(value * watts_each, resolution * watts_each)

    def _volts(self, circuit: Circuit, meter: Meter, now_seconds: float) -> float | Missing:
        if meter.voltage_variable is None:
            return circuit.volts or Missing("it gives amps, and the circuit no volts. Set voltage_variable")
        volts = self.number(meter, meter.voltage_variable, now_seconds)
        if isinstance(volts, Missing) or _MAINS_VOLTS[0] <= volts <= _MAINS_VOLTS[1]:
            return volts
        return Missing(f"{meter.voltage_variable} is {volts:g} V, which is no mains voltage")

    def of_circuits(self, site: Site, now_seconds: float) -> dict[str, Metered | Missing]:
        return {
            name: self.metered(each, each.meter, now_seconds)
            for name, each in site.circuits.items()
            if each.meter
        }


def questions(site: Site) -> dict[NutDevice, frozenset[str]]:
    """The variables to ask each device for. Circuits and groups that share a device share its answers."""
    meters = [each.meter for each in site.circuits.values() if each.meter]
    wanted: list[tuple[NutDevice, list[str | None]]] = []
    wanted += [(each, [each.variable, each.voltage_variable]) for each in meters]
    wanted += [(each.ups, [STATUS, CHARGE, RUNTIME]) for each in site.groups.values() if each.ups]
    found: dict[NutDevice, frozenset[str]] = {}
    for device, variables in wanted:
        key = NutDevice(name=device.name, host=device.host, port=device.port)
        found[key] = found.get(key, frozenset()).union(filter(None, variables))
    return found
