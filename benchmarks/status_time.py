"""How long a look at 1,000 nodes holds the controller's event loop. In CPU time, on fake cards.

python -m benchmarks.status_time
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from pydantic_core import to_json

from benchmarks.figures import meets
from rackwright.power.controller import commands, metrics, views
from rackwright.power.controller.event_log import RING_EVENTS, EventLog
from rackwright.power.controller.events import Event
from tests.power.rack import Rack
from tests.site.sites import one_circuit_site

NODES = 1000
MOST_MS = 150


def cpu_ms(work: Callable[[], object]) -> float:
    began_seconds = time.thread_time()
    work()
    return 1000 * (time.thread_time() - began_seconds)


def median_ms(work: Callable[[], object]) -> float:
    return statistics.median(cpu_ms(work) for _ in range(5))


def main() -> int:
    names = [f"node{number:04}" for number in range(NODES)]
    rack = Rack()
    rack.load(one_circuit_site(*names, watts=1700 * NODES))
    rack.run(1)
    controller = rack.controller
    figures_ms = {"status, as JSON": median_ms(lambda: to_json(views.status(controller, {})))}
    commands.set_budget(controller, "rack1", 1400 * NODES)
    figures_ms["the same, while every node has a cut to confirm"] = median_ms(
        lambda: to_json(views.status(controller, {}))
    )
    status = views.status(controller, {})
    part_count, parts = sum(1 for _ in metrics.exposition_parts(status)), metrics.exposition_parts(status)
    parts_ms = [cpu_ms(lambda: next(parts)) for _ in range(part_count)]
    figures_ms[f"the longest part of the metrics, of {sum(parts_ms):.0f} ms in all"] = max(parts_ms)
    with tempfile.TemporaryDirectory() as folder, closing(EventLog(Path(folder))) as log:
        for name in names:
            for count in range(4 * RING_EVENTS):
                log.record(Event("limit", f"change {count}", name, (count % 4,)))
        figures_ms["the newest events of a full log"] = median_ms(log.recent)
        figures_ms["why"] = median_ms(lambda: views.why(controller, log, names[0], None))
    met = [meets(label, figure_ms, MOST_MS, "ms") for label, figure_ms in figures_ms.items()]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
