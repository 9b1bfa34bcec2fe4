"""Running apt and skopeo."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

from qual.errors import UnavailableError
from rackwright.urls import without_logins

Progress = Callable[[str], None]

_HOW_TO_GET = {
    "apt-get": "Collect on Debian or Ubuntu; a container of either will do.",
    "skopeo": "It fetches the images. Install it: sudo apt-get install skopeo",
}


class ToolError(Exception):
    """Its text is the tool's complaint. The caller adds place and cure."""


def require_tools() -> None:
    for tool, cure in _HOW_TO_GET.items():
        if not shutil.which(tool):
            raise UnavailableError(f"{tool} is not on this machine's path. {cure}")


def run(*command: str | Path, cwd: Path | None = None, environment: Mapping[str, str] | None = None) -> str:
    result = subprocess.run(
        command,
        cwd=cwd,
        env={**os.environ, "LC_ALL": "C", **(environment or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if result.returncode:
        # Apt explains a conflict on its standard output.
        lines = [*re.findall(r"(?m)^ .*(?:Depends|Conflicts|Breaks): .*", result.stdout), result.stderr]
        raise ToolError(" ".join(without_logins(" ".join(lines)).split())[-1500:].rstrip("."))
    return result.stdout
