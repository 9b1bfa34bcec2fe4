"""Traces of single requests, each with its time of arrival: Mooncake's JSON Lines and Azure's CSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from qual.errors import InputError
from rackwright.bench.workloads.model import Session, Turn
from rackwright.bench.workloads.tracefile import MAX_TOKENS, Hashes, Ledger, Tokens, validated

MOONCAKE_BLOCK_TOKENS = 512
AZURE_COLUMNS = ("TIMESTAMP", "ContextTokens", "GeneratedTokens")
_MAX_LINES_ABOVE_HEADER = 100
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# 1.000 is left out: it is one or a thousand, by the country.
_WHOLE_NUMBER = re.compile(r"(\d{1,9}|\d{1,3}(?:[,'\s]\d{3}){1,2})(?:[.,]00?)?", re.ASCII)


class Arrival(NamedTuple):
    microseconds: int | None  # whole, since a float of seconds since 1970 would blur them
    turn: Turn


class _MooncakeRow(BaseModel):
    timestamp: float | None = Field(default=None, ge=0, le=1e13, allow_inf_nan=False)  # milliseconds
    input_length: Tokens
    output_length: Tokens
    hash_ids: Hashes | None = None


def mooncake_arrivals(records: Iterable[tuple[str, dict[str, Any]]], ledger: Ledger) -> Iterator[Arrival]:
    numbering = ledger.numbering()  # each file numbers its hashes from 0
    for place, record in records:
        row = validated(_MooncakeRow, record, place)
        if "session_id" in record:
            ledger.remark("Requests with a session_id, which is not used")
        if row.timestamp is None:
            ledger.remark("Requests with no timestamp, which start when a user is free")
        blocks = ledger.whole_blocks(row.hash_ids, row.input_length, MOONCAKE_BLOCK_TOKENS, numbering)
        microseconds = None if row.timestamp is None else round(row.timestamp * 1000)
        yield Arrival(microseconds, ledger.turn(row.input_length, row.output_length, blocks))


def azure_arrivals(text: str, path: Path, ledger: Ledger) -> Iterator[Arrival]:
    ledger.expect(text.count("\n", 0, -1) or text.count("\r", 0, -1), path)
    lines = io.StringIO(text, newline=None)
    header_line, delimiter, titles = _find_header(lines, path)
    columns = [titles.index(name.lower()) for name in AZURE_COLUMNS]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if not "".join(row).strip() or row[0].startswith("#") or _titles(row) == titles:
                continue
            place = f"{path}:{header_line + reader.line_num}"
            if len(row) <= max(columns) or "".join(row[len(titles) :]).strip():
                cure = f"Fill it in, and put quotes around a cell that holds {delimiter!r}."
                raise InputError(
                    f"{place}: the header has {len(titles)} cells, and this row {len(row)}. {cure}"
                )
            when, context, generated = (row[at].strip() for at in columns)
            turn = ledger.turn(
                _tokens(context, "ContextTokens", place), _tokens(generated, "GeneratedTokens", place)
            )
            yield Arrival(_microseconds(when, place), turn)
    except csv.Error as error:
        place = f"{path}:{header_line + reader.line_num}"
        raise InputError(f"{place}: it is not valid CSV ({error}). Look for a stray quote.") from None


def sessions_of(arrivals: list[Arrival], place: str) -> list[Session]:
    """In order of time, counted from the earliest."""
    times = [each.microseconds for each in arrivals]
    stamps = [each for each in times if each is not None]
    if 0 < len(stamps) < len(times):
        cause = f"request {times.index(None) + 1} has no timestamp"
        raise InputError(f"{place}: {cause}. Give one to every request, or to none.")
    origin = min(stamps, default=0)
    sessions = [
        Session(f"request-{at}", (turn,), None if microseconds is None else (microseconds - origin) / 1e6)
        for at, (microseconds, turn) in enumerate(arrivals, 1)
    ]
    return sorted(sessions, key=lambda session: session.start_seconds or 0)


def _find_header(lines: Iterable[str], path: Path) -> tuple[int, str, list[str]]:
    wanted = {name.lower() for name in AZURE_COLUMNS}
    for number, line in enumerate(islice(lines, _MAX_LINES_ABOVE_HEADER), 1):
        for delimiter in ",;\t|":
            if wanted <= set(titles := _titles(line.split(delimiter))):
                return number, delimiter, titles
    raise InputError(
        f"{path}: it does not begin as JSON does, and no line has the columns {', '.join(AZURE_COLUMNS)}. "
        "Give Azure CSV, or weka or Mooncake JSON with nothing above it."
    )


def _titles(cells: Iterable[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]


def _tokens(cell: str, column: str, place: str) -> int:
    number = _WHOLE_NUMBER.fullmatch(" ".join(cell.split()))
    if number and (tokens := int(re.sub(r"\D", "", number[1]))) <= MAX_TOKENS:
        return tokens
    raise InputError(f"{place}: {column} is {cell!r:.40}. Write a whole number from 0 to {MAX_TOKENS}.")


def _microseconds(cell: str, place: str) -> int:
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        cure = "Write it as 2023-11-16 18:15:46.68; a spreadsheet keeps that only in a column of text."
        raise InputError(f"{place}: TIMESTAMP is {cell!r:.40}. {cure}") from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
