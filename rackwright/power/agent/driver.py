"""NVML for a process that opens every card every second."""

from qual.hardware.nvml import Gpu, Nvml


class LastingNvml(Nvml):
    """Reads a card's address, UUID and name once. It still asks each time whether the card is there."""

    def __init__(self) -> None:
        self._known: dict[int, Gpu] = {}

    def by_index(self, index: int, known: Gpu | None = None) -> Gpu:
        self._known[index] = card = super().by_index(index, self._known.pop(index, known))
        return card
