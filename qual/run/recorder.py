"""Saves a report before every step, so that even a power cut leaves one, and never an older pass."""

from pathlib import Path

from qual.measurements import Measurements
from qual.reports.files import write_report
from qual.reports.progress import Progress
from qual.verdicts import judge
from qual.verdicts.correctness import wrong_results


class Recorder:
    def __init__(self, folder: Path, progress: Progress) -> None:
        self._folder, self._progress = folder, progress
        self._wrong_cards = 0

    def tick(self, seen: Measurements) -> None:
        """A card's first wrong result is saved at once: a soak's next step can be hours away."""
        wrong_cards = sum(bool(wrong_results(gpu)) for gpu in seen.gpus)
        if wrong_cards > self._wrong_cards:
            self._wrong_cards = wrong_cards
            write_report(judge(seen), self._folder)
        self._progress.tick(seen)

    def step(self, seen: Measurements) -> None:
        write_report(judge(seen), self._folder)
        self._progress.step(seen)
