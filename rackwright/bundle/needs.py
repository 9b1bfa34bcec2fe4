"""What a machine installs, worked out from the roles' own variables and the inventory.

`roles/bundle/vars` says which variables count. The collection and the check stage both ask here.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from qual.errors import InputError
from rackwright.bundle.manifest import kind_of
from rackwright.provision import runtime
from rackwright.provision.state import NodeState, Package
from rackwright.role_variables import RoleVariables
from rackwright.serving.replicas.planning import image_of
from rackwright.site.places import HostVariables, place_of
from rackwright.site.variables import node_from_variables

Duty = Literal["node", "control"]


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Repository(_Data):
    url: str = Field(pattern=r"^\w+://\S+( +[^\s#]+)*$")  # with suite and components, unless it is flat
    key: str  # a URL, or a path on the collecting machine


class Part(_Data):
    """What one role installs."""

    when: bool = True
    packages: tuple[str, ...] = ()
    version: str = ""  # of the first package, where preferences pin it instead of its name
    repository: Repository | None = None
    preferences: str = ""
    images: tuple[str, ...] = ()


class Needs(_Data):
    platform: str
    architecture: str
    parts: tuple[Part, ...]
    python: runtime.Target
    wheels: tuple[str, ...]

    @property
    def kind(self) -> str:
        return kind_of(self.platform, self.architecture)

    @property
    def packages(self) -> list[str]:
        return sorted({package for part in self.parts for package in part.packages})

    @property
    def versions(self) -> dict[str, str]:
        return {part.packages[0]: part.version for part in self.parts if part.version and part.packages}

    @property
    def images(self) -> list[str]:
        return sorted({image for part in self.parts for image in part.images})

    def with_packages(self, packages: Iterable[str]) -> Self:
        return self.model_copy(update={"parts": (*self.parts, Part(packages=tuple(packages)))})


def bare_machine(hostvars: HostVariables, host: str) -> NodeState:
    """All that the inventory tells of a machine that nobody has seen."""
    variables = RoleVariables(hostvars, host)
    platforms, architectures = variables.read("bundle_platforms"), variables.read("site_architectures")
    chosen = {}
    for name, known in (("platform", platforms), ("architecture", architectures)):
        chosen[name] = variables.read(f"bundle_{name}", str)
        if chosen[name] not in known:
            raise InputError(
                f"{place_of(hostvars[host], [f'bundle_{name}'])}: {host}: bundle_{name} is "
                f"{chosen[name]!r}. Set it to {' or '.join(known)}."
            )
    distribution = platforms[chosen["platform"]]
    # Taken to have all parts of whichever kernel it runs. The check stage sees whether that is so.
    return NodeState(
        platform=chosen["platform"],
        architecture=chosen["architecture"],
        python=distribution["python"],
        running_kernel="unknown",
        next_kernel="unknown",
        packages={f"{part}-unknown": Package(version="0") for part in distribution["kernel_parts"]},
    )


def needs_of(variables: RoleVariables, duty: Duty) -> Needs:
    machine = variables.machine
    assert machine
    replicas = node_from_variables(variables.hostvars, variables.node).replicas if duty == "node" else ()
    engines = variables.read("serving_images", dict[str, str])
    parts = variables.with_more(
        bundle_model_images=sorted({image_of(each, engines) for each in replicas if each.gpus}),
        bundle_model_sources=sorted({each.model.source_kind for each in replicas}),
        bundle_has_slurm=duty == "control" and _has_slurm(variables.hostvars),
    ).read(f"bundle_{duty}_parts", list[Part])
    nccl = duty == "node" and variables.read("qualify_nccl", bool)
    python = runtime.Target(machine.python, machine.architecture, gpu=duty == "node", nccl=nccl)
    own_wheels = variables.read("node_runtime_wheel_folder", str | None)
    return Needs(
        platform=machine.platform,
        architecture=machine.architecture,
        parts=tuple(part for part in parts if part.when),
        python=python,
        wheels=tuple(runtime.requirements(python, Path(own_wheels).expanduser() if own_wheels else None)),
    )


def _has_slurm(hostvars: HostVariables) -> bool:
    """The control host runs the queue if any one node runs jobs."""
    return any(RoleVariables(hostvars, host).read("bundle_runs_jobs", bool) for host in hostvars)
