"""A process that outlives a killed run, and puts the cards' limits back."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from qual.children import python_environment
from qual.threads import run_each

_PATIENCE_SECONDS = 15
# For the run's workers to die first: one may be setting a limit, and the others still load their cards.
_PAUSE_SECONDS = 0.3
# The module's name is in the environment, so that `pkill -9 -f qual` spares this process.
_PROGRAM = "import os, runpy; runpy.run_module(os.environ['GUARD_MODULE'], run_name='__main__')"


@dataclass
class Changes:
    """By UUID: the limit that each card had, and those that the run has set since."""

    boot_id: str | None
    before_watts: dict[str, float] = field(default_factory=dict)
    set_watts: dict[str, list[float]] = field(default_factory=dict)
    format: int = 1

    def as_line(self) -> bytes:
        return json.dumps(asdict(self)).encode() + b"\n"


def undo(changes: Changes) -> bool:
    """Whether every card was dealt with. One whose limit someone else has set since is left alone."""
    from qual.hardware.nvml import Nvml, NvmlError

    done = []

    def put_back(uuid: str, watts: float) -> None:
        with contextlib.suppress(NvmlError):
            gpu = Nvml().__enter__().by_uuid(uuid)
            if gpu.power_limit_watts() in changes.set_watts[uuid]:
                gpu.set_power_limit(watts)
            done.append(uuid)

    run_each(put_back, changes.before_watts.items(), _PATIENCE_SECONDS)
    return len(done) == len(changes.before_watts)


def _outlive_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)


class Guard:
    """The run's handle on it. It acts when its pipe closes, which the kernel sees to however the run ends."""

    def __init__(self, journal: Path, held_descriptors: list[int]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            env=python_environment({"GUARD_MODULE": __name__, "GUARD_JOURNAL": str(journal)}),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            pass_fds=held_descriptors,
            start_new_session=True,
            preexec_fn=_outlive_signals,
        )

    def tell(self, changes: Changes) -> None:
        """Raises OSError if the guard has died."""
        assert self._process.stdin
        self._process.stdin.write(changes.as_line())

    def let_it_try(self) -> None:
        """As if the run had been killed. It is not waited for, as a call to the driver can hang."""
        assert self._process.stdin
        self._process.stdin.close()

    def dismiss(self) -> None:
        self._process.kill()
        self._process.communicate()


def _watch() -> None:
    if lines := [line for line in sys.stdin.buffer if line.endswith(b"\n")]:
        time.sleep(_PAUSE_SECONDS)
        if undo(Changes(**json.loads(lines[-1]))):
            with contextlib.suppress(OSError):
                Path(os.environ["GUARD_JOURNAL"]).unlink()


if __name__ == "__main__":
    _watch()
