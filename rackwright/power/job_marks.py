"""A file for each Slurm job on this node, from its prolog to its epilog.

It keeps replicas off the job's cards and reboots away from the node, also between its GPU processes.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rackwright.files import write_atomically


@dataclass(frozen=True)
class Mark:
    user: str
    gpus: list[int] = field(default_factory=list)
    uuids: list[str] = field(default_factory=list)
    slurm_numbers: list[str] = field(default_factory=list)  # what Slurm calls them


class Marks:
    def __init__(self, root: Path = Path("/")) -> None:
        self.folder = root / "run/rackwright-jobs"

    def all(self) -> dict[str, Mark]:
        marks = {}
        for path in self.folder.glob("[0-9]*"):
            with suppress(FileNotFoundError):
                stored = json.loads(path.read_bytes())
                marks[path.name] = Mark(**{key: stored[key] for key in Mark.__annotations__})
        return marks

    def gpus(self) -> set[int]:
        return {number for mark in self.all().values() for number in mark.gpus}

    def put(self, job: str, mark: Mark) -> None:
        self.folder.mkdir(exist_ok=True)
        self.folder.chmod(0o755)  # the job's tasks read it
        write_atomically(self.folder / job, json.dumps({"format": 1} | asdict(mark)) + "\n")

    def remove(self, job: str) -> None:
        (self.folder / job).unlink(missing_ok=True)
