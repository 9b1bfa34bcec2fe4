"""What a node remembers of its upgrade. Each write is whole and on disk, so a power cut loses no step."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..files import read_if_present, remove_durably, write_atomically
from ..packages.errors import PackageError
from .change import Change, Side

FOLDER = Path("/var/lib/rackwright/upgrade")

# Each is recorded before its work begins.
Phase = Literal["draining", "installing", "installed", "rolling back", "restored"]


@dataclass(frozen=True)
class Journal:
    """It exists from before the node's first drain until the node is back in service."""

    change: Change
    first_boot_id: str
    ready_slots: list[str] = field(default_factory=list)  # the replicas that must answer again
    phase: Phase = "draining"
    settled_boot_id: str = ""  # of the boot in which the packages reached their side
    was_tested: bool = False  # or may have been, with the new versions
    failure: str = ""
    first_drain: str = ""  # the drain's record of what ran, which its undoing deletes

    @property
    def goes_back(self) -> bool:
        return self.phase in ("rolling back", "restored")

    @property
    def side(self) -> Side:
        return self.change.before if self.goes_back else self.change.after


class Records:
    def __init__(self, root: Path) -> None:
        self.folder = root / FOLDER.relative_to("/")
        self._journal, self._change = self.folder / "journal.json", self.folder / "change.json"
        self._baseline = self.folder / "baseline.json"
        self._drain = self.folder.with_name("drain.json")
        self._report = self.folder.with_name("qualification") / "report.json"

    def journal(self) -> Journal | None:
        if not self._journal.exists():
            return None
        with _intact(self._journal) as stored:
            return Journal(_change(stored.pop("change")), **stored)

    def note(self, journal: Journal) -> Journal:
        _write(self._journal, asdict(journal))
        return journal

    def close(self) -> None:
        remove_durably(self._journal)

    def planned(self) -> Change:
        with _intact(self._change) as stored:
            return _change(stored)

    def plan(self, change: Change) -> None:
        _write(self._change, asdict(change))

    def report(self) -> str:
        return read_if_present(self._report).decode(errors="replace")

    def baseline(self) -> str:
        return read_if_present(self._baseline).decode(errors="replace")

    def drain(self) -> str:
        return read_if_present(self._drain).decode(errors="replace")

    def recall_drain(self, journal: Journal) -> None:
        """A second drain would not see a workload that died on the new versions, and never start it again."""
        if journal.first_drain and not self._drain.exists():
            write_atomically(self._drain, journal.first_drain)

    def keep_baseline(self) -> None:
        write_atomically(self._baseline, self.report())


def _change(stored: dict[str, Any]) -> Change:
    before, after = Side(**stored.pop("before")), Side(**stored.pop("after"))
    return Change(before=before, after=after, **stored)


def _write(path: Path, record: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, json.dumps({"format": 1} | record, indent=2) + "\n")


@contextmanager
def _intact(path: Path) -> Iterator[dict[str, Any]]:
    damaged = PackageError(
        f"{path} is damaged, or from a later Rackwright. Run the release that wrote it. Or else put the "
        f"node right by hand from {path.parent}/packages, delete the file, and run site.yml."
    )
    try:
        stored = json.loads(read_if_present(path))
    except ValueError:
        raise damaged from None
    if not isinstance(stored, dict) or stored.pop("format", None) != 1:
        raise damaged
    try:
        yield stored
    except (KeyError, TypeError):
        raise damaged from None
