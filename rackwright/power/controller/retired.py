"""The names of retired nodes: a file for each, with the CA, so that they outlast the register.

The inventory knows them too. These stop someone whose copy of it is older from bringing one back.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

from qual.errors import InputError, RackwrightError
from rackwright.files import remove_durably, write_atomically
from rackwright.words import listing


class Retired:
    def __init__(self, config_dir: Path) -> None:
        self._folder = config_dir / "retired"

    def add(self, name: str, held_watts: Sequence[float] = ()) -> bool:
        """`held_watts` are the limits that its cards may have when it next boots."""
        if self._path(name).exists():
            return False
        self._store(name, held_watts)
        return True

    def note_cleaned(self, name: str) -> None:
        if self._held_watts(name):
            self._store(name, ())

    def remove(self, name: str, share_watts: Sequence[float] | None) -> bool:
        """`share_watts` are those that it will get. None: its disk no longer holds the old ones."""
        if not self._path(name).exists():
            return False
        if share_watts is not None and _exceeds(held_watts := self._held_watts(name), share_watts):
            raise RackwrightError(
                f"{name}: it was retired dead, so it would boot and serve at up to {max(held_watts):g} W "
                f"a card, and there is room for {min(share_watts):g} W. Erase or replace its system disk, "
                f"and add -e reinstate_erased={name}."
            )
        remove_durably(self._path(name))
        return True

    def refuse_any(self, names: Iterable[str]) -> None:
        if not self._folder.exists():
            return
        if retired := [name for name in names if self._path(name).exists()]:
            raise InputError(
                f"{listing(retired)}: retired, but not listed in your inventory's retired.txt. Add a line "
                "with the name there, or remove the node from the inventory. To bring it back, run "
                f"`ansible-playbook playbooks/reinstate.yml -e reinstate_nodes={','.join(retired)}`."
            )

    def _held_watts(self, name: str) -> list[float]:
        try:
            return [float(each) for each in json.loads(self._path(name).read_bytes()).get("held_watts", ())]
        except (ValueError, TypeError, AttributeError):
            raise InputError(f"{self._path(name)}: the file is damaged. Restore it from a backup.") from None

    def _store(self, name: str, held_watts: Sequence[float]) -> None:
        self._folder.mkdir(exist_ok=True)
        write_atomically(
            self._path(name), json.dumps({"format": 1, "node": name, "held_watts": held_watts}) + "\n"
        )

    def _path(self, name: str) -> Path:
        return self._folder / f"{quote(name, safe='')[:240]}.json"


def _exceeds(held_watts: Sequence[float], share_watts: Sequence[float]) -> bool:
    if len(held_watts) != len(share_watts):
        return max(held_watts, default=0) > min(share_watts)
    return any(held > share for held, share in zip(held_watts, share_watts, strict=True))
