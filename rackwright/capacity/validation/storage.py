"""The folder of a validation: its evidence, which is also its progress, and its page."""

import fcntl
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import from_json

from qual.errors import InputError, describe_invalid
from qual.files import prepare_folder, writing_to
from qual.user_files import read_limited
from qual.words import printable
from rackwright.capacity.validation.evidence import Evidence
from rackwright.capacity.validation.page import evidence_page
from rackwright.files import write_atomically

_MOST_BYTES = 256 << 20
BEGIN_AGAIN = "Leave out --resume to begin again; the earlier evidence is kept."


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
        cure = "Give the --out of the run to resume."
        content = read_limited(self.json, _MOST_BYTES, if_unreadable=cure, if_larger=BEGIN_AGAIN)
        try:
            fields = from_json(content, allow_inf_nan=False)
            if isinstance(fields, dict) and fields.get("format") != 1:
                raise InputError(f"{self.json}: its format is not 1. Resume with the release that wrote it.")
            return Evidence.model_validate(fields)
        except ValueError as error:
            cause = describe_invalid(error) if isinstance(error, ValidationError) else error
            raise InputError(printable(f"{self.json}: it is damaged ({cause}). {BEGIN_AGAIN}")) from None

    def read_unfinished(self) -> Evidence:
        earlier = self.read()
        if earlier.outcome in ("approved", "refused"):
            raise InputError(f"{self.json}: that run is finished, and was {earlier.outcome}. {BEGIN_AGAIN}")
        return earlier
