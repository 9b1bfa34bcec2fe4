"""Put addresses, and counters that are missing, down to cards."""

from collections.abc import Callable, Iterator

from qual.logs.lines import same_device
from qual.measurements import GpuMeasurements, Measurements
from qual.report import numbered


def card_of(bus_id: str | None, gpus: list[GpuMeasurements]) -> GpuMeasurements | None:
    """By its own address, or else by that of another of its functions."""
    exact = [gpu for gpu in gpus if bus_id and gpu.bus_id == bus_id]
    cards = exact or [gpu for gpu in gpus if same_device(gpu.bus_id, bus_id)]
    return cards[0] if len(cards) == 1 else None


def gaps_by_card(seen: Measurements, gaps: Callable[[GpuMeasurements], Iterator[str]]) -> Iterator[str]:
    """One sentence for each gap, naming the tested cards that have it. A run under way has no gaps yet."""
    cards: dict[str, list[int]] = {}
    for gpu in seen.gpus:
        if gpu.counters_after or (gpu.loads and not seen.unfinished_step):
            for gap in gaps(gpu):
                cards.setdefault(gap, []).append(gpu.index)
    for gap, numbers in cards.items():
        yield f"{numbered(numbers)}: {gap}."
