"""Running the host's tools, with errors that a person can act on."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from qual.errors import UnavailableError
from qual.progress import progress

Progress = Callable[[str], None]

_LINES_SHOWN = 15


class LabError(UnavailableError):
    """The lab cannot do what was asked. The text gives the cause and the cure."""


def run(*command: str | Path, cwd: Path | None = None, stdin: str = "") -> str:
    words = [str(word) for word in command]
    with progress("still working"):
        result = subprocess.run(
            words,
            cwd=cwd,
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            env=os.environ | {"DEBIAN_FRONTEND": "noninteractive", "LC_ALL": "C.UTF-8"},
        )
    if result.returncode:
        tail = (result.stdout + result.stderr).splitlines()[-_LINES_SHOWN:]
        raise LabError("\n  ".join([f"`{shlex.join(words)}` ended with code {result.returncode}:", *tail]))
    return result.stdout


def cached(folder: Path, build: Callable[[Path], None]) -> Path:
    """Build `folder` unless it exists. It appears whole or not at all, and replaces older versions."""
    if not folder.is_dir():
        kind = folder.name.rpartition("-")[0]
        for outdated in folder.parent.glob(f"{kind}-*"):
            shutil.rmtree(outdated)
        partial = folder.with_name(f"{folder.name}.partial")
        partial.mkdir(parents=True)
        build(partial)
        partial.rename(folder)
    return folder


def write(path: Path, content: str | bytes, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(mode)
