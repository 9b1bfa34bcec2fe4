"""Which of an inventory's files get new hosts, and replacing those files safely."""

import difflib
import fcntl
import io
import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import yaml
from ansible import constants

from qual.errors import InputError
from rackwright.arrival.yaml_text import Hosts, InventoryText, UneditableError
from rackwright.files import write_atomically
from rackwright.site.places import short_path
from rackwright.site.sources import YAML_SUFFIXES, hosts_files
from rackwright.site.variables import NODES_GROUP


@dataclass(frozen=True)
class Draft:
    path: Path
    before: str
    after: str

    def diff(self) -> str:
        name = short_path(str(self.path))
        before, after = (io.StringIO(text, newline=None).readlines() for text in (self.before, self.after))
        # With no context, since a neighbour's line may hold a password.
        return "\n".join(line.rstrip("\n") for line in difflib.unified_diff(before, after, name, name, n=0))


class _Place(NamedTuple):
    file: Path
    keys: tuple[str, ...]
    host_count: int  # -1 with no `hosts` key


class HostsFiles:
    """The files of an inventory that Ansible has read with no complaint."""

    def __init__(self, sources: Sequence[str]) -> None:
        self._texts: dict[Path, InventoryText] = {}
        self._refusals: list[str] = []
        self._places: dict[str, list[_Place]] = defaultdict(list)
        self._children: dict[str, set[str]] = defaultdict(set)
        for source in sources or constants.DEFAULT_HOST_LIST:
            for path in hosts_files(Path(source).expanduser().absolute()):
                self._read(path)
        self._name = ", ".join(map(short_path, sources or constants.DEFAULT_HOST_LIST))

    def _read(self, path: Path) -> None:
        text = _inventory_text(path)
        if isinstance(text, str):
            self._refusals.append(f"{short_path(str(path))}: {text}")
            return
        self._texts[path] = text
        for keys, group in text.groups():
            hosts = group.entry("hosts")
            self._places[keys[-1]].append(_Place(path, keys, len(hosts[1].entries) if hosts else -1))
            if len(keys) > 1:
                self._children[keys[-3]].add(keys[-1])

    def subgroups(self) -> set[str]:
        """The groups below gpu_nodes, at any depth."""
        found, left = set[str](), [NODES_GROUP]
        while left:
            new = self._children[left.pop()] - found
            found |= new
            left += new
        return found

    def drafts(self, hosts_by_group: Mapping[str, Hosts]) -> list[Draft]:
        """Each group is gpu_nodes or one of `subgroups`. Nothing is written, and nothing is validated."""
        by_file: dict[Path, dict[tuple[str, ...], Hosts]] = defaultdict(dict)
        for group, hosts in hosts_by_group.items():
            if hosts:
                place = self._place_of(group)
                by_file[place.file][place.keys] = hosts
        drafts = []
        for path, hosts_at in by_file.items():
            try:
                drafts.append(Draft(path, self._texts[path].text, self._texts[path].with_hosts(hosts_at)))
            except UneditableError as error:
                place_text = f"{short_path(str(path))}:{error.line}"
                raise InputError(f"{place_text}: {error}. Write it out as a mapping.") from None
        return drafts

    def _place_of(self, group: str) -> _Place:
        if places := self._places[group]:
            return max(places, key=lambda place: place.host_count)
        if self._refusals or not self._texts:
            cure = f"it has no YAML file. Add hosts.yml, with the line `{NODES_GROUP}:`."
            raise InputError("\n".join(self._refusals) or f"{self._name}: {cure}")
        return _Place(next(iter(self._texts)), (group,), -1)


def _inventory_text(path: Path) -> InventoryText | str:
    """Or why it cannot be edited, and the cure."""
    try:
        content = path.read_bytes()
    except OSError as error:
        return f"{error.strerror}. Check its owner and mode."
    if content.startswith(b"$ANSIBLE_VAULT"):
        return "it is encrypted. Run `ansible-vault decrypt` on it, import, and encrypt it again."
    if path.suffix in YAML_SUFFIXES and not content.startswith(b"#!"):
        with suppress(yaml.YAMLError, UnicodeDecodeError):
            text = InventoryText(content.decode())
            if text.root.kind in ("block", "flow", "null") and not text.root.entry("plugin"):
                return text
    return (
        "only a YAML or JSON inventory in UTF-8 can be edited, not INI, TOML, a script or a plugin's. "
        f"Put a hosts.yml with the line `{NODES_GROUP}:` beside it, and name their folder with -i."
    )


def texts_of(drafts: Iterable[Draft]) -> dict[Path, str]:
    """As `read_inventory` takes them."""
    return {draft.path.resolve(): draft.after for draft in drafts}


def write_drafts(drafts: Sequence[Draft]) -> None:
    """Replaces each file whole, behind any symlink, and none if one has changed since it was read."""
    targets = {draft.path.resolve(): draft for draft in drafts}
    try:
        with ExitStack() as locks:
            for folder in sorted({path.parent for path in targets}):
                descriptor = os.open(folder, os.O_RDONLY)
                locks.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            for path, draft in targets.items():
                _check_replaceable(path, draft)
            for path, draft in targets.items():
                status = path.stat()
                write_atomically(path, draft.after, mode=stat.S_IMODE(status.st_mode))
                with suppress(PermissionError):  # only root may give a file away
                    os.chown(path, -1, status.st_gid)
                    os.chown(path, status.st_uid, -1)
    except OSError as error:
        names = ", ".join(short_path(str(path)) for path in targets)
        raise InputError(f"{names}: cannot write ({error.strerror}). Mend that, and run again.") from None


def _check_replaceable(path: Path, draft: Draft) -> None:
    name = short_path(str(path))
    if path.read_bytes() != draft.before.encode():
        raise InputError(f"{name}: it changed meanwhile, so nothing was written. Run again.")
    if not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
        raise InputError(f"{name}: it or its folder is read-only, so nothing was written. Check their modes.")
