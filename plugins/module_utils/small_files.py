"""Keeping several small text files in one round trip."""

import os
import tempfile
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

FILES_ARGUMENT = {
    "type": "list",
    "elements": "dict",
    "default": [],
    "options": {
        "path": {"type": "path", "required": True},
        "content": {"type": "str", "required": True},
        "mode": {"type": "str", "default": "0644"},
        "validate": {"type": "list", "elements": "str"},
    },
}


def keep_files(module: AnsibleModule, files: list[dict[str, Any]]) -> dict[str, Any]:
    """Returns the part of the module's result that tells what changed. Other files keep their times."""
    changes = [file for file in files if not _is_as_wanted(file)]
    diff = [
        {"before_header": file["path"], "before": _text_of(Path(file["path"])), "after": file["content"]}
        for file in changes
    ]
    if not module.check_mode:
        os.umask(0o022)
        for file in changes:
            try:
                _write(module, file)
            except OSError as error:
                module.fail_json(msg=f"{file['path']} cannot be written: {error.strerror}.")
    return {"changed_files": [file["path"] for file in changes], "diff": diff}


def _is_as_wanted(file: dict[str, Any]) -> bool:
    path = Path(file["path"])
    return bool(
        path.is_file()
        and path.read_bytes() == file["content"].encode()
        and path.stat().st_mode & 0o7777 == int(file["mode"], 8)
    )


def _text_of(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() else ""


def _write(module: AnsibleModule, file: dict[str, Any]) -> None:
    path = Path(file["path"])
    path.parent.mkdir(parents=True, exist_ok=True)
    # Apt, systemd and modprobe all pass over a name of this shape.
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".new-", suffix="~")
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(file["content"].encode())
            stream.flush()
            os.fchmod(descriptor, int(file["mode"], 8))
            os.fsync(descriptor)
        if words := [word.replace("%s", draft) for word in file.get("validate") or ()]:
            failed, output, errors = module.run_command(words)
            if failed:
                complaint = (errors or output).replace(draft, str(path)).strip()
                module.fail_json(msg=f"{path} stays as it was. {words[0]} refuses the new one: {complaint}")
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
