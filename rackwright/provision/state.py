"""A node as the roles see it, parsed from the raw texts that the `node_state` module collects."""

import contextlib
import csv
import hashlib
import json
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple, Self, TypeVar

from pydantic import BaseModel, ValidationError

from qual.numbering import bus_ids_by_number
from rackwright.health.fatal_event import FatalEvent, parse_fatal_event
from rackwright.packages.database import module_version, parse_packages, unfinished
from rackwright.power.agent.store import Binding
from rackwright.power.messages import Share

_Model = TypeVar("_Model", bound=BaseModel)


class Package(BaseModel):
    version: str
    held: bool = False


class Gpu(BaseModel):
    bus_id: str
    uuid: str
    name: str
    limit_watts: int | None
    persistent: bool
    driver_version: str


class Process(BaseModel):
    pid: int
    name: str
    owner: str


class Unit(BaseModel):
    state: str  # such as active or failed
    enablement: str  # such as enabled, static or masked; empty where there is no such unit


class AgentAnswer(BaseModel):
    """By bus ID, and from one instant."""

    limits_watts: dict[str, float | None] = {}
    granted_watts: dict[str, float] = {}  # the share, after any lease or loan
    refused: str | None = None


class _Container(NamedTuple):
    id: str
    name: str
    managed: str
    devices: str


class NodeState(BaseModel):
    platform: str  # such as ubuntu-24.04
    architecture: str
    python: str  # such as 3.12
    packages: dict[str, Package] = {}
    unfinished_packages: list[str] = []  # half installed, or half removed
    dpkg_interrupted: bool = False
    apt_sources: list[str] = []
    pins: dict[str, str] = {}  # the texts of our files for apt and GRUB, by path
    own_files: dict[str, str] = {}  # small ones under /etc, by path: the mode, and the hash of the content
    reboot_required: bool = False  # as some package has asked
    upgrade_unfinished: bool = False  # from its drain until it is back in service

    release: str | None = None  # where /opt/rackwright/current leads
    users: list[str] = []  # ours
    groups: list[str] = []
    has_extras: bool = False
    host_name: str = ""  # without its domain
    runs_slurm: bool = False
    docker_version: str | None = None  # None unless it runs
    images: list[str] = []  # as NAME:TAG and NAME@DIGEST

    running_kernel: str
    next_kernel: str  # the one that GRUB boots
    secure_boot: bool = False
    signing_key_enrolled: bool = False  # asked only under Secure Boot

    loaded_driver: str | None = None
    running_kernel_driver: str | None = None  # the module on disk for that kernel
    next_kernel_driver: str | None = None
    gpus: list[Gpu] = []  # in bus order
    gpu_error: str = ""  # also where only some cards do not answer
    bound_bus_ids: list[str] = []  # by GPU number, once the agent has bound them

    foreign_processes: list[Process] = []  # on the GPUs, and not in a container of ours
    foreign_containers: list[str] = []
    containers_without_gpus: list[str] = []  # of those
    slurm_jobs: list[str] = []
    gpus_in_use: bool = False  # by such a process or job, or by a container that was given GPUs
    runs_ansible: bool = False
    in_service: bool = False
    drained_for: str | None = None  # why, until the drain is undone
    fatal_event: FatalEvent | None = None  # which only a pass clears
    qualified_as: dict[str, Any] | None = None

    # Of a running agent. Leases and loans move the cards' limits around it.
    share_watts: list[int] | None = None
    stopped_for: str | None = None  # why no workload may run
    in_emergency: bool = False
    under_operators_budget: bool = False
    gated_units: list[str] = []  # the user's workloads that have our settings

    stored_share: Share | None = None  # also of an agent that does not run
    # These two only with `ask_agent`.
    agent_answer: AgentAnswer | None = None
    units: dict[str, Unit] = {}

    read_as_root: bool = True
    timed_out: list[str] = []  # programs, whose answers count as empty above

    def for_roles(self) -> dict[str, Any]:
        """Ansible walks a variable at each use, so the thousand packages go as one text."""
        only_in_whole = {"packages", "pins", "stored_share"}
        return self.model_dump(mode="json", exclude=only_in_whole) | {"whole": self.model_dump_json()}

    @classmethod
    def from_roles(cls, state: Mapping[str, Any]) -> Self:
        return cls.model_validate_json(str(state["whole"]))

    @property
    def keeps_its_driver(self) -> bool:
        """And its kernel line. A fatal event does not make it a new node."""
        return self.in_service or bool(self.fatal_event and self.fatal_event.was_in_service)

    def bus_ids_by_number(self, count: int, disabled: Collection[int]) -> list[str | None]:
        """All None where nothing tells which card is which."""
        found = [gpu.bus_id for gpu in self.gpus]
        return bus_ids_by_number(found, count, disabled, self.bound_bus_ids) or [None] * count

    def numbered_gpus(self, count: int, disabled: Collection[int]) -> list[Gpu | None]:
        """By GPU number, with None for a card that does not answer."""
        answering: dict[str | None, Gpu] = {gpu.bus_id: gpu for gpu in self.gpus}
        return [answering.get(bus_id) for bus_id in self.bus_ids_by_number(count, disabled)]

    def enabled_gpus(self, count: int, disabled: Collection[int]) -> list[Gpu]:
        """Those that answer, but for any that is known to be disabled."""
        by_number = self.numbered_gpus(count, disabled)
        return [gpu for gpu in self.gpus if gpu not in [by_number[number] for number in disabled]]

    def installed_packages(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self.packages]

    def unheld_packages(self, names: Iterable[str]) -> list[str]:
        return [name for name in self.installed_packages(names) if not self.packages[name].held]

    def missing_packages(self, wanted: Iterable[str]) -> list[str]:
        """Of these names, or NAME=VERSION, those that are not installed."""
        exact = {f"{name}={package.version}" for name, package in self.packages.items()}
        return [each for each in wanted if each not in self.packages and each not in exact]


def parse_state(raw: Mapping[str, Any], ansibles_boot_id: str | None = None) -> NodeState:
    release = dict(re.findall(r'^(\w+)="?([^"\n]*)', raw["os_release"], re.MULTILINE))
    containers = [_Container(*line.split("	")) for line in raw["containers"].splitlines()]
    ours = [container.id for container in containers if container.managed == "true"]
    theirs = [container for container in containers if container.id not in ours]
    processes = [each for each in raw["gpu_processes"] if not any(own in each["cgroup"] for own in ours)]
    gpus, share = _gpus(raw["gpus"]), _parsed(Share, raw["share"])
    binding = _parsed(Binding, raw["binding"])  # a damaged one binds nothing, for the agent too
    packages = parse_packages(raw["packages"], raw["package_architecture"].strip())
    return NodeState(
        platform=f"{release.get('ID', 'unknown')}-{release.get('VERSION_ID', 'unknown')}",
        architecture=raw["architecture"],
        python=raw["python"],
        # A half-installed package counts as absent, so that apt is asked again.
        packages={
            name: Package(version=each.version, held=each.held)
            for name, each in packages.items()
            if not each.unfinished
        },
        unfinished_packages=[each.name for each in unfinished(packages)],
        dpkg_interrupted=raw["dpkg_interrupted"],
        apt_sources=raw["apt_sources"],
        pins=raw["pins"],
        own_files=raw["own_files"],
        reboot_required=raw["reboot_required"],
        upgrade_unfinished=raw["upgrade_unfinished"],
        release=raw["release"],
        users=raw["users"],
        groups=raw["groups"],
        has_extras=raw["has_extras"],
        host_name=raw["host_name"],
        runs_slurm="/etc/systemd/system/rackwright-slurmd.service" in raw["own_files"],
        slurm_jobs=raw["slurm_jobs"],
        docker_version=raw["docker_version"],
        images=raw["images"],
        running_kernel=raw["running_kernel"],
        next_kernel=raw["next_kernel"],
        secure_boot=raw["secure_boot"],
        signing_key_enrolled="is already enrolled" in raw["signing_keys"],
        loaded_driver=module_version(raw["driver_banner"]),
        running_kernel_driver=module_version(raw["running_kernel_module"]),
        next_kernel_driver=module_version(raw["next_kernel_module"]),
        gpus=gpus,
        gpu_error=_gpu_error(raw["gpus"]),
        bound_bus_ids=list(binding.bus_ids) if binding else [],
        foreign_processes=[Process.model_validate(process) for process in processes],
        foreign_containers=[container.name.lstrip("/") for container in theirs],
        containers_without_gpus=[
            each.name.lstrip("/") for each in theirs if not re.search("nvidia|gpu", each.devices)
        ],
        gpus_in_use=bool(processes or raw["slurm_jobs"])
        or any(re.search("nvidia|gpu", each.devices) for each in theirs),
        runs_ansible=raw["boot_id"] == ansibles_boot_id,
        in_service=raw["in_service"],
        drained_for=raw["drained_for"],
        fatal_event=parse_fatal_event(raw["fatal_event"]),
        qualified_as=_json_object(raw["qualified_as"]),
        share_watts=list(share.limits_watts) if share and raw["agent_runs"] else None,
        stopped_for=share.stop if share else None,
        in_emergency=bool(share and share.emergency),
        under_operators_budget=bool(share and share.operator_budget_watts),
        gated_units=raw["gated_units"],
        stored_share=share,
        agent_answer=_parsed(AgentAnswer, raw.get("agent_answer", "")),
        units={
            name: Unit(state=active.strip(), enablement=enabled.strip().removeprefix("not-found"))
            for name, (active, enabled) in raw.get("units", {}).items()
        },
        read_as_root=raw["is_root"],
        timed_out=raw["timed_out"],
    )


def were_seen(files: Iterable[Mapping[str, str]], own_files: Mapping[str, str]) -> bool:
    """Whether the node had each of these, as the `files` module takes them."""
    return all(
        own_files.get(file["path"])
        == f"{file.get('mode', '0644')} {hashlib.sha256(file['content'].encode()).hexdigest()}"
        for file in files
    )


def _parsed(model: type[_Model], text: str) -> _Model | None:
    with contextlib.suppress(ValidationError):
        return model.model_validate_json(text)
    return None


def _gpus(table: str) -> list[Gpu]:
    rows = [row for row in csv.reader(table.splitlines(), skipinitialspace=True) if len(row) == 6]
    return [
        Gpu(
            bus_id=re.sub(r"^0+(?=\w{4}:)", "", bus_id.lower()),
            uuid=uuid,
            name=name,
            limit_watts=round(float(limit)) if re.fullmatch(r"\d+(\.\d+)?", limit) else None,
            persistent=persistence == "Enabled",
            driver_version=driver,
        )
        for bus_id, uuid, name, limit, persistence, driver in sorted(rows)
        if uuid.startswith("GPU-")
    ]


def _gpu_error(table: str) -> str:
    complaints = [line for line in table.splitlines() if not _gpus(line)]
    return " ".join(" ".join(complaints).split()) or ("" if _gpus(table) else "nvidia-smi gives no answer")


def _json_object(text: str) -> dict[str, Any] | None:
    with contextlib.suppress(ValueError):
        if isinstance(value := json.loads(text), dict):
            return value
    return None
