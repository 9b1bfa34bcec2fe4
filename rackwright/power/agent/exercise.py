"""A load on idle cards, for `verify-wiring`. Each is a child process, so the agent itself needs no CUDA."""

import logging
import os
import sys
import threading
from collections.abc import Collection, Sequence

from qual.children import Child

_log = logging.getLogger(__name__)
_COMMAND = (sys.executable, "-P", "-m", "rackwright.power.agent.exercise")
# Longer than any step. A load ends then, even if nobody says so.
_LONGEST_SECONDS = 180
# Enough to fill a card, with matrices of only 224 MiB in all.
_GEMM_SIZE = 4096


class Exercise:
    def __init__(self, command: Sequence[str] = _COMMAND) -> None:
        self._command = command
        self._ends: dict[str, threading.Event] = {}
        self._threads: list[threading.Thread] = []

    def update(self, uuids: Collection[str]) -> None:
        """Never blocks. A load that ends by itself starts again only after its card was left out."""
        for uuid in self._ends.keys() - set(uuids):
            self._ends.pop(uuid).set()
        self._threads = [each for each in self._threads if each.is_alive()]
        for uuid in set(uuids) - self._ends.keys():
            end = self._ends[uuid] = threading.Event()
            self._threads.append(threading.Thread(target=self._tend, args=(uuid, end), daemon=True))
            self._threads[-1].start()

    def close(self) -> None:
        self.update(())
        for thread in self._threads:
            thread.join()

    def _tend(self, uuid: str, end: threading.Event) -> None:
        """The kernel kills a child when the thread that started it ends, so this one stays."""
        try:
            child = Child([*self._command, uuid], environment={"OPENBLAS_NUM_THREADS": "1"})
        except OSError as error:
            _log.warning("%s: no load could be started on it: %s", uuid, error)
            return
        while not end.wait(0.5) and child.exit_code() is None:
            pass
        if child.exit_code():
            _log.warning("%s: the load on it failed: %s", uuid, child.last_output())
        child.kill()


def _load(uuid: str) -> None:
    from qual.checks.gemm import GemmLoad
    from qual.hardware.cuda import Device

    load = GemmLoad(Device(uuid), min(_GEMM_SIZE, int(os.environ.get("QUAL_GEMM_SIZE", _GEMM_SIZE))))
    load.run(_LONGEST_SECONDS)


if __name__ == "__main__":
    _load(sys.argv[1])
