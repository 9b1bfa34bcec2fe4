"""The control host's copy of the bundle. A file is there under its name only once it is whole."""

import hashlib
import os
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from .download import DeliveryError

File = Mapping[str, Any]  # name, size_bytes and sha256

_SPARE_BYTES = 1 << 30  # the controller and Prometheus write to this disk too


def absent(store: Path, sizes_bytes: Mapping[str, int]) -> list[str]:
    """Names hold a hash of the content, so a newer bundle sends only what differs."""
    return [
        name
        for name, size_bytes in sizes_bytes.items()
        if not (store / name).is_file() or (store / name).stat().st_size != size_bytes
    ]


def unused_images(store: Path, names: Collection[str]) -> list[Path]:
    """Packages stay, since a rollback needs those of the bundle before."""
    return [path for path in store.glob("images/*") if f"images/{path.name}" not in names]


def require_room(store: Path, needed_bytes: int) -> None:
    free_bytes = shutil.disk_usage(next(each for each in (store, *store.parents) if each.exists())).free
    if needed_bytes and free_bytes < needed_bytes + _SPARE_BYTES:
        raise DeliveryError(
            f"{store} on the control host needs {(needed_bytes + _SPARE_BYTES) / 1e9:.1f} GB, "
            f"and has {free_bytes / 1e9:.1f} GB free. Make room there, and run again."
        )


def take_in(store: Path, arrivals: Path, files: Sequence[File]) -> None:
    """Each waits in `arrivals` under the last part of its name."""
    for file in files:
        path = store / file["name"]
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(shutil.move(arrivals / path.name, store / ".new"))
        with draft.open("rb") as stream:
            if hashlib.file_digest(stream, "sha256").hexdigest() != file["sha256"]:
                draft.unlink()
                raise DeliveryError(
                    f"{file['name']} reached the control host damaged. "
                    "Check the bundle with `rackwright bundle --verify`, and run again."
                )
            os.fchown(stream.fileno(), os.geteuid(), os.getegid())
            os.fchmod(stream.fileno(), 0o644)
            os.fsync(stream.fileno())
        draft.replace(path)
