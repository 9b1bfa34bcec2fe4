"""The node's tables of file systems, and commands that a dead NAS cannot hang."""

import re
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from ...files import write_atomically

FSTAB = Path("/etc/fstab")
MOUNTED = Path("/proc/self/mounts")
TIMED_OUT = (124, -9)


class Mount(NamedTuple):
    device: str
    path: Path
    kind: str


def parse_mount(line: str) -> Mount | None:
    words = [re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), word) for word in line.split()]
    return Mount(words[0], Path(words[1]), words[2]) if words[2:] and not words[0].startswith("#") else None


def read_table(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""


def mounts_in(table: Path) -> list[Mount]:
    return [mount for line in read_table(table).splitlines() if (mount := parse_mount(line))]


def missing_mount_above(path: Path) -> Path | None:
    """Without it, what is written to `path` lands on the disk below, mostly the system's."""
    mounted = {Path("/"), *(mount.path for mount in mounts_in(MOUNTED))}
    declared = {mount.path for mount in mounts_in(FSTAB)}
    real = path.resolve()
    return next((each for each in (real, *real.parents) if each in declared - mounted), None)


def objection_to_mount_point(path: Path) -> str | None:
    """The cause, and a cure that the caller goes on with: "..., or choose another folder"."""
    if any(mount.path == path for mount in mounts_in(MOUNTED)):
        return f"something else is mounted at {path}. Unmount that"
    if missing := missing_mount_above(path.parent):
        return f"{missing} is in {FSTAB}, and would later hide {path}. Mount it"
    if path.resolve() != path or (path.exists() and not path.is_dir()):
        return f"{path} is a file, or leads through a link. Remove that"
    if path.exists() and any(path.iterdir()):
        return f"{path} is not empty, and a mount would hide its files. Move them away"
    return None


def write_fstab(text: str) -> None:
    target = FSTAB.resolve()
    mode = target.stat().st_mode & 0o777 if target.exists() else 0o644
    write_atomically(target, text.encode(errors="surrogateescape"), mode=mode)


def run_within(seconds: float, *command: str, feed: str = "", **how: Any) -> subprocess.CompletedProcess[str]:
    """`timeout` also ends the command's children, such as the mount.nfs that `mount` starts."""
    whole = ["timeout", "--kill-after=5", str(seconds), *command]
    ended = subprocess.run(whole, input=feed.encode(errors="surrogateescape"), capture_output=True, **how)
    # Not text mode, which would rewrite the line ends of a file that is read this way.
    output, errors = ended.stdout.decode(errors="surrogateescape"), ended.stderr.decode(errors="replace")
    return subprocess.CompletedProcess(whole, ended.returncode, output, errors)


def failure_cause(result: subprocess.CompletedProcess[str], seconds: float) -> str:
    if result.returncode in TIMED_OUT:
        return f"no answer in {seconds} s"
    said = re.sub(r"mount: \(hint\).*\n.*", "", result.stderr)  # that systemd has not read fstab again
    return "".join(filter(str.isprintable, said.strip().rpartition("\n")[2])).rstrip(".")
