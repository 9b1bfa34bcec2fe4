"""How long a look at 1,000 nodes holds the controller's event loop. In CPU time, on fake cards.

python -m benchmarks.status_time
"""

import gc
import inspect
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
from rackwright.power.controller.controller import Controller
from rackwright.power.controller.event_log import RING_EVENTS, EventLog
from rackwright.power.controller.events import Event
from tests.power.rack import Rack
from tests.site.sites import one_circuit_site

NODES = 1000
MOST_MS = 100  # a tenth of the second in which a limit has to react


def cpu_ms(work: Callable[[], object]) -> float:
    began_seconds = time.thread_time()
    work()
    return 1000 * (time.thread_time() - began_seconds)


def median_ms(work: Callable[[], object]) -> float:
    return statistics.median(cpu_ms(work) for _ in range(5))


def longest_turn_ms(controller: Controller) -> float:
    """The median of five. It drives the coroutine by hand, as an event loop would."""

    def once_ms() -> float:
        work = views.status_in_turns(controller, {})
        turns, turns_ms = work.__await__(), []
        while inspect.getcoroutinestate(work) != inspect.CORO_CLOSED:
            turns_ms.append(cpu_ms(lambda: next(turns, None)))
        return max(turns_ms)

    return statistics.median(once_ms() for _ in range(5))


def main() -> int:
    names = [f"node{number:04}" for number in range(NODES)]
    rack = Rack()
    rack.load(one_circuit_site(*names, watts=1700 * NODES))
    rack.run(1)
    gc.freeze()  # the fake agents are no part of a controller's heap
    controller = rack.controller
    status = views.status(controller, {})
    print(f"The whole status takes {median_ms(lambda: views.status(controller, {})):.0f} ms.")
    figures_ms = {
        "its longest turn": longest_turn_ms(controller),
        "its JSON": median_ms(lambda: to_json(status)),
    }
    commands.set_budget(controller, "rack1", 1400 * NODES)
    figures_ms["its longest turn, while all have a cut to confirm"] = longest_turn_ms(controller)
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
