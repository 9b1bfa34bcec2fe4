"""The event log on disk, in SQLite. Losing it loses history, and nothing else."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

_FORMAT = 1
_SCHEMA = f"""
    CREATE TABLE IF NOT EXISTS events (
        node TEXT, kind TEXT, gpu INTEGER, slot INTEGER, id INTEGER, seconds REAL, gpus TEXT, text TEXT,
        PRIMARY KEY (node, kind, gpu, slot)
    ) WITHOUT ROWID;
    PRAGMA user_version = {_FORMAT};
"""
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

Row = tuple[str, str, int, int, int, float, str, str]
_ROW_TYPES = (str, str, int, int, int, float, str, str)


class EventFileError(Exception):
    pass


class EventFile:
    """A row takes the place of the one in its slot, so the file stops growing. For one thread at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._database: sqlite3.Connection | None = None

    def read(self) -> list[Row]:
        """Oldest first."""
        try:
            with closing(self._connect()) as database:
                rows = database.execute("SELECT * FROM events ORDER BY id").fetchall()
        except (sqlite3.Error, OSError, UnicodeError) as error:
            raise self._give_up(error) from None
        return [row for row in rows if tuple(map(type, row)) == _ROW_TYPES]

    def write(self, rows: Iterable[Row], *, anew: bool) -> None:
        try:
            self._database = self._database or self._connect()
            with self._database as database:
                if anew:
                    database.execute("DELETE FROM events")
                database.executemany("REPLACE INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
        except (sqlite3.Error, OSError) as error:
            raise self._give_up(error) from None

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self.path, timeout=1, check_same_thread=False)
        try:
            if (found := database.execute("PRAGMA user_version").fetchone()[0]) not in (0, _FORMAT):
                raise EventFileError(f"it has format {found}, not {_FORMAT}")
            # A power cut may take the last events, and leaves the rest whole.
            database.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {_SCHEMA}")
        except BaseException:
            database.close()
            raise
        return database

    def _give_up(self, error: Exception) -> EventFileError:
        """A damaged file is moved aside, so that the next write starts a new one."""
        self.close()
        if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE and not isinstance(
            error, OSError
        ):
            try:
                aside = self.path.replace(self.path.with_suffix(".damaged"))
            except OSError as second:
                return EventFileError(f"{error}; {second.strerror}")
            return EventFileError(f"{error}; it is now {aside.name}")
        return EventFileError(str(error))
