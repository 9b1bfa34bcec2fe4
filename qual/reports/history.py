"""Earlier reports, each whole in a folder of its own under history/."""

import contextlib
import hashlib
import os
import shutil
from datetime import UTC
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from qual.errors import InputError
from qual.files import write_if_changed, writing_to
from qual.measurements import Record
from qual.reports.files import read_report
from qual.verdicts.digest import RunDigest, digest, in_utc

_FILES = ("report.html", "report.xml", "report.json")


class _Index(Record):
    """Only a cache: the kept reports say which runs there are."""

    format: Literal[1] = 1
    runs: dict[str, RunDigest]


def _read_index(history: Path) -> _Index:
    try:
        known = _Index.model_validate_json((history / "index.json").read_bytes()).runs
    except (OSError, ValidationError):
        known = {}
    index = _Index(runs={})
    with contextlib.suppress(OSError):
        for entry in sorted(history.iterdir()):
            with contextlib.suppress(OSError, InputError):
                if (path := entry / "report.json").is_file():
                    index.runs[entry.name] = known.get(entry.name) or digest(read_report(path, samples=False))
    return index


def earlier_runs(folder: Path) -> list[RunDigest]:
    """Oldest first. A damaged one is left out."""
    return sorted(_read_index(folder / "history").runs.values(), key=lambda run: run.started_at)


def _name(path: Path) -> str:
    """By start and content, so that keeping a report twice makes one copy, and no other is overwritten."""
    with path.open("rb") as file:
        content_hash = hashlib.file_digest(file, "sha256").hexdigest()[:8]
    try:
        started_at = in_utc(read_report(path, samples=False).measurements.started_at).astimezone(UTC)
    except (InputError, OverflowError):
        return f"damaged-{content_hash}"
    return f"{started_at:%Y%m%dT%H%M%SZ}-{content_hash}"


def keep_earlier(folder: Path) -> None:
    """Copy the folder's report, if it has one, under history/."""
    if not os.path.lexists(folder):
        return
    with writing_to(folder):
        if not (folder / "report.json").is_file():
            return
        history = folder / "history"
        kept = history / _name(folder / "report.json")
        kept.mkdir(parents=True, exist_ok=True)
        for name in _FILES:
            if (folder / name).is_file():
                _copy(folder / name, kept / name)
        write_if_changed(history / "index.json", _read_index(history).model_dump_json().encode())


def _copy(source: Path, target: Path) -> None:
    """Synced, since the original is about to be replaced, and the run may cut the power."""
    with source.open("rb") as original, target.open("wb") as copy:
        shutil.copyfileobj(original, copy)
        copy.flush()
        os.fsync(copy.fileno())
