"""What a step reports, and the record that lets a later run take back only what we gave."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..files import write_atomically

RECORDS = Path("/var/lib/rackwright/extras")


class ObstacleError(Exception):
    """It stops one person or one mount, and not the others. Its text has the cause and the cure."""


@dataclass
class Outcome:
    steps: list[str] = field(default_factory=list)  # done, or due in a dry run
    notes: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)


def module_result(work: Callable[[], Outcome], prefix: str = "") -> dict[str, Any]:
    """An obstacle is no failure yet: the action plugin decides at which stage it is one."""
    try:
        return asdict(work())
    except (ObstacleError, OSError) as error:
        return asdict(Outcome(obstacles=[f"{prefix}{error}"]))


def text_of(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def keep_text(path: Path, text: str, mode: int = 0o644) -> None:
    """Whole or not at all. With no text, there is no file."""
    if not text:
        path.unlink(missing_ok=True)
    elif text != text_of(path):
        path.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
        write_atomically(path, text, mode=mode)  # sudo and the shells pass over its hidden draft


def read_record(name: str) -> dict[str, Any]:
    path = RECORDS / f"{name}.json"
    try:
        record = json.loads(text_of(path) or '{"format": 1, "given": {}}')
        if record["format"] == 1:
            return dict(record["given"])
    except (ValueError, KeyError, TypeError):
        pass
    raise ObstacleError(
        f"{path} is damaged, or from a later Rackwright. Restore it, or delete it: what it lists then counts "
        "as not ours, and is no longer taken back."
    )


def keep_record(name: str, given: Mapping[str, Any]) -> None:
    """While a node has any record, site.yml looks at its extras."""
    text = json.dumps({"format": 1, "given": given}, indent=2, sort_keys=True) + "\n"
    keep_text(RECORDS / f"{name}.json", text if given else "")
