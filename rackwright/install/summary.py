"""The table with which install_os.yml ends."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rackwright.words import columns

Result = Literal["ready", "installed", "image written", "refused", "failed"]


@dataclass(frozen=True)
class Outcome:
    name: str
    result: Result
    method: str
    disk_serial: str
    detail: str = ""

    @property
    def is_setback(self) -> bool:
        return self.result in ("refused", "failed")


def stick_instructions(image: Path, valid_days: int) -> str:
    return (
        "Find your stick with lsblk, and write the image to it:\n"
        f"    sudo dd if={shlex.quote(str(image))} of=/dev/YOUR_STICK bs=4M conv=fsync status=progress\n"
        f"  Boot the node from it within {valid_days} days. When it has powered off, remove the stick and "
        "power it on.\n"
        "  Once it is up, run this again: that deletes the image and the old host key, and erases nothing.\n"
        "  Image and stick hold the node's private host key, so wipe the stick."
    )


def table(outcomes: Sequence[Outcome], check_mode: bool) -> str:
    rows = [(each.name, each.result, each.method, each.disk_serial) for each in outcomes]
    lines = [line.lstrip() for line in columns([("Node", "Result", "Method", "Disk"), *rows], right=set())]
    lines += ["", *(f"{each.name}: {each.detail}" for each in outcomes if each.detail)]
    if check_mode:
        lines.append("Nothing was changed. Without --check, the disk of each node that is ready is erased.")
    elif any(each.result == "installed" for each in outcomes):
        lines.append("Next: ansible-playbook site.yml")
    return "\n".join(lines).rstrip()
