"""A discovered node's line in the inventory, and all that its owner should know before pasting it. No I/O."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from qual.catalog import card_model
from qual.profile import NodeProfile, builtin_profiles
from rackwright.discovery import profiles
from rackwright.discovery.machine import Machine
from rackwright.discovery.profiles import DraftProfile
from rackwright.drift.expected import Software
from rackwright.provision.driver import plan_driver
from rackwright.provision.kernel import line_of
from rackwright.provision.state import NodeState
from rackwright.words import listing

_OLDEST_DRIVER_BRANCH = 580  # that runs qual's CUDA 13


@dataclass
class NodeDraft:
    machine: Machine
    is_new: bool
    variables: dict[str, Any] = field(default_factory=dict)
    to_fill_in: dict[str, str] = field(default_factory=dict)  # by variable
    obstacles: list[str] = field(default_factory=list)  # at which site.yml would stop
    notes: list[str] = field(default_factory=list)


@dataclass
class Profiles:
    """The inventory's own, and those drafted so far."""

    own: Mapping[str, NodeProfile]
    drafted: dict[str, DraftProfile] = field(default_factory=dict)

    def __getitem__(self, name: str) -> NodeProfile:
        return (
            self.drafted[name].profile if name in self.drafted else {**builtin_profiles(), **self.own}[name]
        )

    def choose(self, draft: NodeDraft, state: NodeState, present: str | None) -> None:
        """The one that the inventory gives it, another of the inventory's, the built-in one, or a new one."""
        machine, known = draft.machine, {**builtin_profiles(), **self.own}
        builtin = profiles.builtin_for(machine, len(machine.cards))
        for name in dict.fromkeys(each for each in (present, *self.own, builtin) if each and each in known):
            if not (reasons := list(profiles.misfits(known[name], machine, state))):
                draft.variables["node_profile"] = name
                if draft.is_new or name != present:
                    draft.to_fill_in["node_profile"] = profiles.supplies_to_confirm(
                        name, known[name], machine
                    )
                return
            if name == builtin or (name == present and not draft.is_new):
                draft.notes.append(f"Profile {name} does not fit: {'; '.join(reasons)}.")
        draft.variables["node_profile"] = self._name_of(profiles.draft_profile(machine, state), known)

    def _name_of(self, new: DraftProfile, taken: Mapping[str, NodeProfile]) -> str:
        stem = f"{re.sub(r'[^a-z0-9]', '', new.fields['gpu'].lower())[:60]}x{new.fields['gpu_count']}"
        names = (f"{stem}_{number}" for number in range(1, len(taken) + len(self.drafted) + 2))
        name = next(each for each in names if each not in taken and self.drafted.get(each, new) == new)
        self.drafted[name] = new
        return name


def describe_software(draft: NodeDraft, state: NodeState, unless_set: Software) -> None:
    """Names the driver and kernel line that it runs, so that adopting it changes neither."""
    if driver := state.loaded_driver or state.running_kernel_driver:
        draft.variables["nvidia_driver_version"] = driver
        if int(driver.partition(".")[0]) < _OLDEST_DRIVER_BRANCH:
            draft.obstacles.append(
                f"Driver {driver} is too old to qualify. "
                f"Set nvidia_driver_version to one of branch {_OLDEST_DRIVER_BRANCH} or later."
            )
        if state.running_kernel_driver != state.loaded_driver:
            draft.notes.append(
                f"Driver {state.loaded_driver or 'none'} is loaded, and "
                f"{state.running_kernel_driver or 'none'} is on disk. site.yml will make both {driver}. "
                "To keep the one on disk, reboot and discover it again."
            )
    else:
        draft.notes.append(f"It has no driver, so site.yml will install {unless_set.driver} and reboot it.")
    draft.obstacles += plan_driver(state, driver or unless_set.driver).obstacles

    if unless_set.kernel:  # which would override the line
        draft.variables["system_kernel_version"] = state.running_kernel
    elif unless_set.kernel_line:
        line = draft.variables["system_kernel_line"] = line_of(state.running_kernel)
        if line != unless_set.kernel_line:
            draft.variables["system_kernel_packages"] = []
            draft.notes.append(
                f"Kernel line {line} is not the usual {unless_set.kernel_line}. No meta package will "
                "bring its fixes, unless you name one in system_kernel_packages."
            )
    toolkits = {
        state.packages[name].version for name in state.installed_packages(unless_set.toolkit_packages)
    }
    if toolkits - {unless_set.toolkit}:
        draft.notes.append(
            f"site.yml will move its container toolkit from {listing(sorted(toolkits))} "
            f"to {unless_set.toolkit}."
        )


def describe_hardware(draft: NodeDraft, state: NodeState) -> None:
    machine = draft.machine
    if len(kinds := sorted({card.pci_id for card in machine.cards})) > 1:
        names = listing(model.model if (model := card_model(each)) else each for each in kinds)
        draft.obstacles.append(f"It mixes {names}, and a profile has one model. Fit like cards.")
    answering = {gpu.bus_id for gpu in state.gpus}
    if silent := [card.bus_id for card in machine.cards if answering and card.bus_id not in answering]:
        draft.obstacles.append(
            f"The driver does not show the card at {listing(silent)}. Repair it, or set node_disabled_gpus."
        )
    if state.loaded_driver and not state.gpus:
        draft.notes.append(
            f"Its cards' limits could not be read ({state.gpu_error}). "
            "If someone has lowered them, lower power_limit_watts too."
        )
    draft.notes += _link_notes(machine)
    # One disk of a mirror would leave the other with a stale system that may boot.
    if len(system := [disk for disk in machine.disks if disk.holds_root]) == 1 and system[0].serial:
        draft.variables["install_os_disk_serial"] = system[0].serial
    if set_aside := len(machine.host.gpus) - len(machine.cards):
        draft.notes.append(f"Not counted: {set_aside} of its GPUs, on vfio-pci. Budget their watts by hand.")
    if not state.read_as_root:
        draft.notes.append(
            "Without root, DIMMs and supplies cannot be read. Add -K if sudo asks for a password."
        )


def _link_notes(machine: Machine) -> Iterator[str]:
    for number, card in enumerate(machine.cards):
        model, best = card_model(card.pci_id), card.best_link
        if best is None:
            yield f"The PCIe link of GPU {number} could not be read."
        elif card.width_now and card.width_now < best.width:
            yield (
                f"GPU {number} has {card.width_now} of its {best.width} lanes now. It will not qualify "
                "unless it has them all under load: reseat it, or lower `pcie` in its profile."
            )
        elif model and best.width < model.link_width:
            yield f"The slot of GPU {number} has {best.width} of the card's {model.link_width} lanes."
