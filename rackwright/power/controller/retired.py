"""The names of retired nodes: a file for each, with the CA, so that they outlast the register.

The inventory knows them too. These stop someone whose copy of it is older from bringing one back.
"""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from rackwright.errors import InputError
from rackwright.power.files import remove_durably, write_atomically
from rackwright.words import listing


class Retired:
    def __init__(self, config_dir: Path) -> None:
        self._folder = config_dir / "retired"

    def add(self, name: str) -> bool:
        if self._path(name).exists():
            return False
        self._folder.mkdir(exist_ok=True)
        record = {"format": 1, "node": name, "time": datetime.now(UTC).isoformat(timespec="seconds")}
        write_atomically(self._path(name), json.dumps(record) + "\n")
        return True

    def remove(self, name: str) -> bool:
        was_retired = self._path(name).exists()
        remove_durably(self._path(name))
        return was_retired

    def refuse_any(self, names: Iterable[str]) -> None:
        if not self._folder.exists():
            return
        if retired := [name for name in names if self._path(name).exists()]:
            raise InputError(
                f"{listing(retired)}: retired, but not listed in your inventory's retired.txt. Add a line "
                "with the name there, or remove the node from the inventory. To bring it back, run "
                f"`ansible-playbook playbooks/reinstate.yml -e reinstate_nodes={','.join(retired)}`."
            )

    def _path(self, name: str) -> Path:
        return self._folder / f"{quote(name, safe='')[:240]}.json"
