"""Copies the parts of /sys and /proc that `rackwright.discovery` reads. It changes nothing."""

import base64
import contextlib
import fnmatch
import os
import subprocess
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

DOCUMENTATION = """
module: node_hardware
short_description: Read what describes a node's hardware
description: Changes nothing, and works on a bare node. What the user may not read is left out.
author: The Rackwright authors
options:
  host_root:
    description: The folder under which the kernel's /proc and /sys are found.
    type: path
    default: /
  patterns:
    description: Paths below that folder, with wildcards.
    type: list
    elements: str
    required: true
"""
EXAMPLES = """
- name: The disks' sizes are known
  rackwright.fleet.node_hardware:
    patterns: [sys/block/*/size]
"""
RETURN = """
snapshot:
  description: The C(folders), C(links) and C(files) on the way to each match. Files are in base64.
  type: dict
  returned: success
lowest_limits:
  description: The lowest limit of each card as nvidia-smi prints it, or nothing.
  type: str
  returned: success
"""

MAX_FILE_BYTES = 4 << 20
TIMEOUT_SECONDS = 10


def snapshot(root: Path, patterns: list[str]) -> dict[str, Any]:
    """Links are kept as links, since a device's place in the tree tells what it is plugged into."""
    root = root.resolve()
    folders: set[str] = set()
    links: dict[str, str] = {}
    files: dict[str, str] = {}

    def visit(entry: Path, rest: list[str]) -> None:
        real = entry.resolve(strict=True)
        name = str(real.relative_to(root))
        if real != entry:
            links[str(entry.relative_to(root))] = name
        if real.is_dir():
            folders.add(name)
            for child in fnmatch.filter(os.listdir(real), rest[0]) if rest else ():  # noqa: PTH208
                # Forbidden, gone meanwhile, outside the root, or a loop.
                with contextlib.suppress(OSError, ValueError, RuntimeError):
                    visit(real / child, rest[1:])
        elif real.is_file() and not rest:
            with real.open("rb") as file:
                files[name] = base64.b64encode(file.read(MAX_FILE_BYTES)).decode()

    for pattern in patterns:
        visit(root, pattern.split("/"))
    return {"folders": sorted(folders), "links": links, "files": files}


def lowest_limits() -> str:
    query = ["nvidia-smi", "--query-gpu=power.min_limit", "--format=csv,noheader,nounits"]
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        return subprocess.run(query, capture_output=True, errors="replace", timeout=TIMEOUT_SECONDS).stdout
    return ""


def main() -> None:
    options = {
        "host_root": {"type": "path", "default": "/"},
        "patterns": {"type": "list", "elements": "str", "required": True},
    }
    module = AnsibleModule(options, supports_check_mode=True)
    copied = snapshot(Path(module.params["host_root"]), module.params["patterns"])
    module.exit_json(changed=False, snapshot=copied, lowest_limits=lowest_limits())


if __name__ == "__main__":
    main()
