"""Finding the controller, and the operator's credentials, from the inventory.

Ansible takes longer to read an inventory than a budget cut takes to reach the cards. So the address is
remembered beside the credentials, for a day or until a file of the inventory changes.
"""

import hashlib
import json
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from qual.errors import RackwrightError
from rackwright.files import write_atomically
from rackwright.power import operator
from rackwright.power.client import TlsConnection

_MEMO_NAME = "controller.json"
_MEMO_SECONDS = 24 * 3600


def connect_as_operator(sources: Sequence[str], timeout_seconds: float = 10) -> TlsConnection:
    paths = [Path(each).expanduser().absolute() for each in sources or _default_sources()]
    stamp = _stamp(paths)
    for path in paths:
        folder = _folder_of(path) / operator.FOLDER_NAME
        if address := _recall(folder, stamp):
            return TlsConnection(*address, operator.credentials(folder), timeout_seconds)

    from rackwright.power.certificates import renew_if_due
    from rackwright.power.locate import locate_controller

    host, port, inventory_dir = locate_controller(sources)
    folder = inventory_dir / operator.FOLDER_NAME
    connection = TlsConnection(host, port, operator.credentials(folder), timeout_seconds)
    try:
        renew_if_due(operator.credentials(folder), connection)
    except (RackwrightError, OSError) as error:
        # The certificate may still work, and the command may be urgent.
        print(f"Warning: {folder}: the certificate is due, and was not renewed. {error}", file=sys.stderr)
        return connection
    memo = {"format": 1, "stamp": stamp, "at": time.time(), "host": host, "port": port}
    with suppress(OSError):
        write_atomically(folder / _MEMO_NAME, json.dumps(memo) + "\n")
    return connection


def _default_sources() -> list[str]:
    from ansible import constants

    return list(constants.DEFAULT_HOST_LIST)


def _folder_of(source: Path) -> Path:
    return source if source.is_dir() else source.parent


def _recall(folder: Path, stamp: str | None) -> tuple[str, int] | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        memo = json.loads((folder / _MEMO_NAME).read_bytes())
        if stamp and memo["stamp"] == stamp and 0 <= time.time() - memo["at"] < _MEMO_SECONDS:
            return str(memo["host"]), int(memo["port"])
    return None


def _stamp(sources: Sequence[Path]) -> str | None:
    """None where a file cannot be read: Ansible then says what is wrong."""
    digest = hashlib.sha256()
    try:
        for source in sources:
            variables = [_folder_of(source) / name for name in ("group_vars", "host_vars")]
            for top in [source, *filter(Path.exists, variables)]:
                for path in _files_in(top):
                    status = path.stat()
                    digest.update(repr((str(path), status.st_size, status.st_ctime_ns)).encode())
    except OSError:
        return None
    return digest.hexdigest()


def _files_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        if not child.name.startswith("."):
            yield from _files_in(child)
