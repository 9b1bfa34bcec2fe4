"""The handle on a side's process. Every request has a deadline, as any call of the driver can hang."""

import os
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any

from qual.children import Child
from qual.hardware.errors import GPU_EXTRA_CURE

_SLACK_SECONDS = 120  # the first import of PyTorch from a cold disk can take most of this
_INSTALL_CURES = {
    "qual": GPU_EXTRA_CURE,
    "PyTorch": "Install PyTorch, or name a Python that has it with --torch-python.",
}


class CannotMeasureError(Exception):
    """Its text is side, cause and cure."""


class SideProcess:
    def __init__(self, name: str, python: str, environment: dict[str, str]) -> None:
        self._name = name
        benchmarks = Path(__file__).resolve().parents[1]
        path = [str(benchmarks), str(benchmarks.parent), os.environ.get("PYTHONPATH")]
        side = (f".{name.lower()}_side", _INSTALL_CURES[name])
        self._connection, theirs = Pipe()
        with theirs:
            try:
                self._child = Child(
                    [python, "-m", "side_by_side.serving", *side, str(theirs.fileno())],
                    environment={"PYTHONPATH": os.pathsep.join(filter(None, path)), **environment},
                    pass_fds=[theirs.fileno()],
                )
            except OSError as error:
                cause = f"{name}: cannot run {python}: {error.strerror}. Give the path of a Python."
                raise CannotMeasureError(cause) from error

    def ask(self, method: str, *arguments: object, expected_seconds: float = 0) -> Any:
        seconds = expected_seconds + _SLACK_SECONDS
        try:
            self._connection.send((method, arguments))
            late = (f"{method} gave no answer within {seconds:.0f} s. Check the card with `qual run`.", None)
            trouble, answer = self._connection.recv() if self._connection.poll(seconds) else late
        except (EOFError, OSError):
            code = self._child.exit_code(wait_seconds=2)
            trouble = f"its process ended with code {code} ({self._child.last_output() or 'no output'})."
        if trouble:
            self.close()  # so that it leaves the card to the other side
            raise CannotMeasureError(f"{self._name}: {trouble}")
        return answer

    def close(self) -> None:
        self._child.kill()
        self._connection.close()
