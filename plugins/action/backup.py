"""Fetches the control host's state, and seals it on this machine. One task, so that no secret is a result."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet

from rackwright.backup.action import BackupAction
from rackwright.backup.content import Content
from rackwright.backup.operator_side import gaps, ignored_folder, keys_folder
from rackwright.backup.sealing import read_passphrase, write_backup
from rackwright.serving.gateway.keys import read_keys


class ActionModule(BackupAction):
    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        passphrase, trip_key = read_passphrase(arguments["passphrase_file"]), Fernet.generate_key()
        client_keys = read_keys(keys_folder(Path(arguments["inventory_dir"])))
        if self._task.check_mode:
            return {"changed": True, "notes": ["A backup would be written."]}
        packed = Fernet(trip_key).decrypt(self.ask_control_host("take", trip_key.decode(), variables))
        content = Content.unpacked(packed).model_copy(update={"client_keys": client_keys})
        named = arguments["file"]
        target = Path(named).expanduser() if named else ignored_folder(Path(arguments["default_folder"]))
        path = write_backup(target.absolute(), content, passphrase)
        done = f"Wrote {path}, and read it back. Keep a copy on another machine, and the passphrase apart."
        return {"changed": True, "path": str(path), "notes": [done, *gaps(content)]}
