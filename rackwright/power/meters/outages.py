"""Carries out what each group's UPS calls for: the emergency, the shutdown, and the return to work."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from qual.errors import RackwrightError
from rackwright.power.controller import commands
from rackwright.power.controller.controller import Controller
from rackwright.power.controller.events import Event
from rackwright.power.controller.shedding import floors_watts
from rackwright.power.messages import Emergency
from rackwright.power.meters.nut import Missing
from rackwright.power.meters.readings import CHARGE, NOT_ASKED, RUNTIME, STATUS, Readings
from rackwright.power.meters.ups import UpsState, at_least, follow, remarks
from rackwright.power.timing import FRESH_SECONDS
from rackwright.site.devices import Ups
from rackwright.words import listing

_SOURCE_TEXTS = {
    "battery": "is on battery",
    "low_battery": "is low on battery, silent on battery, or forced to shut down",
}


@dataclass
class _Group:
    ups: Ups
    state: UpsState = field(default_factory=UpsState)
    shutdown_since_seconds: float | None = None
    # An operator's emergency as it was, and as the outage made it. Not stored: a restart keeps the stricter.
    overlaid: tuple[Emergency, Emergency] | None = None
    would: str | None = None  # in mode observe, the last that was recorded
    status: dict[str, Any] = field(default_factory=dict)


class Outages:
    def __init__(
        self, controller: Controller, readings: Readings, power_off_host: Callable[[], None]
    ) -> None:
        self.warnings: dict[str, str] = {}
        self._controller, self._readings, self._power_off_host = controller, readings, power_off_host
        self._groups: dict[str, _Group] = {}
        self._host_is_going_down = False

    def status(self) -> dict[str, dict[str, Any]]:
        return {name: each.status for name, each in self._groups.items()}

    def take_emergencies_as_given(self) -> None:
        """An operator has spoken, and may have meant the stricter one: no earlier one is to return."""
        for group in self._groups.values():
            group.overlaid = None

    def act(self, now_seconds: float) -> None:
        layout, self.warnings = self._controller.fleet.layout, {}
        self._groups = {
            name: known if (known := self._groups.get(name)) and str(known.ups) == str(ups) else _Group(ups)
            for name, each in layout.site.groups.items()
            if (ups := each.ups)
        }
        for name, group in self._groups.items():
            settings = layout.site.groups[name]
            group.ups = settings.ups or group.ups
            self._read(name, group, now_seconds)
            if settings.mode == "observe":
                self._say_what_it_would_do(name, group, now_seconds)
                continue
            try:
                self._set_emergency(name, group, now_seconds)
            except RackwrightError as error:  # a full disk must not keep anything from shutting down
                self.warnings[f"{name} unstored"] = f"{name}: its emergency could not be changed. {error}"
            if group.state.source != "low_battery":
                group.shutdown_since_seconds = None
            elif group.shutdown_since_seconds is None:
                group.shutdown_since_seconds = now_seconds
                self._controller.record(Event("policy", f"The nodes of {name} shut down."))
        self._shut_down(now_seconds)
        self._warn_of_emergencies_that_stay(now_seconds)

    def _read(self, name: str, group: _Group, now_seconds: float) -> None:
        status = self._readings.text(group.ups, STATUS, now_seconds)
        state = group.state = follow(
            group.state, status if isinstance(status, str) else None, group.ups, now_seconds
        )
        unread = status.problem if isinstance(status, Missing) else f"its status is {status[:40]!a}"
        problems = remarks(state) if state.is_fresh else [unread]
        place = f"The UPS of {name} ({group.ups})"
        if state.source in _SOURCE_TEXTS:
            self.warnings[f"{name} {state.source}"] = f"{place} {_SOURCE_TEXTS[state.source]}."
        if status is not NOT_ASKED:
            self.warnings |= {f"{name} {problem}": f"{place}: {problem}." for problem in problems}
        charge, runtime = (self._readings.number(group.ups, each, now_seconds) for each in (CHARGE, RUNTIME))
        group.status = {
            "state": state.source if state.is_fresh or state.source == "low_battery" else "unknown",
            "charge_percent": None if isinstance(charge, Missing) else charge,
            "runtime_seconds": None if isinstance(runtime, Missing) else runtime,
            "problem": "; ".join(problems) or None,
        }

    def _set_emergency(self, name: str, group: _Group, now_seconds: float) -> None:
        layout = self._controller.fleet.layout
        settings, source = layout.site.groups[name], group.state.source
        held = wanted = layout.controls.emergencies.get(name)
        overlaid = group.overlaid if group.overlaid and group.overlaid[1] == held else None
        if source in ("battery", "low_battery"):
            needed = Emergency(
                budget_watts=settings.emergency_budget_watts,
                cause="battery",
                stops_everything=source == "low_battery",
            )
            least_watts = floors_watts(layout.whole_site, name)
            wanted = at_least(held, needed, settings.plus_reserve_watts(least_watts))
            if held and held.cause == "operator":
                overlaid = overlaid[0] if overlaid else held, wanted
        elif held and group.state.mains_is_stable(group.ups, now_seconds):
            wanted = overlaid[0] if overlaid else held if held.cause == "operator" else None
            overlaid = None
        if wanted != held:
            commands.set_emergency(self._controller, name, wanted)
        group.overlaid = overlaid

    def _say_what_it_would_do(self, name: str, group: _Group, now_seconds: float) -> None:
        group.shutdown_since_seconds, would = None, group.would
        if group.state.source == "low_battery":
            would = "stop all work and shut its nodes down"
        elif group.state.source == "battery":
            would = "enter an emergency, since its UPS is on battery"
        elif would and group.state.mains_is_stable(group.ups, now_seconds):
            would = "leave its emergency, since mains is stable"
        if would != group.would:
            group.would = would
            self._controller.record(Event("would", f"{name} would {would}."))

    def _shut_down(self, now_seconds: float) -> None:
        controller, layout = self._controller, self._controller.fleet.layout
        nodes: set[str] = set()
        takes_the_host = waits = False
        for name, group in self._groups.items():
            if group.shutdown_since_seconds is None:
                continue
            own = {node for node, each in layout.whole_site.nodes.items() if each.group == name}
            own.discard(layout.site.control or "")
            nodes |= own
            takes_the_host |= group.ups.powers_controller
            waited_seconds = now_seconds - group.shutdown_since_seconds
            waits |= waited_seconds < group.ups.shutdown_seconds and bool(self._still_up(own, waited_seconds))
        controller.shutting_down = frozenset(nodes)
        if not takes_the_host:
            self._host_is_going_down = False
        elif not waits and not self._host_is_going_down:
            self._power_off(self._still_up(nodes, FRESH_SECONDS))

    def _still_up(self, names: set[str], waited_seconds: float) -> list[str]:
        """Just after the controller's start every node looks silent, so silence counts only after a while."""
        return sorted(
            name
            for name in names
            if (
                report.workloads != "shutting_down"
                if (report := self._controller.fresh_report(name))
                else waited_seconds < FRESH_SECONDS
            )
        )

    def _power_off(self, still_up: list[str]) -> None:
        try:
            self._power_off_host()
        except (OSError, RackwrightError) as error:
            self.warnings["host"] = f"The control host could not be shut down ({error}). Do it by hand."
            return
        self._host_is_going_down = True
        late = f" Still running: {listing(still_up)}." if still_up else ""
        self._controller.record(Event("policy", f"The control host shuts down.{late}"))

    def _warn_of_emergencies_that_stay(self, now_seconds: float) -> None:
        layout = self._controller.fleet.layout
        for name, emergency in layout.controls.emergencies.items():
            group = self._groups.get(name)
            if emergency.cause == "battery" and (group is None or layout.site.groups[name].mode == "observe"):
                cause = "the controller no longer acts on its UPS"
            elif emergency.stops_everything and group and group.state.mains_is_stable(group.ups, now_seconds):
                cause = "it was an operator's before the outage"
            else:
                continue
            self.warnings[f"{name} stays"] = (
                f"{name} stays in its emergency, since {cause}. "
                f"End it with `rackwright power emergency leave {name}`."
            )
