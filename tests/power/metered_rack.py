"""The rack in memory, with a UPS and meters that show what its cables really carry."""

from collections import deque

from rackwright.power.meters.nut import Missing
from rackwright.power.meters.watch import Watch
from tests.power.miswired import wall_watts
from tests.power.rack import Rack

STALE = Missing("its data is stale")


class MeteredRack(Rack):
    def __init__(self, site, lag_seconds=2):
        self.ups_status, self.power_offs = "OL", 0
        self.cables = {}  # (node, supply) to circuit, where the inventory is wrong
        self.foreign_watts = {}  # by circuit, without its parents
        self.shown = {}  # by circuit, in place of the true load
        self._history = deque(maxlen=lag_seconds + 1)
        super().__init__(site)

    def start_controller(self, blank=None):
        super().start_controller(blank)
        self.watch = Watch(self.controller, lambda: None, self._power_off)

    def _power_off(self):
        self.power_offs += 1

    @property
    def controls(self):
        return self.fleet.layout.controls

    @property
    def warnings(self):
        return " ".join(self.watch.status()["warnings"])

    def said(self, kind, words=""):
        return [each.text for each in self.events if each.kind == kind and words in each.text]

    def run(self, seconds=1, only=None):
        for _ in range(seconds):
            super().run(1, only)
            self._answer()
            self.watch.act()

    def _answer(self):
        site = self.fleet.layout.site
        draws_watts = {name: [card.draw_watts for card in node.cards] for name, node in self.nodes.items()}
        loads_watts = wall_watts(site, self.cables, draws_watts)
        for name, circuit in site.circuits.items():
            for upstream in site.path_to_source(name):
                loads_watts[upstream] += self.foreign_watts.get(name, 0) + circuit.other_load_watts
        self._history.append(loads_watts)
        meters = {name: each.meter for name, each in site.circuits.items() if each.meter}
        shown = {
            each.variable: self.shown.get(name, f"{self._history[0][name]:.1f}")
            for name, each in meters.items()
        }
        for meter in meters.values():
            self.watch.readings.take(meter, shown, self.now_seconds)
        for group in site.groups.values():
            if group.ups:
                values = {"ups.status": self.ups_status, "battery.charge": "80"}
                self.watch.readings.take(group.ups, values, self.now_seconds)
