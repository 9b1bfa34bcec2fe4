"""Trace files and folders to one workload. A file's content tells its format."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from qual.errors import InputError
from qual.words import binary_size, printable
from rackwright.bench.workloads import arrivals
from rackwright.bench.workloads.model import Session, Workload
from rackwright.bench.workloads.tracefile import (
    MAX_BYTES,
    NAME_A_TRACE,
    TAKE_A_PART,
    Ledger,
    json_records,
    read_text,
)
from rackwright.bench.workloads.weka import WekaReader
from rackwright.words import listing

SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv")
_JSON_START = re.compile(r"\s*[{\[]")


def read_workload(paths: Sequence[Path]) -> Workload:
    """Every request as recorded. The notes count whatever had to be changed or left out."""
    reader = _Reader()
    named = listing(paths)
    try:
        files = [file for path in paths for file in _files_in(path, reader.ledger)]
        if sum(file.stat().st_size for file in files) > MAX_BYTES:
            raise InputError(f"{named}: the trace is over {binary_size(MAX_BYTES)}. {TAKE_A_PART}")
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. {NAME_A_TRACE}") from None
    for file in files:
        reader.add(file)
    workload = reader.workload(printable(listing((path.absolute().name for path in paths), most=3)))
    if not workload.sessions:
        raise InputError(
            f"{named}: the trace has no request. Give one that has, or none for generated sessions."
        )
    return workload


def _files_in(path: Path, ledger: Ledger) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = []
    for entry in sorted(path.iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.suffix.lower() in SUFFIXES and not entry.is_dir():
            files.append(entry)
        else:
            ledger.remark("Inner folders and files of other kinds, which are not read")
    if not files:
        raise InputError(f"{path}: no file in it ends in {listing(SUFFIXES)}. Name the folder that has them.")
    return files


class _Reader:
    def __init__(self) -> None:
        self.ledger = Ledger()
        self._weka = WekaReader(self.ledger)
        self._arrivals: list[arrivals.Arrival] = []
        self._format = ""

    def add(self, path: Path) -> None:
        text = read_text(path)
        if not text or text.isspace():
            raise InputError(f"{path}: it is empty. Copy it again, or leave it out.")
        if not _JSON_START.match(text):
            self._arrivals += arrivals.azure_arrivals(text, path, self.ledger)
            self._keep_to("Azure", path)
            return
        self.ledger.expect(text.count('"input_length"'), path)  # before an array is parsed whole
        records = json_records(text, path)
        if (first := next(records, None)) is None:
            return
        place, record = first
        if "requests" in record:
            self._keep_to("weka", path)
            for place, record in chain([first], records):
                self._weka.add(record, place)
        elif "input_length" in record or "output_length" in record:
            self._keep_to("Mooncake", path)
            self._arrivals += arrivals.mooncake_arrivals(chain([first], records), self.ledger)
        else:
            cause = 'it has neither "requests", as a weka session has, nor Mooncake\'s "input_length"'
            raise InputError(f"{place}: {cause}. docs/reference/workloads.md shows the formats.")

    def workload(self, name: str) -> Workload:
        if self._format == "weka":
            sessions = tuple(_named_apart(self._weka.sessions))
            block_tokens, span = self._weka.block_tokens, self._weka.blocks_span_sessions
        else:
            sessions = tuple(arrivals.sessions_of(self._arrivals, name))
            block_tokens, span = arrivals.MOONCAKE_BLOCK_TOKENS, self._format == "Mooncake"
        return Workload(name, sessions, block_tokens, span, self.ledger.notes())

    def _keep_to(self, found: str, path: Path) -> None:
        if self._format not in ("", found):
            cause = f"its format is {found}, and that of the files before it {self._format}"
            raise InputError(f"{path}: {cause}. Replay one format at a time.")
        self._format = found


def _named_apart(sessions: Sequence[Session]) -> Iterator[Session]:
    """A name salts its session's prompts, so namesakes would share a cache."""
    taken: set[str] = set()
    namesakes: Counter[str] = Counter()
    for session in sessions:
        name = session.name
        while name in taken:
            namesakes[session.name] += 1
            name = f"{session.name}-{namesakes[session.name] + 1}"
        taken.add(name)
        yield replace(session, name=name)
