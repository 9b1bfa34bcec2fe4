"""Bringing the lab up, changing it, and taking it down."""

import contextlib
import fcntl
import math
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from qual.errors import InputError
from rackwright.lab import (
    access,
    cgroups,
    default_inventory,
    factory,
    host,
    inventory,
    layout,
    network,
    services,
    supervisor,
)
from rackwright.lab.base_image import base_image
from rackwright.lab.commands import LabError, Progress, write
from rackwright.lab.machine import Arrival, Kernel, Machine, all_machines, find_machine
from rackwright.lab.mirror.content import mirror_content
from rackwright.lab.simulator.build import build_libraries
from rackwright.lab.simulator.node import SimulatedNode
from rackwright.lab.simulator.state import set_load

_RECORD = layout.STATE / "lab.json"


class Lab(BaseModel, frozen=True):
    format: Literal[1] = 1
    inventory: Path
    base_root: Path
    mirror: Path


def reference_node(limits_watts: tuple[int, ...] = (450, 480, 500, 480), **faults: object) -> SimulatedNode:
    """RTX 4090s shipped at these limits. Any faults go to the second card."""
    gpus = [
        {"model": "rtx4090", "power_limit_watts": watts, "faults": faults if number == 1 else {}}
        for number, watts in enumerate(limits_watts)
    ]
    return SimulatedNode.model_validate({"profile": "rtx4090x4", "gpus": gpus})


def default_nodes() -> dict[str, Arrival]:
    return {
        "node01": Arrival(hardware=reference_node(speed=0.94)),
        "node02": Arrival(hardware=reference_node((500, 450, 480, 500)), kernel=Kernel.HWE),
        "node03": Arrival(hardware=reference_node((480, 500, 450, 450))),
    }


def up(
    nodes: Mapping[str, Arrival], inventory_folder: Path, progress: Progress, debian_mirror: str | None = None
) -> Lab:
    host.require_suitable_host()
    with _only_one_at_a_time():
        if network.process_ids(network.HUB):
            raise LabError("A lab is already up on this machine. `rackwright lab down` removes it.")
        _remove_everything()  # what a crash or a reboot of the host left
        if inventory_folder.exists():
            raise InputError(
                f"{inventory_folder}: exists, and `lab down` would delete it. Name a new folder."
            )
        host.install_tools(progress)
        progress("Compiling the simulated driver")
        build_libraries()
        base = base_image(progress, debian_mirror)
        lab = Lab(
            inventory=inventory_folder.absolute(), base_root=base.root, mirror=mirror_content(base, progress)
        )
        try:
            _start(lab, nodes, progress)
        except BaseException:
            _remove_everything()
            raise
        return lab


def add(nodes: Mapping[str, Arrival]) -> None:
    """Boot more GPU nodes, and put them in the lab's inventory."""
    with _only_one_at_a_time():
        _add(running_lab(), nodes)


def switch_off(name: str) -> None:
    """Pull the machine's plug."""
    running_lab()
    network.end_processes(find_machine(name).namespace)


def switch_on(name: str) -> None:
    lab, machine = running_lab(), find_machine(name)
    if not network.process_ids(machine.namespace):
        supervisor.start(machine, lab.mirror)
    access.wait_until_booted(machine)


def switch_link(name: str, *, on: bool) -> None:
    """Cut the machine off from the others, or connect it again."""
    running_lab()
    network.switch_link(find_machine(name).number, on=on)


def switch_load(name: str, *, on: bool, gpus: Sequence[int] = ()) -> None:
    """Make cards, by default all, want every watt that they can use. A reboot ends that."""
    running_lab()
    machine = find_machine(name)
    if machine.arrival.hardware is None:
        raise InputError(f"{name} has no GPU. Name a node, such as node01.")
    if not (network.process_ids(machine.namespace) and machine.driver_state.exists()):
        raise LabError(f"{name} is off, or has no driver yet. Power it on, and run site.yml.")
    numbers = range(len(machine.arrival.hardware.gpus))
    if strangers := [gpu for gpu in gpus if gpu not in numbers]:
        raise InputError(f"{name} has no GPU {strangers[0]}. Give a number from 0 to {numbers[-1]}.")
    set_load(machine.driver_state, gpus or numbers, math.inf if on else 0)


def down() -> None:
    with _only_one_at_a_time():
        _remove_everything()


def running_lab() -> Lab:
    host.require_root()
    if not (_RECORD.exists() and network.process_ids(network.HUB)):
        raise LabError("The lab is not up. Start it with `rackwright lab up`.")
    return Lab.model_validate_json(_RECORD.read_text())


def _start(lab: Lab, nodes: Mapping[str, Arrival], progress: Progress) -> None:
    layout.STATE.mkdir(mode=0o700)
    write(_RECORD, lab.model_dump_json())
    access.create_key(layout.SSH_KEY)
    network.create_hub()
    inventory.create(lab.inventory, lab.mirror, services.start(lab.mirror))
    progress(f"Booting {', '.join([layout.CONTROL, *nodes])}")
    _add(lab, {layout.CONTROL: Arrival(), **nodes})


def _add(lab: Lab, arrivals: Mapping[str, Arrival]) -> None:
    taken = [machine.name for machine in all_machines()]
    _check_new_machines(arrivals, taken)
    machines = [
        Machine(name=name, number=number, arrival=arrival, base_root=lab.base_root)
        for number, (name, arrival) in enumerate(arrivals.items(), start=network.CONTROL_NUMBER + len(taken))
    ]
    for machine in machines:
        machine.save()
        # In place, since the control host has this file mounted: it stands in for the site's DNS.
        layout.CONTROL_HOSTS_FILE.write_text(factory.hosts_file(find_machine(layout.CONTROL), all_machines()))
        access.create_key(machine.folder / "host_key")
        network.plug_in(machine.name, machine.number)
        supervisor.start(machine, lab.mirror)
    access.write_ssh_config()
    for machine in machines:
        access.wait_until_booted(machine)
        if machine.arrival.hardware:
            inventory.add_node(lab.inventory, machine, position=machine.number - network.CONTROL_NUMBER - 1)


def _check_new_machines(arrivals: Mapping[str, Arrival], taken: list[str]) -> None:
    room = network.LAST_NUMBER - network.HUB_NUMBER
    if len(taken) + len(arrivals) > room:
        raise InputError(f"The lab holds at most {room} machines. Ask for fewer.")
    for name, arrival in arrivals.items():
        if not re.fullmatch(r"[a-z][a-z0-9-]{0,30}[a-z0-9]", name):
            raise InputError(
                f"{name!r} is no machine name. Use 2 to 32 small letters, digits and dashes: node04."
            )
        if name in (*taken, "mirror"):
            raise InputError(f'The lab already has a machine "{name}". Choose another name.')
        if arrival.kernel is Kernel.HWE and arrival.driver != "none":
            raise InputError(
                f"{name}: driver 590 does not build on the HWE kernel. Leave out one of the two."
            )


def _remove_everything() -> None:
    for namespace in network.namespaces():
        network.remove(namespace)
    cgroups.remove()
    with contextlib.suppress(FileNotFoundError, ValueError):
        folder = Lab.model_validate_json(_RECORD.read_text()).inventory
        default_inventory.give_back(folder)
        shutil.rmtree(folder)
    if layout.STATE.exists():
        shutil.rmtree(layout.STATE)


@contextlib.contextmanager
def _only_one_at_a_time() -> Iterator[None]:
    host.require_root()
    layout.CACHE.mkdir(parents=True, exist_ok=True)
    users_umask = os.umask(0o022)  # the machines' files must be readable by their own users
    try:
        with (layout.CACHE / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
    finally:
        os.umask(users_umask)
