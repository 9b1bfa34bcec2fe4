"""`rackwright lab exec`: run a command on one simulated node's GPUs."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from qual.errors import InputError
from rackwright.lab.simulator.environment import SMALL_SIZES, simulated_environment
from rackwright.lab.simulator.node import read_node_file


def exec_command(
    command: Annotated[list[str], typer.Argument(metavar="COMMAND", help="What to run. Put -- before it.")],
    node: Annotated[Path, typer.Option(metavar="FILE", help="The node's cards and faults, as YAML.")],
    timing_only: Annotated[
        bool,
        typer.Option(
            "--timing-only",
            help="Keep the real sizes and skip the arithmetic. Rates are modelled; no result verifies.",
        ),
    ] = False,
) -> None:
    """Run a command on one simulated node's GPUs.

    It gets the lab's small sizes and the node file's profile, and needs no root.

    Example: rackwright lab exec --node node.yml -- qual run --out report
    """
    simulated_node = read_node_file(node)
    with tempfile.TemporaryDirectory(prefix="rackwright-node-") as folder:
        simulated = simulated_environment(
            simulated_node, Path(folder), timing_only=timing_only, seed=str(node.resolve())
        )
        own_sizes = {name: os.environ[name] for name in SMALL_SIZES if name in os.environ}
        profile = {"QUAL_PROFILE": simulated_node.profile} if simulated_node.profile else {}
        raise typer.Exit(_run(command, {**profile, **os.environ, **simulated, **own_sizes}))


def _run(command: list[str], environment: dict[str, str]) -> int:
    """Run to the end, and return the exit code as a shell would."""
    child: subprocess.Popen[bytes] | None = None
    early_signals: list[int] = []

    def pass_on(number: int, _frame: object) -> None:
        if child is None:
            early_signals.append(number)
        elif number != signal.SIGINT:  # the terminal has already sent Ctrl-C to the child
            child.send_signal(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, pass_on)
    try:
        child = subprocess.Popen(command, env=environment)
    except OSError as error:
        raise InputError(f"{command[0]}: cannot run it: {error.strerror}. Check its name and PATH.") from None
    for early_signal in early_signals:
        child.send_signal(early_signal)
    code = child.wait()
    return code if code >= 0 else 128 - code
