"""The profile of a discovered node: one that fits, or a new one. No I/O but for qual's tables."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from string import ascii_uppercase
from typing import Any

from qual.catalog import card_model, pci_ids_of
from qual.measurements import Measurements
from qual.measurements.host import Host
from qual.profile import NodeProfile, PcieLink, builtin_profiles
from qual.report import Verdict
from qual.settings import RunSettings
from qual.verdicts import configuration
from qual.words import counted
from rackwright.discovery.machine import Machine
from rackwright.provision.state import NodeState
from rackwright.site.wall import output_watts

# For a card that neither the catalog nor a driver knows. Too low a limit is safe, and the draft says so.
_UNKNOWN_CARD_WATTS = 150
_WHICH_SUPPLY = "what each supply feeds"


@dataclass(frozen=True)
class DraftProfile:
    fields: dict[str, Any]
    to_fill_in: dict[str, str]  # by field: what could not be read, and what stands there meanwhile

    @property
    def profile(self) -> NodeProfile:
        return NodeProfile.model_validate(self.fields)


def main_pci_id(machine: Machine) -> str:
    return Counter(card.pci_id for card in machine.cards).most_common(1)[0][0]


def builtin_for(machine: Machine, count: int | None = None) -> str | None:
    """The built-in profile for its cards, whether or not the rest of the machine fits it."""
    model = card_model(pci_id := main_pci_id(machine))
    for name, each in builtin_profiles().items():
        is_for_card = model and pci_id in pci_ids_of(each.gpu) and each.power_limit_watts <= model.rated_watts
        if is_for_card and count in (None, each.gpu_count):
            return name
    return None


def misfits(profile: NodeProfile, machine: Machine, state: NodeState) -> Iterator[str]:
    """Why the node would not qualify against it, or be unsafe under it."""
    if len(machine.cards) != profile.gpu_count:
        yield f"it has {counted(len(machine.cards), 'GPU')}, not {profile.gpu_count}"
    if main_pci_id(machine) not in pci_ids_of(profile.gpu) and profile.gpu != _gpu_name(machine, state):
        yield f"its cards are not {profile.gpu}"
    link, wanted = _common_link(machine), profile.pcie
    if link and wanted and (link.generation < wanted.generation or link.width < wanted.width):
        yield f"its slots give Gen{link.generation} x{link.width}, not Gen{wanted.generation} x{wanted.width}"
    if (limit_watts := _limit_watts(machine, state)) and limit_watts < profile.power_limit_watts:
        yield f"its cards are limited to {limit_watts} W, below its {profile.power_limit_watts} W"
    if machine.lowest_limit_watts and machine.lowest_limit_watts > profile.power_floor_watts:
        yield f"its cards take no limit below {machine.lowest_limit_watts} W"
    has, needs = sorted(machine.supplies_watts), sorted(each.watts for each in profile.supplies.values())
    if has and (len(has) != len(needs) or any(own < needed for own, needed in zip(has, needs, strict=True))):
        yield f"its firmware lists supplies of {_watts_list(has)}"
    yield from _host_misfits(profile, machine.host)


def _host_misfits(profile: NodeProfile, host: Host) -> Iterator[str]:
    """By qual's own judgement. It only warns of what it could not read, and of another model of CPU."""
    settings = RunSettings(profile=profile)
    seen = Measurements(node="", started_at=datetime.fromtimestamp(0, UTC), settings=settings, host=host)
    for finding in configuration.judge(seen):
        if finding.verdict is Verdict.FAIL or (finding.check == "cpu_model" and host.cpu and host.cpu.model):
            yield finding.message


def supplies_to_confirm(name: str, profile: NodeProfile, machine: Machine) -> str:
    said = "; ".join(
        f"{label}: {each.watts:g} W for GPUs {each.gpus}" + (" and the host" if each.host else "")
        for label, each in profile.supplies.items()
    )
    unread = _WHICH_SUPPLY if machine.supplies_watts else "its supplies"
    return f"{unread} could not be read. Compare the machine with {name}, which has {said}."


def draft_profile(machine: Machine, state: NodeState) -> DraftProfile:
    builtins, count = builtin_profiles(), len(machine.cards)
    for_card = builtins.get(builtin_for(machine) or "")
    like_sized = min(builtins.values(), key=lambda each: abs(each.gpu_count - count))
    to_fill_in = {
        "host_watts": "an assumption. Give what all but the GPUs draw at full load.",
        "supply_efficiency": "an assumption. Take it from the supplies' data sheet.",
    }
    limit_watts = _limit_watts(machine, state)
    if for_card and limit_watts and (state.stored_share or not state.gpus):
        limit_watts = min(limit_watts, for_card.power_limit_watts)
    if limit_watts is None:
        to_fill_in["power_limit_watts"] = "no driver or catalog knows this card. Give its rated watts."
    limit_watts = limit_watts or _UNKNOWN_CARD_WATTS
    floor_watts = max(machine.lowest_limit_watts or 0, for_card.power_floor_watts if for_card else 0)
    if not floor_watts:
        to_fill_in["power_floor_watts"] = "not read, so no card may be lowered. See `nvidia-smi -q -d POWER`."
    floor_watts = min(floor_watts or limit_watts, limit_watts)
    host_watts = round(like_sized.host_watts)
    supplies, to_fill_in["supplies"] = _supplies(machine, floor_watts, limit_watts, host_watts)
    link = _common_link(machine)
    fields: dict[str, Any] = {
        "gpu": _gpu_name(machine, state),
        "gpu_count": count,
        "pcie": link and link.model_dump(),
        "power_limit_watts": limit_watts,
        "power_floor_watts": floor_watts,
        "host_watts": host_watts,
        "supply_efficiency": like_sized.supply_efficiency,
        "supplies": supplies,
    }
    fields = {key: value for key, value in (fields | _host_parts(machine.host)).items() if value}
    draft = DraftProfile(fields, to_fill_in)
    if any(_host_misfits(draft.profile, machine.host)):  # mirroring halves what the DIMMs hold
        fields["memory"]["gib"] = _usable_gib(machine.host)
    return draft


def _gpu_name(machine: Machine, state: NodeState) -> str:
    pci_id = main_pci_id(machine)
    if model := card_model(pci_id):
        return model.key if pci_ids_of(model.key) == [pci_id] else model.model
    places = {card.bus_id for card in machine.cards if card.pci_id == pci_id}
    # A look-alike must not take the name of a card in the catalog, or qualification would fail it.
    names = (gpu.name for gpu in state.gpus if gpu.bus_id in places and not pci_ids_of(gpu.name))
    return next(names, f"PCI {pci_id}")


def _common_link(machine: Machine) -> PcieLink | None:
    links = [card.best_link for card in machine.cards if card.best_link]
    if len(links) < len(machine.cards):
        return None
    return PcieLink(
        generation=min(each.generation for each in links), width=min(each.width for each in links)
    )


def _limit_watts(machine: Machine, state: NodeState) -> int | None:
    """Adopting must not raise a limit: someone may have lowered it for the sake of a supply or a breaker."""
    model = card_model(main_pci_id(machine))
    known_watts = [round(model.rated_watts)] if model else []
    if state.stored_share is None:  # under an agent, they are a share or a loan
        known_watts += [gpu.limit_watts for gpu in state.gpus if gpu.limit_watts]
    elif not model:
        known_watts.append(max(state.stored_share.limits_watts))
    return min(known_watts, default=None)


def _supplies(
    machine: Machine, floor_watts: int, limit_watts: int, host_watts: int
) -> tuple[dict[str, Any], str]:
    count, read_watts = len(machine.cards), machine.supplies_watts
    spread: dict[str, Any] = {
        label: {
            "watts": watts,
            "gpus": [gpu for gpu in range(count) if gpu * len(read_watts) // count == place],
        }
        | _stated(host=place == 0)
        for place, (label, watts) in enumerate(zip(ascii_uppercase, read_watts, strict=False))
    }
    if 0 < len(spread) == len(read_watts) and all(
        output_watts(len(each["gpus"]) * floor_watts, host_watts, hosts=each.get("host", 0)) <= each["watts"]
        for each in spread.values()
    ):
        return spread, (
            f"the watts are the firmware's, but {_WHICH_SUPPLY} is a guess. Follow the cables. "
            "If some supplies are there for redundancy, count only the rest."
        )
    whole_watts = output_watts(count * limit_watts, host_watts, hosts=1)
    whole = {"A": {"watts": whole_watts, "gpus": list(range(count)), "host": True}}
    listed = f"the firmware's {_watts_list(read_watts)} could not carry the cards" if spread else "not read"
    return whole, (
        f"{listed}. This one is made up, and protects nothing. Give each supply's watts, and {_WHICH_SUPPLY}."
    )


def _watts_list(watts: list[int]) -> str:
    return f"{' + '.join(map(str, watts))} W"


def _usable_gib(host: Host) -> float | None:
    return host.memory_mib and (math.floor(host.memory_mib / 1024) or host.memory_mib / 1024)


def _host_parts(host: Host) -> dict[str, Any]:
    """What was not read is left out, and so is not judged."""
    dimms_mib = [] if host.virtual_machine else [dimm.size_mib or 0 for dimm in host.dimms or []]
    installed_gib = sum(dimms_mib) // 1024 if all(dimms_mib) else 0
    speeds_mbps = [
        port.speed_mbps for port in host.ports or [] if port.up and port.speed_mbps and not port.usb
    ]
    fastest_mbps = max(speeds_mbps, default=0)
    return {
        "cpu": host.cpu and _stated(model=(host.cpu.model or "")[:200], cores=host.cpu.cores),
        "memory": _stated(gib=installed_gib or _usable_gib(host), dimms=len(dimms_mib)),
        "disks": [
            _stated(kind=disk.kind if disk.kind in ("nvme", "sata") else None, gb=gb)
            for disk in host.disks or []
            if (gb := disk.size_bytes // 10**9)
        ],
        "network": _stated(gbps=fastest_mbps / 1000, ports=speeds_mbps.count(fastest_mbps)),
    }


def _stated(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}
