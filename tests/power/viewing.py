"""The controller's read-only routes over a rack in memory."""

import json
import threading
from urllib.parse import parse_qs

from qual.errors import UnavailableError
from rackwright.power.controller import views
from rackwright.power.controller.event_log import EventLog


class RackConnection:
    def __init__(self, rack, state_dir):
        self.rack, self.log, self.meters, self.away = rack, EventLog(state_dir), {}, False
        self.lock = threading.Lock()  # for changing the rack while another thread asks

    def ask_json(self, method, path):
        assert method == "GET"
        if self.away:
            raise UnavailableError("control.invalid:1: the controller does not answer.")
        route, _, query = path.partition("?")
        with self.lock:
            while self.rack.events:
                self.log.record(self.rack.events.pop(0))
            return json.loads(json.dumps(self._answer(route, parse_qs(query))))

    def _answer(self, route, asked):
        if route == "/v1/status":
            return views.status(self.rack.controller, self.meters)
        if route == "/v1/events":
            return {"events": self.log.recent(limit=int(asked["limit"][0]), kinds=asked["kind"])}
        gpu = int(asked["gpu"][0]) if "gpu" in asked else None
        return views.why(self.rack.controller, self.log, asked["node"][0], gpu)

    def close(self):
        pass
