"""`verify-wiring` in the controller: which supplies can be stepped, and the probe of the one that is."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from qual.errors import InputError, UnavailableError
from rackwright.power.controller.controller import Controller
from rackwright.power.controller.events import Event, Kind
from rackwright.power.meters.model import Draw, SupplyId
from rackwright.power.meters.nut import Missing
from rackwright.power.meters.readings import Metered
from rackwright.power.meters.trial import Finding, Trial, duration_seconds
from rackwright.words import listing


def plan(controller: Controller, names: Sequence[str]) -> dict[str, Any]:
    """The supplies of these nodes, or of all. It changes nothing."""
    site = controller.fleet.layout.site
    for name in names:
        _require_in_inventory(controller, name)
    if refusal := _refusal(controller):
        raise UnavailableError(refusal)
    usual_seconds, longest_seconds = duration_seconds(site)
    return {
        "supplies": [
            {"node": name, "supply": label, "circuit": site.nodes[name].feeds.get(label)}
            for name in dict.fromkeys(names or site.nodes)
            for label in site.nodes[name].profile.supplies
        ],
        "usual_seconds": usual_seconds,
        "longest_seconds": longest_seconds,
    }


class WiringCheck:
    """Of one supply. `act` once a second until there is a `finding`, and `close` whatever happens."""

    def __init__(self, controller: Controller, supply: SupplyId) -> None:
        name, label = supply
        _require_in_inventory(controller, name)
        site = controller.fleet.layout.site
        if label not in (labels := site.nodes[name].profile.supplies):
            raise InputError(f"{name}: it has no supply {label[:60]!r}. Supplies: {listing(labels)}.")
        if refusal := _refusal(controller):
            raise UnavailableError(refusal)
        self.finding: Finding | None = None
        self._controller, self._supply = controller, supply
        self._circuit = site.nodes[name].feeds.get(label)
        self._departed = controller.fleet.layout.departed
        self._trial = Trial(site, supply, controller.clocks.seconds())

    def act(self, measured: Mapping[str, Metered | Missing], draw: Draw, now_seconds: float) -> None:
        if self.finding:
            return
        controller, (name, label) = self._controller, self._supply
        fresh = {circuit: each for circuit, each in measured.items() if isinstance(each, Metered)}
        if obstacle := self._obstacle(measured, draw):
            self.finding = Finding("undecided", obstacle)
        else:
            self.finding = self._trial.take(fresh, draw, now_seconds)
        if self.finding is None:
            controller.probes[name] = self._trial.probe
            return
        self.close()
        kind: Kind = "alert" if self.finding.verdict == "miswired" else "policy"
        controller.record(Event(kind, f"verify-wiring, supply {label}: {self.finding.message}", name))

    def close(self) -> None:
        self._controller.probes.pop(self._supply[0], None)

    def result(self) -> dict[str, Any]:
        name, label = self._supply
        assert self.finding, "it has not ended"
        return {"node": name, "supply": label, "circuit": self._circuit, **asdict(self.finding)}

    def _obstacle(self, measured: Mapping[str, Metered | Missing], draw: Draw) -> str | None:
        controller, name = self._controller, self._supply[0]
        layout, report = controller.fleet.layout, controller.fresh_report(name)
        if layout.site != self._trial.site or layout.departed != self._departed:
            return "the inventory changed meanwhile. Run it again."
        if refusal := _refusal(controller):
            return refusal
        own = measured.get(self._circuit or "")
        # Once it is under way, a reading may be missed now and then.
        if isinstance(own, Missing) and name not in controller.probes:
            return f"the meter of {self._circuit}: {own.problem}."
        if not self._trial.probe.gpus:
            return "it feeds no GPU, so there is nothing to step. Trace the cable."
        if layout.mode_of(name) == "observe":
            return "its group is in mode observe, in which no limit changes. Set `mode: static` for this."
        if report is None or report.asker is None:
            return "the node's agent is silent."
        if stop := layout.terms[name]["stop"] or (report.share and report.share.stop):
            return f"no work may run on the node ({stop})."
        if report.wants_full_power:
            return "the node is being qualified. Try again after that."
        if name not in controller.probes and not controller.clearance(name).cleared:
            return "the node is not cleared to take a load. See `rackwright status`."
        return None if draw.supplies[self._supply].is_complete else "a card on it does not report its draw."


def _require_in_inventory(controller: Controller, name: str) -> None:
    controller.require_known(name)
    if name not in controller.fleet.layout.site.nodes:
        raise InputError(f"{name}: it has left the inventory, so there is no wiring to compare with.")


def _refusal(controller: Controller) -> str | None:
    layout = controller.fleet.layout
    if emergencies := layout.controls.emergencies:
        return f"{listing(emergencies)}: in an emergency, no GPU is stepped. Try again after it."
    if not any(each.meter for each in layout.site.circuits.values()):
        return "no circuit has a meter to watch. Add `meter` to power_circuits, and run site.yml."
    return None
