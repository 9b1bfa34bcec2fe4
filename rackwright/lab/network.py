"""The lab's sealed network: a bridge in a namespace of its own, with no link to the host's.

Every process of the lab runs in one of these namespaces. That is how they are found again, with no
file of process IDs that a crash could leave stale.
"""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from rackwright.lab.commands import LabError, run

HUB = "rackwright-lab"
HUB_NUMBER = 1
CONTROL_NUMBER = 2
LAST_NUMBER = 254

_NAMESPACES = Path("/run/netns")
_EXIT_SECONDS = 30


def address(number: int) -> str:
    return f"10.213.0.{number}"


def namespace_of(machine: str) -> str:
    return f"{HUB}.{machine}"


def namespace_path(namespace: str) -> Path:
    return _NAMESPACES / namespace


def namespaces() -> list[str]:
    return [path.name for pattern in (f"{HUB}.*", HUB) for path in _NAMESPACES.glob(pattern)]


def inside(namespace: str) -> list[str]:
    """The words to put before a command so that it runs in this namespace."""
    return ["nsenter", f"--net={namespace_path(namespace)}"]


def create_hub() -> None:
    run("ip", "netns", "add", HUB)
    _configure(
        HUB,
        "link add switch type bridge",
        f"address add {address(HUB_NUMBER)}/24 dev switch",
        "link set switch up",
    )


def plug_in(machine: str, number: int) -> None:
    namespace = namespace_of(machine)
    run("ip", "netns", "add", namespace)
    _configure(
        HUB,
        f"link add port{number} type veth peer name eth0 netns {namespace}",
        f"link set port{number} master switch up",
    )
    _configure(namespace, f"address add {address(number)}/24 dev eth0", "link set eth0 up")


def switch_link(number: int, *, on: bool) -> None:
    """Off, the port drops all it gets, and neither end is told."""
    _configure(HUB, f"link set port{number} {'master switch' if on else 'nomaster'}")


def spawn(namespace: str, command: Sequence[str], log: Path, pass_fds: Sequence[int] = ()) -> None:
    """Start a process that outlives this one."""
    with log.open("ab") as output:
        subprocess.run(
            [*inside(namespace), "setsid", "--fork", *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=pass_fds,
            cwd="/",
            check=True,
        )


def process_ids(namespace: str) -> list[int]:
    if not namespace_path(namespace).exists():
        return []
    return [int(word) for word in run("ip", "netns", "pids", namespace).split()]


def end_processes(namespace: str) -> None:
    deadline = time.monotonic() + _EXIT_SECONDS
    while remaining := process_ids(namespace):
        if time.monotonic() > deadline:
            raise LabError(f"Processes {remaining} of the lab do not end. Try again once they have.")
        for process_id in remaining:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process_id, signal.SIGKILL)
        time.sleep(0.05)


def remove(namespace: str) -> None:
    end_processes(namespace)
    run("ip", "netns", "delete", namespace)


def _configure(namespace: str, *commands: str) -> None:
    run("ip", "-netns", namespace, "-batch", "-", stdin="\n".join(["link set lo up", *commands]))
