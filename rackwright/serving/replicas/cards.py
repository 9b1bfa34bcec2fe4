"""A replica's cards: which they are today, who is on them, and whether its engine is."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from qual.errors import UnavailableError
from qual.hardware.nvml import Gpu, GpuProcess, Nvml, NvmlError
from qual.numbering import bus_ids_by_number
from rackwright.serving.replicas.records import Policy

# Less than a CUDA context, and more than an idle card's use moves by.
MIN_ENGINE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Card:
    number: int
    uuid: str
    used_bytes: int
    our_bytes: int  # of processes in the containers that were asked about
    others: tuple[GpuProcess, ...]


def read_cards(
    numbers: Collection[int], bound: Sequence[str], policy: Policy, container_ids: Collection[str]
) -> list[Card]:
    """`bound` is the agent's bus ID for each GPU number."""
    with _nvml() as nvml:
        present = {gpu.bus_id: gpu for gpu in nvml.gpus()}
        bus_ids = bus_ids_by_number(list(present), policy.gpu_count, policy.disabled_gpus, bound) or bound
        by_number = {number: present[bus_id] for number, bus_id in enumerate(bus_ids) if bus_id in present}
        for number in numbers:
            if number not in by_number:
                raise UnavailableError(
                    f"GPU {number} does not answer. Repair it, or add it to node_disabled_gpus."
                )
        return [_card(number, by_number[number], container_ids) for number in sorted(numbers)]


def others_work(cards: Sequence[Card]) -> str:
    """Empty if there is none."""
    return ", ".join(f"{process} on GPU {card.number}" for card in cards for process in card.others)


def without_engine(before: Sequence[Card], now: Sequence[Card]) -> list[int]:
    """Where NVML lists no process of ours, as inside a container, the rise in used memory counts."""
    return [
        card.number
        for earlier, card in zip(before, now, strict=True)
        if (card.our_bytes or card.used_bytes - earlier.used_bytes) < MIN_ENGINE_BYTES
    ]


@contextmanager
def _nvml() -> Iterator[Nvml]:
    try:
        with Nvml() as nvml:
            yield nvml
    except NvmlError as error:
        raise UnavailableError(f"NVML {error}") from None


def _card(number: int, gpu: Gpu, container_ids: Collection[str]) -> Card:
    # One that /proc does not show is ending, or in another pid namespace, where it may well be ours.
    seen = [(each, cgroup) for each in gpu.processes() if each.compute and (cgroup := _cgroup(each.pid))]
    ours = [each for each, cgroup in seen if any(container in cgroup for container in container_ids)]
    return Card(
        number=number,
        uuid=gpu.uuid,
        used_bytes=gpu.memory_bytes()[0],
        our_bytes=sum(each.used_bytes or 0 for each in ours),
        others=tuple(each for each, _ in seen if each not in ours),
    )


def _cgroup(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/cgroup").read_text(errors="replace")
    except OSError:
        return ""
