"""The folder of a validation: its evidence, which is also its progress, and its page."""

import fcntl
import hashlib
import itertools
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from qual.errors import InputError, describe_invalid
from qual.words import printable
from rackwright.bench.storage import prepare_folder, writing_to
from rackwright.bench.workloads.model import Workload
from rackwright.capacity.validation.evidence import Evidence, WorkloadFacts
from rackwright.capacity.validation.page import evidence_page
from rackwright.power.files import write_atomically
from rackwright.site.model import Site

_MOST_BYTES = 256 << 20
_BEGIN_AGAIN = "Leave out --resume to begin again; the earlier evidence is kept."


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.json, self.page = path, path / "validation.json", path / "validation.html"

    @contextmanager
    def held(self) -> Iterator[None]:
        prepare_folder(self.path)
        with writing_to(self.path):
            descriptor = os.open(self.path, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"{self.path}: another validation writes there. Give another --out."
                ) from None
            except OSError:
                pass  # NFS locks no folder
            yield
        finally:
            os.close(descriptor)

    def set_aside(self) -> Path | None:
        """Gives an earlier run's files the first free number. Returns where one of them went."""
        if not (earlier := [each for each in (self.page, self.json) if each.exists()]):
            return None
        stems = (f"validation-{number}" for number in itertools.count(1))
        stem = next(each for each in stems if not any(self.path.glob(f"{each}.*")))
        with writing_to(self.path):
            return [each.rename(each.with_stem(stem)) for each in earlier][-1]

    def write(self, evidence: Evidence) -> None:
        evidence.updated_at = datetime.now(UTC)
        with writing_to(self.path):
            write_atomically(self.json, evidence.model_dump_json() + "\n")
            write_atomically(self.page, evidence_page(evidence))

    def read(self) -> Evidence:
        try:
            with self.json.open("rb") as file:
                fields = json.loads(file.read(_MOST_BYTES))
            if isinstance(fields, dict) and fields.get("format") != 1:
                raise InputError(f"{self.json}: its format is not 1. Resume with the release that wrote it.")
            return Evidence.model_validate(fields)
        except FileNotFoundError:
            raise InputError(f"{self.json}: there is no run to resume. Give the --out that it had.") from None
        except OSError as error:
            raise InputError(f"{self.json}: {error.strerror}. Give the --out of the run to resume.") from None
        except (ValueError, RecursionError) as error:
            cause = describe_invalid(error) if isinstance(error, ValidationError) else error
            raise InputError(printable(f"{self.json}: it is damaged ({cause}). {_BEGIN_AGAIN}")) from None

    def read_unfinished(self) -> Evidence:
        earlier = self.read()
        if earlier.outcome in ("approved", "refused"):
            raise InputError(f"{self.json}: that run is finished, and was {earlier.outcome}. {_BEGIN_AGAIN}")
        return earlier


def require_same(earlier: Evidence, now: Evidence, place: Path) -> None:
    """Steps are compared with each other, so all must be of one site, load and standard."""
    changes = [
        *_changed_options(earlier.method, now.method),
        *_changed_options(earlier.thresholds, now.thresholds),
    ]
    if earlier.workload.digest != now.workload.digest:
        changes.append("the workload is another")
    if earlier.simulated != now.simulated:
        changes.append(f"its GPUs were {'simulated' if earlier.simulated else 'real'}")
    if earlier.site_digest != now.site_digest:
        changes.append("the inventory has changed")
    elif earlier.boundary != now.boundary:
        changes.append("the group, the model, the budget or a circuit's tightening is another")
    if changes:
        raise InputError(f"{place}: it cannot be resumed, since {'; '.join(changes)}. {_BEGIN_AGAIN}")


def _changed_options(earlier: BaseModel, now: BaseModel) -> Iterator[str]:
    for (name, before), (_, value) in zip(earlier, now, strict=True):
        if before != value:
            yield f"--{name.replace('_', '-')} was {'not given' if before is None else f'{before:g}'}"


def site_digest(site: Site) -> str:
    """A model's environment may hold secrets, which even a hash would let be guessed."""
    models = {
        name: {each: model.model_dump(exclude={"environment"}) for each, model in node.models.items()}
        for name, node in site.nodes.items()
    }
    return hashlib.sha256(json.dumps([site.model_dump(mode="json"), models]).encode()).hexdigest()


def workload_facts(workload: Workload) -> WorkloadFacts:
    digest = hashlib.sha256(repr((workload.block_tokens, workload.blocks_span_sessions)).encode())
    for session in workload.sessions:
        digest.update(repr(session.turns).encode())
    return WorkloadFacts(
        name=workload.name, sessions=len(workload.sessions), notes=workload.notes, digest=digest.hexdigest()
    )
