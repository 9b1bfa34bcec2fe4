"""What counts as work on the GPUs, and whose it is."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

# They open the cards in order to watch or limit them.
_WATCHING_UNITS = ("rackwright-agent.service", "rackwright-limits.service", "nvidia-persistenced.service")
_WATCHING_CONTAINER = "rackwright-dcgm-exporter"
# From the root, since a container may have a systemd of its own.
_SERVICE = re.compile(r":/system\.slice/(?:[^/\n]+\.slice/)*([^/\n]+\.service)(?:/|$)", re.MULTILINE)
_MOST_NAMED = 8


class DrainError(Exception):
    """Its text gives cause and cure."""


@dataclass(frozen=True)
class Process:
    """One that the driver lists and /proc does not has only a pid."""

    pid: int
    started_ticks: int | None = None  # tells it from a later process with the same pid
    name: str = ""
    owner: str = ""
    cgroup: str = ""

    @property
    def key(self) -> str:
        return f"{self.pid}:{self.started_ticks}"

    @property
    def service(self) -> str | None:
        found = _SERVICE.search(self.cgroup)
        return found[1] if found else None

    def __str__(self) -> str:
        if self.started_ticks is None:
            return f"pid {self.pid}, which has ended but still holds a GPU"
        unit = f", in {self.service}" if self.service else ""
        return f"{self.name} (pid {self.pid}, owner {self.owner}{unit})"


@dataclass(frozen=True)
class Container:
    id: str
    name: str
    is_ours: bool = False
    was_given_gpus: bool = False
    restart_policy: str = "no"


@dataclass(frozen=True)
class Job:
    """A container with its processes on the GPUs, or one process outside Docker."""

    container: Container | None
    processes: tuple[Process, ...]

    @property
    def is_ours(self) -> bool:
        return bool(self.container and self.container.is_ours)

    def __str__(self) -> str:
        processes = ", ".join(map(str, self.processes))
        if self.container is None:
            return processes
        return f"container {self.container.name}" + (
            f" with {processes}" if processes else ", which was given GPUs"
        )


def parse_container(inspected: Mapping[str, Any]) -> Container:
    """From one entry of `docker inspect`."""
    host, config = inspected["HostConfig"], inspected["Config"]
    policy = host.get("RestartPolicy") or {}
    retries = f":{count}" if (count := policy.get("MaximumRetryCount")) else ""
    return Container(
        id=inspected["Id"],
        name=inspected["Name"].lstrip("/"),
        is_ours=(config.get("Labels") or {}).get("rackwright.managed") == "true",
        was_given_gpus=_was_given_gpus(host, config.get("Env") or []),
        restart_policy=f"{policy.get('Name') or 'no'}{retries}",
    )


def _was_given_gpus(host: Mapping[str, Any], environment: Iterable[str]) -> bool:
    visible = dict(each.partition("=")[::2] for each in environment).get("NVIDIA_VISIBLE_DEVICES", "")
    return (
        any(_asks_for_gpus(request) for request in host.get("DeviceRequests") or [])
        or any(device["PathOnHost"].startswith("/dev/nvidia") for device in host.get("Devices") or [])
        # Where NVIDIA's runtime is Docker's default, a database has it too.
        or (host.get("Runtime") == "nvidia" and visible not in ("", "void", "none"))
    )


def _asks_for_gpus(request: Mapping[str, Any]) -> bool:
    return (
        request.get("Driver") == "nvidia"
        or any("gpu" in each for each in request.get("Capabilities") or [])
        or any(each.startswith("nvidia.com/") for each in request.get("DeviceIDs") or [])
    )


def jobs_among(processes: Collection[Process], containers: Collection[Container]) -> list[Job]:
    """A container that was given GPUs is work even between two of its processes."""
    jobs = [
        Job(container, inside)
        for container in containers
        if (inside := tuple(each for each in processes if container.id in each.cgroup))
        or container.was_given_gpus
        if not (container.is_ours and container.name == _WATCHING_CONTAINER)
    ]
    return jobs + [
        Job(None, (process,))
        for process in processes
        if process.service not in _WATCHING_UNITS
        and not any(container.id in process.cgroup for container in containers)
    ]


def listed(things: Collection[object]) -> str:
    texts = [str(each) for each in things]
    more = f"; and {len(texts) - _MOST_NAMED} more" if len(texts) > _MOST_NAMED else ""
    return "; ".join(texts[:_MOST_NAMED]) + more
