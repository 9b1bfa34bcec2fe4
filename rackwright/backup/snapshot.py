"""Reading the control host's state, while the controller runs."""

import re
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from qual.errors import InputError
from rackwright.backup.content import AUTHORITY_FILE, EVENTS, REGISTER, Content, Places
from rackwright.files import read_if_present
from rackwright.power.controller.authority import load_authority
from rackwright.power.controller.certified import Certified
from rackwright.power.controller.fleet import Fleet
from rackwright.power.controller.register import open_register
from rackwright.serving.gateway.keys import KeyRecord

_LOCK_SECONDS = 30


def take(places: Places) -> Content:
    """Refuses a damaged CA: a backup of it would only seem to be one."""
    load_authority(places.authority)
    certified = Certified(places.authority)
    certified.nodes(), certified.revoked_serial_numbers()  # each raises for a damaged file
    # The databases first, so that every node in them has its certificate in the backup.
    databases = {name: image for name in (REGISTER, EVENTS) if (image := image_of(places.state / name))}
    record = read_if_present(places.key_record)
    return Content.model_validate(
        {
            "created_at": datetime.now(UTC),
            "authority": dict(_authority_files(places.authority)),
            "databases": databases,
            "key_record": KeyRecord.parse(record) if record else None,
        }
    )


def _authority_files(folder: Path) -> Iterator[tuple[str, bytes]]:
    for path in sorted(folder.rglob("*")):
        if re.fullmatch(AUTHORITY_FILE, name := str(path.relative_to(folder))):
            yield name, path.read_bytes()


def image_of(database: Path) -> bytes | None:
    """As of one instant, which a copy of the file is not. None if it is missing or damaged."""
    with (
        suppress(sqlite3.DatabaseError),
        closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", _LOCK_SECONDS, uri=True)) as live,
        closing(sqlite3.connect(":memory:")) as copy,
    ):
        live.backup(copy)
        if copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]:
            return copy.serialize()
    return None


def fleet_in(register_image: bytes | None) -> Fleet | None:
    if register_image:
        with tempfile.TemporaryDirectory() as folder, suppress(InputError):
            Path(folder, REGISTER).write_bytes(register_image)
            with open_register(Path(folder), Fleet(epoch=0)) as register:
                return register.fleet
    return None


def register_image(fleet: Fleet) -> bytes:
    with tempfile.TemporaryDirectory() as folder, open_register(Path(folder), fleet):
        return Path(folder, REGISTER).read_bytes()
