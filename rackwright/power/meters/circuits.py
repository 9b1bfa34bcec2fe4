"""Tightens the circuits whose meters show more than the model explains, and loosens them again."""

from collections.abc import Mapping
from typing import Any

from qual.errors import RackwrightError
from rackwright.power.controller import commands
from rackwright.power.controller.controller import Controller
from rackwright.power.controller.events import Event
from rackwright.power.meters.excess import Excess
from rackwright.power.meters.model import Draw, floors_draw
from rackwright.power.meters.nut import Missing
from rackwright.power.meters.readings import NOT_ASKED, Metered
from rackwright.site.model import Circuit

_FIND_IT = "run `rackwright power verify-wiring`"


class Circuits:
    def __init__(self, controller: Controller) -> None:
        self.warnings: dict[str, str] = {}
        self.status: dict[str, dict[str, Any]] = {}
        self._controller = controller
        self._circuits: Mapping[str, Circuit] = {}  # as last seen
        self._excesses: dict[str, Excess] = {}
        self._would_watts: dict[str, float] = {}  # for circuits that feed a group in mode observe

    def act(self, measured: Mapping[str, Metered | Missing], draw: Draw, now_seconds: float) -> None:
        """Once a second, with an entry in `measured` for every circuit that has a meter."""
        self.warnings, self.status = {}, {}
        self._follow_site()
        site, observed = self._controller.fleet.layout.site, self._observed()
        self._would_watts = {name: each for name, each in self._would_watts.items() if name in observed}
        # Children first: what they are tightened by counts on their parents too.
        for name in sorted(self._excesses, key=lambda name: -len(site.path_to_source(name))):
            excess, reading, load = self._excesses[name], measured[name], draw.circuits[name]
            measured_watts = reading.watts if isinstance(reading, Metered) else None
            excess.take(measured_watts, load, now_seconds)
            self._decide(name, excess, name in observed)
            self.status[name] = {
                "measured_watts": None if measured_watts is None else round(measured_watts, 1),
                "model_watts": round(load.model_watts, 1),
                "problem": self._warn_of_meter(name, excess, reading),
            }
        self._warn_of_tightening()

    def _follow_site(self) -> None:
        layout, before = self._controller.fleet.layout, self._circuits
        self._circuits = layout.site.circuits
        self._excesses = {
            name: self._excesses[name] if each == before.get(name) else Excess(each.meter, each.derated_watts)
            for name, each in self._circuits.items()
            if each.meter
        }
        for name, watts in layout.controls.tightened_watts.items():
            if name not in self._excesses:
                self._tighten(name, 0)
                continue
            # Load that the inventory now declares must not count twice.
            circuit = self._circuits[name]
            declared_watts = circuit.other_load_watts - before.get(name, circuit).other_load_watts
            if declared_watts > 0:
                left_watts = watts - declared_watts
                self._tighten(name, left_watts if left_watts > self._excesses[name].tolerance_watts else 0)

    def _observed(self) -> set[str]:
        layout = self._controller.fleet.layout
        feeds = {
            circuit
            for name, node in layout.whole_site.nodes.items()
            if layout.mode_of(name) == "observe"
            for circuit in node.feeds.values()
        }
        return {name for feed in feeds for name in layout.site.path_to_source(feed)} & self._excesses.keys()

    def _held_watts(self) -> dict[str, float]:
        return {**self._controller.fleet.layout.controls.tightened_watts, **self._would_watts}

    def _decide(self, name: str, excess: Excess, is_observed: bool) -> None:
        layout, held = self._controller.fleet.layout, self._held_watts()
        below_watts = sum(
            watts for each, watts in held.items() if name in layout.site.path_to_source(each)[1:]
        )
        wanted_watts = excess.wanted_watts(held.get(name, 0), below_watts)
        if wanted_watts == held.get(name, 0):
            return
        if is_observed:
            self._would_watts[name] = wanted_watts
            would = f"be tightened by {wanted_watts:g} W" if wanted_watts else "no longer be tightened"
            self._controller.record(Event("would", f"Circuit {name} would {would}."))
        # A tightening from before the group was observed may still end.
        if not is_observed or wanted_watts < layout.controls.tightened_watts.get(name, 0):
            self._tighten(name, wanted_watts)

    def _tighten(self, name: str, watts: float) -> None:
        try:
            commands.tighten(self._controller, name, watts)
        except RackwrightError as error:
            self.warnings[f"circuit {name} unstored"] = f"Circuit {name}: its limit did not change. {error}"

    def _warn_of_meter(self, name: str, excess: Excess, reading: Metered | Missing) -> str | None:
        if isinstance(reading, Missing):
            problem = reading.problem
        elif excess.reads_too_little:
            problem = f"it shows less than the circuit's cards alone draw. Check `variable`, or {_FIND_IT}"
        else:
            return None
        if reading is not NOT_ASKED:
            stays = " The circuit stays tightened." if self._held_watts().get(name) else ""
            key = f"circuit {name} {'unread' if isinstance(reading, Missing) else 'too little'}"
            self.warnings[key] = f"The meter of circuit {name} ({excess.meter}): {problem}.{stays}"
        return problem

    def _warn_of_tightening(self) -> None:
        layout = self._controller.fleet.layout
        held = {name: watts for name, watts in self._held_watts().items() if watts}
        floors = floors_draw(layout).circuits if held else {}
        for name, watts in held.items():
            text = f"Circuit {name} has drawn about {watts:g} W more than the inventory explains"
            if name in self._would_watts:
                text += ". It feeds a group in mode observe, so it is not tightened."
            elif floors[name].model_watts + watts > layout.site.circuits[name].derated_watts:
                text += ", and is overloaded even with every card at its floor. Take load off it."
            else:
                text += ", and is tightened by that."
            self.warnings[f"circuit {name} {watts}"] = f"{text} Correct its other_load_watts, or {_FIND_IT}."
