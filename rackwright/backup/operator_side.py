"""The part of a backup and of a restore that belongs to the machine that runs Ansible."""

import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from qual.errors import InputError
from rackwright.backup.content import Content
from rackwright.files import write_atomically
from rackwright.power import operator
from rackwright.serving.gateway import keys
from rackwright.words import listing


def keys_folder(inventory_dir: Path) -> Path:
    return inventory_dir / operator.FOLDER_NAME / keys.FOLDER_NAME


def ignored_folder(path: Path) -> Path:
    """Makes it if it is not there, for its owner alone and ignored by Git."""
    try:
        if not path.exists():
            path.mkdir(mode=0o700)
            write_atomically(path / ".gitignore", "*\n")
    except OSError as error:
        raise InputError(f"{path}: cannot make it ({error.strerror}). Check the folder above it.") from None
    return path


def gaps(content: Content) -> Iterator[str]:
    """What a backup that is being taken lacks."""
    if "register.sqlite" not in content.databases:
        yield "Warning: the controller's register is missing or damaged, so the backup has none."
    hashes = content.key_record.hashes if content.key_record else {}
    held = {keys.hash_of(key) for key in content.client_keys.values()}
    if absent := [name for name, digest in hashes.items() if digest not in held]:
        yield f"This machine has no key file for {listing(absent)}. The backup has their hashes only."


def restore_keys(inventory_dir: Path, content: Content, working_clients: Collection[str]) -> list[str]:
    """Returns a note for each change."""
    folder, notes = keys_folder(inventory_dir), []
    held = keys.read_keys(folder)
    new_keys = {name: content.client_keys[name] for name in working_clients}
    new_keys = {name: key for name, key in new_keys.items() if held.get(name) != key}
    if not new_keys:
        return []
    ignored_folder(folder.parent)
    if replaced := sorted(new_keys.keys() & held.keys()):
        kept_in = Path(tempfile.mkdtemp(prefix="replaced-", dir=folder))
        for name in replaced:
            keys.key_file(folder, name).rename(keys.key_file(kept_in, name))
        notes.append(f"The keys that it replaced are in {kept_in}.")
    keys.store_keys(folder, keys.KeyPlan(keys.KeyRecord(), new_keys, [], []))
    return [f"The keys of {listing(new_keys)} are back in {folder}.", *notes]
