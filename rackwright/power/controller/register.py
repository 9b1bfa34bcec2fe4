"""The fleet on disk, in SQLite. A change is one transaction, and is durable before any agent hears of it."""

import fcntl
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from qual.errors import InputError, UnavailableError
from rackwright.power.controller.fleet import Account, Fleet, Layout, Membership

_FORMAT = 1
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE fleet (name TEXT PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE accounts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE members (name TEXT PRIMARY KEY, json TEXT NOT NULL);
    PRAGMA user_version = {_FORMAT};
    COMMIT;
"""
# Each is a field of `Fleet`: one row of table `fleet`, or a table with a row for each node.
_ROWS: dict[str, TypeAdapter[Any]] = {
    "epoch": TypeAdapter(int),
    "layout": TypeAdapter(Layout),
    "unaccounted": TypeAdapter(frozenset[str]),
    "highest_lease_watts": TypeAdapter(int),
}
_TABLES: dict[str, TypeAdapter[Any]] = {"accounts": TypeAdapter(Account), "members": TypeAdapter(Membership)}


class Register:
    def __init__(self, database: sqlite3.Connection, path: Path, blank: Fleet) -> None:
        self._database, self._path = database, path
        database.execute("PRAGMA synchronous = EXTRA")
        found_format = database.execute("PRAGMA user_version").fetchone()[0]
        if found_format == 0:
            database.executescript(_SCHEMA)
        elif found_format != _FORMAT:
            raise InputError(f"{path}: it has format {found_format}, not {_FORMAT}. Upgrade Rackwright.")
        stored = self._read()
        if stored is None:
            self._write(None, blank)
        self.fleet = stored or blank

    def commit(self, fleet: Fleet) -> None:
        """If the write fails, `self.fleet` stays as it was."""
        try:
            self._write(self.fleet, fleet)
        except sqlite3.Error as error:
            raise UnavailableError(f"{self._path}: cannot write ({error}). Check the disk.") from None
        self.fleet = fleet

    def _read(self) -> Fleet | None:
        rows = self._rows("fleet")
        if not rows:
            return None
        rows.setdefault("highest_lease_watts", "0")
        fields = {name: kind.validate_json(rows.get(name, "")) for name, kind in _ROWS.items()}
        for table, kind in _TABLES.items():
            fields[table] = {name: kind.validate_json(text) for name, text in self._rows(table).items()}
        return Fleet(**fields)

    def _rows(self, table: str) -> dict[str, str]:
        return dict(self._database.execute(f"SELECT name, json FROM {table}"))

    def _write(self, old: Fleet | None, new: Fleet) -> None:
        with self._database:
            for name, kind in _ROWS.items():
                if getattr(new, name) is not getattr(old, name, None):
                    self._put("fleet", name, kind.dump_json(getattr(new, name)))
            for table, kind in _TABLES.items():
                self._write_table(table, kind, getattr(old, table, {}), getattr(new, table))

    def _write_table(
        self, table: str, kind: TypeAdapter[Any], old: Mapping[str, Any], new: Mapping[str, Any]
    ) -> None:
        for name in old.keys() - new.keys():
            self._database.execute(f"DELETE FROM {table} WHERE name = ?", [name])
        for name, value in new.items():
            if value is not old.get(name) and value != old.get(name):
                self._put(table, name, kind.dump_json(value))

    def _put(self, table: str, name: str, json: bytes) -> None:
        self._database.execute(f"REPLACE INTO {table} VALUES (?, ?)", [name, json.decode()])


@contextmanager
def open_register(state_dir: Path, blank: Fleet) -> Iterator[Register]:
    """`blank` is where a new register starts."""
    state_dir.mkdir(parents=True, exist_ok=True)
    path = state_dir / "register.sqlite"
    with (state_dir / "lock").open("w") as lock, closing(sqlite3.connect(path)) as database:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            register = Register(database, path, blank)
        except BlockingIOError:
            raise InputError(f"{state_dir}: another controller is using it. Stop that one first.") from None
        except (sqlite3.DatabaseError, ValidationError) as error:
            raise InputError(
                f"{path}: cannot read the register ({str(error).splitlines()[0]}). If it is damaged, move it "
                "away and run site.yml: the controller recovers from the agents' reports."
            ) from None
        yield register
