"""Remastering the ISO with xorriso."""

import hashlib
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from qual.errors import InputError, RackwrightError

_RELEASE = "Ubuntu-Server 24.04"
_CHECKSUMS = "md5sum.txt"


def require_xorriso() -> None:
    if not shutil.which("xorriso"):
        raise InputError("xorriso is not installed on this machine. Run: sudo apt-get install xorriso")


def check_release(iso: Path) -> None:
    report = _xorriso("-indev", iso, "-pvd_info", "-find", "/casper", "-maxdepth", "1", check=False)
    if _RELEASE not in report or "'/casper/vmlinuz'" not in report or not boot_records(iso):
        raise InputError(f"install_os_iso: {iso} is no bootable {_RELEASE}. Use the live-server ISO.")


def boot_records(iso: Path) -> list[str]:
    """How firmware boots it, from a CD and from a stick. Addresses and padding are left out: they move."""
    report = _xorriso("-indev", iso, "-report_el_torito", "plain", "-report_system_area", "plain")
    patterns = (
        r"El Torito boot img :(.*?) +\d+$",
        r"System area summary:(.*)",
        r"GPT type GUID +:.* (28732ac11ff8d211ba4b00a0c93ec93b)",  # the EFI system partition
    )
    return [found for pattern in patterns for found in re.findall(pattern, report, re.MULTILINE)]


def remaster(iso: Path, files: Mapping[str, str], image: Path) -> None:
    """Writes a new file that only its owner can read, or none."""
    with tempfile.TemporaryDirectory(dir=image.parent) as folder:
        tree, draft = Path(folder, "tree"), Path(folder, "draft.iso")
        for name, text in files.items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).write_text(text, encoding="utf-8")
        _update_checksums(iso, tree, files)
        draft.touch(mode=0o600)
        _xorriso(
            *("-indev", iso, "-outdev", draft, "-joliet", "on", "-compliance", "no_emul_toc"),
            *(word for name in [*files, _CHECKSUMS] for word in ("-map", tree / name, f"/{name}")),
            *("-boot_image", "any", "replay", "-commit"),
        )
        if boot_records(draft) != boot_records(iso):
            raise RackwrightError(
                "xorriso did not keep the ISO's boot records. Install version 1.5.4 or later."
            )
        draft.rename(image)


def _update_checksums(iso: Path, tree: Path, files: Mapping[str, str]) -> None:
    """The live system checks its medium against this list."""
    path = tree / _CHECKSUMS
    _xorriso("-osirrox", "on", "-indev", iso, "-extract", f"/{_CHECKSUMS}", path)
    lines = [line for line in path.read_text().splitlines() if line.partition("  ./")[2] not in files]
    for name, text in files.items():
        lines.append(f"{hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()}  ./{name}")
    path.chmod(0o644)
    path.write_text("\n".join(lines) + "\n")


def _xorriso(*arguments: str | Path, check: bool = True) -> str:
    command = ["xorriso", "-no_rc", "-report_about", "SORRY", *map(str, arguments)]
    result = subprocess.run(command, input="", capture_output=True, text=True, errors="replace")
    if check and result.returncode:
        said = " ".join(line for line in result.stderr.splitlines() if " : " in line and ":" in line[:10])
        raise RackwrightError(f"xorriso failed: {said} Check the room in install_os_image_dir.")
    return result.stdout
