"""Decisions that the run and the verdict share: which cards may be loaded, how, and at what limits."""

import itertools

from qual.catalog import card_model
from qual.measurements import Copy, GpuMeasurements, Measurements, MemoryTest
from qual.settings import Level, RunSettings

LIMIT_TOLERANCE_WATTS = 1
# A display server keeps a little memory on every card, and does no work that would spoil a rate.
_DISPLAY_MIB = 512
_UNEXPLAINED_MIB = 1024
# Each is followed by as long a pause. Short ones give many edges; after a long pause the clocks have dropped.
_BURST_SECONDS = (0.2, 0.2, 0.2, 0.2, 0.5, 0.5, 1.5)
_MEMORY_MIB_BESIDE_OTHERS = 1024
_COPY_SECONDS_PER_GIB = 60  # enough for a Gen1 x1 link to be measured, not timed out, with the default slack


def other_users(gpu: GpuMeasurements) -> list[str]:
    """Who else is at work on the card."""
    processes = gpu.processes or []
    users = [
        process.description + ("" if process.used_mib is None else f" with {process.used_mib:,} MiB")
        for process in processes
        if process.compute or (process.used_mib or 0) > _DISPLAY_MIB
    ]
    unexplained_mib = (gpu.memory_used_mib or 0) - sum(process.used_mib or 0 for process in processes)
    if not users and unexplained_mib > _UNEXPLAINED_MIB:
        return [f"a process that is not visible from here, with {unexplained_mib:,} MiB"]
    return users


def limit_to_set_watts(settings: RunSettings, gpu: GpuMeasurements) -> float | None:
    """The limit that this run sets. A profile only ever lowers one, and an agent's is left alone."""
    if settings.observe or settings.expected_limits_watts:
        return None
    if settings.power_limit_watts is not None:
        return settings.power_limit_watts
    if settings.profile and (gpu.limit_before_watts or 0) > settings.profile.power_limit_watts:
        return settings.profile.power_limit_watts
    return None


def full_limit_watts(settings: RunSettings, gpu: GpuMeasurements) -> float | None:
    """What a run under an agent asks for, in whole watts and as near as the card goes."""
    watts = settings.power_limit_watts or (settings.profile and settings.profile.power_limit_watts)
    if not watts:
        return None
    lowest, highest = gpu.limit_range_watts or (watts, watts)
    return int(min(max(watts, lowest), highest))


def run_limit_watts(gpu: GpuMeasurements) -> float | None:
    """The limit held for the run. Under an agent, a card that lends is below it until it is loaded."""
    return gpu.limit_wanted_watts if gpu.share_watts else gpu.limit_watts


def expected_limits_watts(settings: RunSettings, gpu_count: int) -> list[float] | None:
    """The agent's limit for each card; None where a missing card leaves it unclear whose is whose."""
    limits = settings.expected_limits_watts or []
    if len(limits) == gpu_count:
        return limits
    return limits[:1] * gpu_count if len(limits) > gpu_count and len(set(limits)) == 1 else None


def limit_holds(gpu: GpuMeasurements) -> bool:
    """The card is at or under the limit wanted of it, if any is."""
    if gpu.limit_wanted_watts is None:
        return True
    return gpu.limit_watts is not None and gpu.limit_watts <= gpu.limit_wanted_watts + LIMIT_TOLERANCE_WATTS


def agent_limits_hold(settings: RunSettings, gpus: list[GpuMeasurements]) -> bool:
    """The cards share circuits, so one above its agent's limit means no load on any."""
    if not settings.expected_limits_watts:
        return True
    if expected_limits_watts(settings, len(gpus)) is None:
        return False
    return all(limit_holds(gpu) for gpu in gpus if gpu.limit_watts is not None)


def visible_devices(gpus: list[GpuMeasurements], users_choice: str | None) -> str:
    """CUDA_VISIBLE_DEVICES for a worker. CUDA starts every card it sees, and one that hangs stops it."""
    uuids = [str(gpu.uuid) for gpu in gpus]
    if users_choice is None:
        return ",".join(uuids)
    entries = tuple(entry.strip() for entry in users_choice.split(",") if entry.strip())
    if not all(entry.startswith("GPU-") for entry in entries):
        return users_choice  # only CUDA knows which cards its numbers mean
    return ",".join(uuid for uuid in uuids if uuid.startswith(entries))


def unseen_bus_ids(seen: Measurements) -> list[str]:
    """GPUs that the kernel lists and the driver does not name. A container sees all of its host's."""
    named = {gpu.bus_id for gpu in seen.gpus}
    return [gpu.bus_id for gpu in (seen.host.gpus if seen.host else []) if gpu.bus_id not in named]


def placed(seen: Measurements) -> list[GpuMeasurements]:
    """The cards with their slots. Those that never answered get the addresses left, if as many are."""
    cards = [gpu.model_copy() for gpu in seen.gpus]
    nameless, unseen = [gpu for gpu in cards if not gpu.bus_id], unseen_bus_ids(seen)
    if len(nameless) == len(unseen):
        for gpu, bus_id in zip(nameless, unseen, strict=True):
            gpu.bus_id = bus_id
        cards.sort(key=lambda gpu: str(gpu.bus_id).zfill(16))
    slots = {gpu.bus_id: gpu.slot for gpu in (seen.host.gpus if seen.host else [])}
    for index, gpu in enumerate(cards):
        gpu.index, gpu.slot = index, slots.get(gpu.bus_id or "")
    return cards


def copy_seconds(settings: RunSettings) -> float:
    return 5 + _COPY_SECONDS_PER_GIB * settings.buffer_mib / 1024


def copied_intact(gpu: GpuMeasurements) -> bool:
    """Only such cards copy to each other, so that damage on the way is not blamed on a neighbour."""
    results: list[Copy | MemoryTest] = [*gpu.copies.values(), *([gpu.memory] if gpu.memory else [])]
    return not any(result.words_wrong or not result.counts_add_up for result in results)


def peer_paths(indices: list[int]) -> list[tuple[int, int]]:
    """Each card sends to both neighbours in a ring, which tells a bad sender from a bad receiver."""
    ring = zip(indices, indices[1:] + indices[:1], strict=True)
    return sorted({path for a, b in ring if a != b for path in ((a, b), (b, a))})


def bursts(seconds: float) -> list[tuple[float, float]]:
    """Start and end of each burst of the load steps."""
    planned, now = [], 0.0
    for length in itertools.cycle(_BURST_SECONDS):
        planned.append((now, min(now + length, seconds)))
        if (now := round(now + 2 * length, 3)) >= seconds:
            break
    return planned


def memory_cap_mib(settings: RunSettings, gpu: GpuMeasurements) -> int | None:
    """Taking all that is free would starve another user, or the host where the two share their memory."""
    if other_users(gpu) or gpu.memory_mib is None:
        return min(settings.memory_mib or _MEMORY_MIB_BESIDE_OTHERS, _MEMORY_MIB_BESIDE_OTHERS)
    return settings.memory_mib


def service_limit_watts(settings: RunSettings, gpu: GpuMeasurements) -> float | None:
    """The limit whose cost the sweep finds: the profile's or the model's, unless a lower one is held."""
    model = card_model(gpu.pci_id)
    named = settings.profile.power_limit_watts if settings.profile else model and model.rated_watts
    held = run_limit_watts(gpu)
    return held and min(held, named or held)


def sweep_limits_watts(settings: RunSettings, gpu: GpuMeasurements) -> list[float]:
    """From the limit held for the run downwards. Nothing for a card that someone else uses."""
    held = run_limit_watts(gpu)
    if not (held and gpu.limit_range_watts and gpu.limit_before_watts) or other_users(gpu):
        return []
    top = service_limit_watts(settings, gpu) or held
    # Some boards take 10 W, where nothing runs.
    wanted_lowest = settings.profile.power_floor_watts if settings.profile else top // 3
    top, lowest = (min(max(watts, gpu.limit_range_watts[0]), held) for watts in (top, wanted_lowest))
    steps = settings.effort.sweep_limits - 1
    between = [round(lowest + (top - lowest) * step / steps) for step in range(1, steps)]
    return sorted({held, top, *between, lowest}, reverse=True)


def earlier_limit_to_try_watts(settings: RunSettings, gpu: GpuMeasurements) -> float | None:
    """The limit that the card had before the profile lowered it. No card ever goes above that."""
    lowered_by_profile = settings.power_limit_watts is None and limit_to_set_watts(settings, gpu)
    return gpu.limit_before_watts if lowered_by_profile and settings.level is not Level.quick else None
