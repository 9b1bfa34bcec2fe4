"""A spreadsheet's CSV file as rows of text. It knows nothing of the inventory."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from string import ascii_lowercase

from qual.errors import InputError
from qual.user_files import read_limited
from rackwright.site.model import MAX_NODES
from rackwright.spreadsheet import DELIMITERS, sheet_text, tidy

MAX_BYTES = 20 << 20
COLUMNS = ("name", "address", "profile", "group", "feed_a", "feed_b")
FEED_COLUMNS = tuple(f"feed_{letter}" for letter in ascii_lowercase)
_OTHER_TITLES = {
    "name": ("hostname", "nodename", "node", "host"),
    "address": ("ipaddress", "ip", "ansiblehost"),
    "profile": ("nodeprofile",),
    "group": ("powergroup",),
}
_MAX_LINES_ABOVE_HEADER = 100
_BLANKS = ("-", "\N{EN DASH}", "\N{EM DASH}", "n/a")
_TOTAL = re.compile(r"(grand |sub-?)?totals?\b( .*|:.*)?|sum:?", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    line: int
    cells: Mapping[str, str]  # by column, without the blank ones
    unread: Sequence[tuple[str, str]] = ()  # the title and cell of each other column

    @property
    def name(self) -> str:
        return self.cells.get("name", "")


@dataclass(frozen=True)
class Mistake:
    line: int
    message: str  # cause and cure


@dataclass(frozen=True)
class Sheet:
    rows: Sequence[Row]
    mistakes: Sequence[Mistake]  # in lines that could not be made into rows
    ignored_columns: Sequence[str]


def read_sheet(path: Path) -> Sheet:
    content = read_limited(
        path, MAX_BYTES, if_unreadable="Name a CSV file.", if_larger="Remove the other columns."
    )
    return parse_sheet(content, str(path))


def parse_sheet(content: bytes, place: str) -> Sheet:
    lines = io.StringIO(sheet_text(content, place), newline=None).readlines()
    start, delimiter = _find_header(lines, place)
    records = _records(lines, start, delimiter, place)
    _, titles = next(records)
    columns = _columns(titles)
    _check_titles(titles, columns, f"{place}:{start + 1}")
    others = [index for index in range(len(titles)) if index not in columns.values()]
    rows, mistakes = [], []
    for line, record in records:
        cells = {
            column: record[index]
            for column, index in columns.items()
            if index < len(record) and record[index] and record[index].lower() not in _BLANKS
        }
        if not cells or record == titles or _is_remark(cells.get("name", "")):
            continue
        if record[0].startswith("#") and len(record) < len(titles):  # typed, unlike "#1" in a first column
            continue
        if any(record[len(titles) :]):
            cure = f"Put quotes around a cell that holds {delimiter!r}, or give the column a title."
            mistakes.append(Mistake(line, f"it has more cells than the header. {cure}"))
        else:
            unread = [(titles[index], record[index]) for index in others if index < len(record)]
            rows.append(Row(line, cells, unread))
        if len(rows) + len(mistakes) > MAX_NODES:
            raise InputError(f"{place}: it has more than {MAX_NODES:,} rows. List only the new nodes.")
    if not rows and not mistakes:
        raise InputError(f"{place}: it has 0 rows below its header. Add one for each node.")
    return Sheet(rows, mistakes, [titles[index] for index in others if titles[index]])


def _is_remark(name: str) -> bool:
    return name.startswith("#") or bool(_TOTAL.fullmatch(name))


def _find_header(lines: Sequence[str], place: str) -> tuple[int, str]:
    """The line and delimiter that give the most of our columns. A title above it may well say "Name"."""
    declared = re.match(r'"?sep=(.)', lines[0], re.IGNORECASE) if lines else None
    best_count, best = 0, None
    for start in range(min(len(lines), _MAX_LINES_ABOVE_HEADER + 1)):
        for delimiter in (declared[1].strip('"') if declared else "") + DELIMITERS:
            with suppress(csv.Error):
                record = next(
                    csv.reader(lines[start : start + 10], delimiter=delimiter, skipinitialspace=True)
                )
                columns = _columns([tidy(cell) for cell in record])
                if "name" in columns and len(columns) > best_count:
                    best_count, best = len(columns), (start, delimiter)
    if best is None:
        raise InputError(f'{place}: no line has a column "name". Begin with the line {",".join(COLUMNS)}')
    return best


def _records(lines: Sequence[str], start: int, delimiter: str, place: str) -> Iterator[tuple[int, list[str]]]:
    # Strict, since a stray quote would otherwise swallow the rows after it in silence.
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for record in reader:
            if any(record):  # a sheet may end with a million empty rows
                yield line, [tidy(cell) for cell in record]
            line = start + reader.line_num + 1
    except csv.Error as error:
        cure = 'Close the quotes at the end of their cell, and write a quote inside it as "".'
        raise InputError(f"{place}:{line}: the row is not valid CSV ({error}). {cure}") from None


def _key(title: str) -> str:
    """Without case, spacing, punctuation, or a remark in brackets."""
    return re.sub(r"\(.*\)|[\W_]", "", title.lower())


def _columns(titles: Sequence[str]) -> dict[str, int]:
    keys = [_key(title) for title in titles]
    columns = {}
    for column in (*_OTHER_TITLES, *FEED_COLUMNS):
        if found := [key for key in (_key(column), *_OTHER_TITLES.get(column, ())) if key in keys]:
            columns[column] = keys.index(found[0])
    return columns


def _check_titles(titles: Sequence[str], columns: Mapping[str, int], place: str) -> None:
    """A column that is ignored by mistake would leave its cells blank, and blank cells are filled in."""
    used = {_key(titles[index]) for index in columns.values()}
    missing = {_key(column): column for column in COLUMNS if column not in columns}
    problems = []
    for index, title in enumerate(titles):
        if index in columns.values():
            continue
        if _key(title) in used:
            problems.append(f"{place}: there are two columns {title!r}. Remove or rename one.")
        elif alike := get_close_matches(_key(title), missing, n=1, cutoff=0.8):
            cure = f'Did you mean "{missing[alike[0]]}"? If not, give it another title.'
            problems.append(f"{place}: unknown column {title!r}. {cure}")
    if problems:
        raise InputError("\n".join(problems))
