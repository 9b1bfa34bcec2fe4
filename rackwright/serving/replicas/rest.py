"""Which replicas leave their cards to jobs. The agent writes the scheduler's wish, and replicas read it."""

import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from rackwright.files import write_atomically
from rackwright.power.job_marks import Marks
from rackwright.power.timing import uptime_seconds


class Rests:
    """All is under /run, and has a term: without a scheduler every replica serves that has its cards."""

    def __init__(self, root: Path) -> None:
        self._folder, self._marks = root / "run/rackwright-serving", Marks(root)
        self._asked = self._folder / "rest.json"

    def ask(self, slots: Collection[int], seconds: float) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        asked = {"format": 1, "slots": sorted(slots), "until_uptime_seconds": uptime_seconds() + seconds}
        write_atomically(self._asked, json.dumps(asked) + "\n")

    def is_asked(self, slot: int) -> bool:
        with suppress(OSError, ValueError, KeyError):
            asked = json.loads(self._asked.read_bytes())
            return bool(slot in asked["slots"] and uptime_seconds() < asked["until_uptime_seconds"])
        return False

    def job_on(self, gpus: Collection[int]) -> str | None:
        jobs = self._marks.all().items()
        return next(
            (f"Slurm job {job} of {mark.user}" for job, mark in jobs if set(mark.gpus) & set(gpus)), None
        )

    def note(self, slot: int, *, rests: bool) -> None:
        """For the metrics, and for the drain and the upgrade, which must not wait for it to answer."""
        if rests:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self._folder / f"{slot}.resting").touch()
        else:
            (self._folder / f"{slot}.resting").unlink(missing_ok=True)

    def noted_slots(self) -> list[int]:
        return sorted(int(path.stem) for path in self._folder.glob("[0-9]*.resting"))
