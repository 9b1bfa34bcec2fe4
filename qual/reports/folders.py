"""A fleet on disk: one folder of reports for each node."""

import contextlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from qual.errors import InputError
from qual.report import Report
from qual.reports.files import read_report
from qual.reports.history import earlier_runs
from qual.verdicts.digest import RunDigest, digest

_SIGNS_OF_A_NODE = ("history", "report.html", "report.xml", "report.json")  # the last as a broken link


@dataclass(frozen=True)
class StoredFleet:
    """All by folder name. The reports have no samples, and a damaged one hides no other."""

    reports: dict[str, Report] = field(default_factory=dict)
    present: dict[str, RunDigest] = field(default_factory=dict)
    earlier: dict[str, list[RunDigest]] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)

    @property
    def runs(self) -> list[RunDigest]:
        return [*self.present.values(), *(run for runs in self.earlier.values() for run in runs)]


def read_stored_fleet(folder: Path) -> StoredFleet:
    stored, nodes = StoredFleet(), []
    with contextlib.suppress(OSError):
        nodes = sorted(entry for entry in folder.iterdir() if entry.name != "history")
    for node in nodes:
        path = node / "report.json"
        if runs := earlier_runs(node):
            stored.earlier[node.name] = runs
        try:
            stored.reports[node.name] = report = read_report(path, samples=False)
            stored.present[node.name] = digest(report)
        except InputError as error:
            if not isinstance(error.__context__, FileNotFoundError | NotADirectoryError):
                # Without the folder, so that the page is the same wherever the reports lie.
                stored.unreadable[node.name] = str(error).replace(str(path), path.name, 1)
            elif any(os.path.lexists(node / name) for name in _SIGNS_OF_A_NODE):
                stored.unreadable[node.name] = (
                    "report.json is missing. If the node is gone for good, move its folder away."
                )
    return stored
