"""Sends the control host those files of the bundle that it lacks."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from rackwright.bundle.delivery import batches, described, served_sizes_bytes
from rackwright.bundle.verify import sound_manifest
from rackwright.provision.action import Action


class ActionModule(Action):
    _requires_connection = True

    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        def store(**more: Any) -> dict[str, Any]:
            given = {"store": arguments["store"], **more}
            return dict(self._execute_module("rackwright.fleet.bundle_store", given, task_vars=variables))

        folder = Path(arguments["folder"]).expanduser().absolute()
        manifest = sound_manifest(folder)
        sizes_bytes = served_sizes_bytes(manifest)
        survey = store(sizes_bytes=sizes_bytes)
        absent = {name: sizes_bytes[name] for name in survey.pop("absent", [])}
        if absent and not self._task.check_mode:
            self._display.display(f"Sending {len(absent)} files, {sum(absent.values()) / 1e9:.2f} GB.")
            arrivals = PurePosixPath(self._connection._shell.tmpdir or self._make_tmp_path())
            for batch in batches(absent):
                for name in batch:
                    self._transfer_file(str(folder / name), str(arrivals / Path(name).name))
                result = store(arrivals=str(arrivals), files=described(manifest, batch))
                if result.get("failed"):
                    return result
        return survey
