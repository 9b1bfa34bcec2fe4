"""Builds, or finds in the cache, the archives that one node runs Rackwright from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rackwright.provision.action import Action
from rackwright.provision.runtime import COMMANDS, INSTALL_ROOT, Target, libraries_archive, release_archive


class ActionModule(Action):
    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        target = Target(
            str(arguments["python"]),
            str(arguments["architecture"]),
            bool(arguments["gpu"]),
            bool(arguments["nccl"]),
        )
        wheel_folder = Path(arguments["wheel_folder"]).expanduser() if arguments["wheel_folder"] else None
        bundled = {pin: Path(wheel) for pin, wheel in arguments["bundled"].items()} or None
        libraries = libraries_archive(target, wheel_folder, bundled)
        archives = {"libraries": libraries, "release": release_archive(libraries.stem)}
        return {"root": INSTALL_ROOT, "commands": list(COMMANDS)} | {
            name: {"archive": str(path), "folder": f"{INSTALL_ROOT}/{path.parent.name}/{path.stem}"}
            for name, path in archives.items()
        }
