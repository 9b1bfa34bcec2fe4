"""A demand curve from a CSV file: a row for each step, and a column for each service."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from qual.errors import InputError
from qual.user_files import read_limited
from rackwright.schedule.file.schema import MAX_STEPS
from rackwright.spreadsheet import DELIMITERS, sheet_text, tidy
from rackwright.words import listing

MAX_BYTES = 2 << 20
_MAX_LINES_ABOVE_HEADER = 20
_MOST_ROWS = _MAX_LINES_ABOVE_HEADER + 1 + MAX_STEPS
_INDEX_TITLE = re.compile(r"|#|(step|time|timestamp|hour|date|start)s?\b.*")
_ANY_SERVICE = ("demand", "gpus")

Row = tuple[int, list[str]]  # its line, and its cells


class DemandSheet:
    """Raises InputError."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: it is not a plain file. Name a CSV file.")
        content = read_limited(
            path,
            MAX_BYTES,
            if_unreadable="Give its path from the schedule file's folder.",
            if_larger="Keep one row for each step.",
        )
        self._path, text = path, sheet_text(content, path)
        try:
            self._tables = [_rows(text, delimiter) for delimiter in DELIMITERS]
        except csv.Error as error:
            raise InputError(f"{path}: it is not valid CSV ({error}). Save it as CSV again.") from None
        if min(map(len, self._tables)) > _MOST_ROWS:
            raise InputError(f"{path}: it has more than {MAX_STEPS:,} rows. Keep one for each step.")

    def column(self, service: str) -> list[tuple[int, str]]:
        """The line and text of each cell below the service's name, or of a file that is one bare column."""
        for title in (service.lower(), *_ANY_SERVICE):
            for rows in sorted(self._tables, key=lambda rows: -sum(len(cells) for _, cells in rows[:50])):
                if (column := self._below(title, rows)) is not None:
                    return column
        rows = max(self._tables, key=lambda rows: len(rows[0][1]) if rows else 0)
        if all(len(cells) == 1 for _, cells in rows) and (not rows or _cell(rows[0][1], 0)[:1].isdigit()):
            return [(line, _cell(cells, 0)) for line, cells in rows]
        found = listing(repr(each[:40]) for each in rows[0][1] if not _INDEX_TITLE.fullmatch(each.lower()))
        raise InputError(
            f"{self._path}: no column is titled {service!r}{found and f', only {found}'}. "
            "Title one so, or `demand`."
        )

    def _below(self, title: str, rows: Sequence[Row]) -> list[tuple[int, str]] | None:
        for at, (line, cells) in enumerate(rows[: _MAX_LINES_ABOVE_HEADER + 1]):
            titles = list(map(_title, cells))
            if titles.count(title) > 1:
                raise InputError(
                    f"{self._path}:{line}: two columns are titled {title!r}. Remove or rename one."
                )
            if title in titles:
                column = titles.index(title)
                if longer := next((line for line, row in rows[at:] if any(row[len(cells) :])), None):
                    raise InputError(
                        f"{self._path}:{longer}: it has more cells than the header. Give whole numbers only."
                    )
                return [(line, _cell(row, column)) for line, row in rows[at + 1 :]]
        return None


def _cell(cells: Sequence[str], column: int) -> str:
    return tidy(cells[column][:300]) if column < len(cells) else ""


def _title(cell: str) -> str:
    return re.sub(r" ?\(.*\)$", "", tidy(cell[:300]).lower())


def _rows(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    rows = ((reader.line_num, cells) for cells in reader)
    filled = (row for row in rows if "".join(row[1]).strip() and not row[1][0].startswith("# "))
    return list(islice(filled, _MOST_ROWS + 1))
