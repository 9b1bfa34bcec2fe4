"""What the readers of all formats share: a file's text, its JSON records, and a tally for the notes."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from qual.errors import InputError
from qual.user_files import decode, read_limited
from qual.words import printable
from rackwright.bench.workloads.model import Turn

MAX_BYTES = 1 << 30
MAX_REQUESTS = 1_000_000
MAX_TOKENS = 10_000_000
MAX_SECONDS = 10**10
NAME_A_TRACE = "Name a trace file, or a folder of them."
TAKE_A_PART = "Replay a part of it, such as its first lines or some of its files."
_BETWEEN_RECORDS = re.compile(r"\s*")

Record = TypeVar("Record", bound=BaseModel)
Numbering = Callable[[Iterable[int | str]], tuple[int, ...]]


def _no_truth_value(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


Tokens = Annotated[int, Field(ge=0, le=MAX_TOKENS), BeforeValidator(_no_truth_value)]
Seconds = Annotated[float, Field(ge=-MAX_SECONDS, le=MAX_SECONDS, allow_inf_nan=False)]
Hashes = Annotated[list[int] | list[str], Field(union_mode="left_to_right")]


class Ledger:
    """Numbers the blocks of one workload, and counts all that could not be taken as recorded."""

    def __init__(self) -> None:
        self._numbers = count()
        self._requests = 0
        self._remarks: Counter[str] = Counter()

    def numbering(self) -> Numbering:
        """For one scope of hashes. It also saves memory: all turns then point at the same integers."""
        numbers: dict[int | str, int] = defaultdict(self._numbers.__next__)
        return lambda hashes: tuple(map(numbers.__getitem__, hashes))

    def turn(
        self, input_tokens: int, output_tokens: int, blocks: tuple[int, ...] = (), pause_seconds: float = 0.0
    ) -> Turn:
        self._requests += 1
        if not input_tokens:
            self.remark("Requests recorded with no input, which send one token")
        if not output_tokens:
            self.remark("Requests recorded with no output, which ask for one token")
        return Turn(max(1, input_tokens), max(1, output_tokens), blocks, pause_seconds)

    def expect(self, requests: int, place: object) -> None:
        if self._requests + requests > MAX_REQUESTS:
            raise InputError(f"{place}: the trace has over {MAX_REQUESTS:,} requests. {TAKE_A_PART}")

    def whole_blocks(
        self, hashes: Hashes | None, input_tokens: int, block_tokens: int, numbering: Numbering
    ) -> tuple[int, ...]:
        whole = input_tokens // block_tokens
        if whole and not hashes:
            self.remark("Requests with no hash_ids, which share no prefix")
        elif hashes and len(hashes) > whole + 1:
            self.remark(
                f"Requests with more hash_ids than {block_tokens}-token blocks, whose last are unused"
            )
        return numbering(hashes[:whole]) if hashes else ()

    def remark(self, what: str) -> None:
        self._remarks[what] += 1

    def notes(self) -> tuple[str, ...]:
        return tuple(f"{what}: {times:,}." for what, times in self._remarks.items())


def read_text(path: Path) -> str:
    content = read_limited(path, MAX_BYTES, if_unreadable=NAME_A_TRACE, if_larger=TAKE_A_PART)
    text = decode(content, path, errors="replace")
    if "\0" in text:
        raise InputError(f"{path}: it is not text. Unpack it if it is compressed; save a workbook as CSV.")
    return text


def json_records(text: str, path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object with its place, whether the file is one object, JSON Lines or an array."""
    decoder = json.JSONDecoder()
    line, counted, end = 1, 0, 0
    while (start := _next_record(text, end)) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cure = "Correct it, or copy the file again if it was cut short."
            cause = f"it is not valid JSON ({error.msg}: column {error.colno})"
            raise InputError(f"{path}:{error.lineno}: {cause}. {cure}") from None
        except (RecursionError, ValueError):
            raise InputError(
                f"{path}:{line}: it is nested too deep, or a number is too long. Correct it."
            ) from None
        for at, record in enumerate(value if isinstance(value, list) else [value]):
            place = f"{path}: item {at + 1}" if isinstance(value, list) else f"{path}:{line}"
            if not isinstance(record, dict):
                raise InputError(f"{place}: it is not a JSON object. Write each record as {{...}}.")
            yield place, record


def validated(kind: type[Record], record: object, place: str) -> Record:
    try:
        return kind.model_validate(record)
    except ValidationError as error:
        first = error.errors()[0]
    name = first["loc"][0] if first["loc"] else "it"
    if first["type"] == "missing":
        raise InputError(f'{place}: it has no "{name}". Add it. See docs/reference/workloads.md.')
    cause = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    raise InputError(printable(f"{place}: {name} has {first['input']!r:.40}, but {cause}. Correct it."))


def _next_record(text: str, start: int) -> int:
    space = _BETWEEN_RECORDS.match(text, start)
    return space.end() if space else start
