"""A spreadsheet's CSV file as rows of text. It knows nothing of the inventory."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from string import ascii_lowercase

from qual.errors import InputError
from rackwright.site.model import MAX_NODES

MAX_BYTES = 20_000_000
COLUMNS = ("name", "address", "profile", "group", "feed_a", "feed_b")
FEED_COLUMNS = tuple(f"feed_{letter}" for letter in ascii_lowercase)
_OTHER_TITLES = {
    "name": ("hostname", "nodename", "node", "host"),
    "address": ("ipaddress", "ip", "ansiblehost"),
    "profile": ("nodeprofile",),
    "group": ("powergroup",),
}
_DELIMITERS = ",;\t|"
_MAX_LINES_ABOVE_HEADER = 100
_BLANKS = ("-", "\N{EN DASH}", "\N{EM DASH}", "n/a")
_TOTAL = re.compile(r"(grand |sub-?)?totals?\b( .*|:.*)?|sum:?", re.IGNORECASE)
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SAVE_AS = 'In the spreadsheet, save it as "CSV UTF-8", and import that file.'


@dataclass(frozen=True)
class Row:
    line: int
    cells: Mapping[str, str]  # by column, without the blank ones
    unread: Sequence[tuple[str, str]] = ()  # the title and cell of each other column

    @property
    def name(self) -> str:
        return self.cells.get("name", "")


@dataclass(frozen=True, order=True)
class Mistake:
    line: int
    message: str  # cause and cure


@dataclass(frozen=True)
class Sheet:
    rows: Sequence[Row]
    mistakes: Sequence[Mistake]  # in lines that could not be made into rows
    ignored_columns: Sequence[str]


def read_sheet(path: Path) -> Sheet:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Name a CSV file.") from None
    return parse_sheet(content, str(path))


def parse_sheet(content: bytes, place: str) -> Sheet:
    lines = io.StringIO(_decoded(content, place), newline=None).readlines()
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
    if not 0 < len(rows) + len(mistakes) <= MAX_NODES:
        count = len(rows) + len(mistakes)
        raise InputError(f"{place}: it has {count} rows below its header. List 1 to {MAX_NODES} nodes.")
    return Sheet(rows, mistakes, [titles[index] for index in others if titles[index]])


def tidy(cell: str) -> str:
    """As it looks: without the invisible characters and odd spaces that pasting brings along."""
    if not cell.isascii():
        cell = "".join(each for each in cell if unicodedata.category(each) != "Cf")
        cell = unicodedata.normalize("NFKC", re.sub("[\u2010\u2011]", "-", cell))
    # Both forms make a spreadsheet keep a cell such as 007 as text.
    return re.sub(r"""^="(.*)"$|^'(?!.*'$)(.*)""", r"\1\2", " ".join(cell.split()))


def _is_remark(name: str) -> bool:
    return name.startswith("#") or bool(_TOTAL.fullmatch(name))


def _decoded(content: bytes, place: str) -> str:
    if content.startswith(_WORKBOOK_STARTS):
        raise InputError(f"{place}: it is a workbook (.xlsx, .xls, .ods or .numbers), not CSV. {_SAVE_AS}")
    if len(content) > MAX_BYTES:
        raise InputError(f"{place}: it is over {MAX_BYTES // 10**6} MB. Remove the other columns.")
    is_utf_16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ["utf-16"] if is_utf_16 else ["utf-8-sig", "cp1252"]:
        with suppress(UnicodeDecodeError):
            if "\0" not in (text := content.decode(encoding)):
                return text
    raise InputError(f"{place}: it is not text in UTF-8, UTF-16 or Windows-1252. {_SAVE_AS}")


def _find_header(lines: Sequence[str], place: str) -> tuple[int, str]:
    """The line and delimiter that give the most of our columns. A title above it may well say "Name"."""
    declared = re.match(r'"?sep=(.)', lines[0], re.IGNORECASE) if lines else None
    best_count, best = 0, None
    for start in range(min(len(lines), _MAX_LINES_ABOVE_HEADER + 1)):
        for delimiter in (declared[1].strip('"') if declared else "") + _DELIMITERS:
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
