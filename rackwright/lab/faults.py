"""Breaking and mending the cards of a running node. What would outlast a boot is saved with the machine."""

import contextlib
import subprocess
from dataclasses import dataclass

from pydantic import ValidationError

from qual.errors import InputError
from rackwright.lab import access, lifecycle, network
from rackwright.lab.commands import LabError
from rackwright.lab.machine import Machine, find_machine
from rackwright.lab.simulator import identity, injection
from rackwright.lab.simulator.node import Faults, SimulatedGpu, SimulatedNode

_DRIVER_PATIENCE_SECONDS = 20


@dataclass(frozen=True)
class Place:
    """Where a card sits."""

    name: str
    number: int

    def __str__(self) -> str:
        return f"GPU {self.number} ({identity.bus_id(self.number)}) of {self.name}"

    @property
    def machine(self) -> Machine:
        return find_machine(self.name)

    @property
    def hardware(self) -> SimulatedNode:
        if (hardware := self.machine.arrival.hardware) is None:
            raise InputError(f"{self.name} has no GPU. Name a node, such as node01.")
        return hardware

    @property
    def card(self) -> SimulatedGpu:
        return self.hardware.gpus[self.number]

    @property
    def is_dead(self) -> bool:
        return self.card.faults.absent or self.card.faults.works_for_seconds == 0

    @property
    def has_driver(self) -> bool:
        return bool(network.process_ids(self.machine.namespace)) and self.machine.driver_state.exists()


def find_place(name: str, number: int) -> Place:
    lifecycle.running_lab()
    place = Place(find_machine(name).name, number)
    if not 0 <= number < (count := len(place.hardware.gpus)):
        raise InputError(f"{name} has no GPU {number}. Give a number from 0 to {count - 1}.")
    return place


def require_working(place: Place) -> None:
    if not place.has_driver:
        raise LabError(f"{place.name} is off, or has no driver yet. Power it on, and run site.yml.")
    if place.is_dead:
        raise InputError(f"{place} is dead already. Bring it back with --clear or --replace.")


def add_link_errors(place: Place, count: int) -> None:
    injection.add_link_errors(place.machine.driver_state, place.number, count)


def log_xids(place: Place, codes: list[int]) -> None:
    injection.log_xids(place.machine.driver_state, place.number, place.card.seed(place.name), codes)


def impair(place: Place, **faults: object) -> None:
    """By the keys of a node file."""
    _save(place, faults=place.card.faults.model_dump() | faults)
    injection.take_on_faults(place.machine.driver_state, place.number, place.hardware, place.name)


def lose(place: Place, *, absent_after_boot: bool) -> None:
    lasting = {"absent": True} if absent_after_boot else {"lost_after_seconds": 0}
    _save(place, faults=place.card.faults.model_dump() | lasting)
    injection.drop_off_the_bus(place.machine.driver_state, place.number)


def mend(place: Place, *, new_card: bool) -> bool:
    """Returns whether that took a power cycle."""
    faults = place.card.faults
    needs_boot = new_card or faults.absent or faults.works_for_seconds < Faults().works_for_seconds
    _save(place, faults={}, serial=place.card.serial + new_card)
    if needs_boot or not place.has_driver:
        _run_on(place, "sync")
        lifecycle.switch_off(place.name)
        lifecycle.switch_on(place.name)
        return True
    injection.take_on_faults(place.machine.driver_state, place.number, place.hardware, place.name)
    injection.forget_link_errors(place.machine.driver_state, place.number)
    let_the_kernel_notice(place)
    return False


def let_the_kernel_notice(place: Place) -> None:
    """The simulated driver writes the log and the counters, when root asks it about a card."""
    _run_on(place, "sudo nvidia-smi --query-gpu=uuid")


def _run_on(place: Place, command: str) -> None:
    with contextlib.suppress(subprocess.TimeoutExpired):  # another card may hang
        subprocess.run(
            [*access.ssh_command(place.machine), command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_DRIVER_PATIENCE_SECONDS,
        )


def _save(place: Place, **changes: object) -> None:
    record = place.machine.model_dump()
    record["arrival"]["hardware"]["gpus"][place.number] |= changes
    try:
        Machine.model_validate(record).save()
    except ValidationError as error:
        problem = error.errors()[0]
        key = "" if isinstance(problem["loc"][-1], int) else f"{problem['loc'][-1]}: "
        raise InputError(f"{place}: {key}{problem['msg'].removeprefix('Value error, ')}.") from None
