"""Brings a model's files into the node's store."""

import contextlib
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from qual.errors import InputError, UnavailableError
from rackwright.serving.weights import store as stores
from rackwright.serving.weights.draft import Draft
from rackwright.serving.weights.facts import facts_in
from rackwright.serving.weights.hub import Hub
from rackwright.serving.weights.lookup import Found, copies_of, look_up
from rackwright.serving.weights.mounts import missing_mount_above
from rackwright.serving.weights.selection import select
from rackwright.serving.weights.source import SourceError, UnreachableError, Wanted, size_text
from rackwright.site.served import Model

SPARE_BYTES = 1_000_000_000  # a full system disk would stop the power agent too


@contextlib.contextmanager
def _explained(model: Model, store: Path) -> Iterator[Wanted]:
    try:
        yield Wanted.of(model.model_dump())
    except SourceError as error:
        kind = UnavailableError if isinstance(error, UnreachableError) else InputError
        raise kind(f"{model.source}: {error}") from error
    except OSError as error:
        raise UnavailableError(
            f"{model.source}: it cannot be stored in {store}: {error.strerror}. "
            "Check that disk, or set serving_dir to a folder on another."
        ) from error


def stored_folder(model: Model, store: Path) -> Path | None:
    """What `fetch_weights` would return, if it has nothing to copy."""
    with _explained(model, store) as wanted:
        if not copies_of(wanted, store):
            return None
        with look_up(wanted, store, Hub()) as found:
            return found.folder


def fetch_weights(model: Model, store: Path, hub: Hub, say: Callable[[str], object] = lambda _: None) -> Path:
    """The folder that holds the model. `say` is given lines of progress."""
    with _explained(model, store) as wanted:
        if missing := missing_mount_above(store):
            raise SourceError(
                f"it belongs in {store}, but nothing is mounted at {missing}. "
                "Mount the disk that /etc/fstab lists there, or remove its line."
            )
        # Closed to other users: weights may be private. A container is given one folder inside it.
        store.mkdir(mode=0o700, parents=True, exist_ok=True)
        with stores.locked(store), look_up(wanted, store, hub) as found:
            if found.warning:
                say(found.warning)
            folder = found.folder or _copy(found, wanted, store, say)
            if copies_of(wanted, store)[0] != folder:
                (folder / stores.RECORD).touch()
            return folder


def _copy(found: Found, wanted: Wanted, store: Path, say: Callable[[str], object]) -> Path:
    facts_in(found, wanted)  # refuses what is no model, before the long copy
    files = found.selection.files
    draft = Draft(store / stores.UNFINISHED / stores.request_key(wanted), files)
    earlier, folder = stores.contents(store), store / stores.folder_name(wanted, files)
    has_checksums = all(file.checksum for file in files)
    draft.share_with(each for each in earlier if has_checksums or each.wanted == wanted)
    if (free_bytes := shutil.disk_usage(store).free) < draft.missing_bytes + SPARE_BYTES:
        raise SourceError(
            f"it needs {size_text(draft.missing_bytes)} more, and {size_text(SPARE_BYTES)} to spare, "
            f"but {store} has {size_text(free_bytes)} free. "
            "Make room there, or set scratch_disk_device or serving_dir."
        )
    say(f"{wanted.source}: copying {size_text(draft.missing_bytes)} to {folder}")
    draft.fill(found.source, say)
    if not wanted.is_on_hub and select(found.source, wanted) != found.selection:
        raise UnreachableError("its files changed while they were copied. Run again once they are final.")
    if folder.exists():  # but has lost a file
        stores.discard(folder)
    draft.publish(folder, stores.record_of(wanted, files, found.source.version))
    return folder
