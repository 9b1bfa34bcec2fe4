"""Lasting NFS mounts. Nothing here looks inside one, which would hang while the NAS is down."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..serving.weights import mounts
from ..serving.weights.mounts import Mount
from .outcome import ObstacleError, Outcome, keep_record

TIMEOUT_SECONDS = 30
_MARK = "x-rackwright.nas"
# The boot does not wait, and the first use mounts: after a power cut the NAS is often the last one up.
_AT_BOOT = f"retry=0,nofail,_netdev,x-systemd.automount,x-systemd.mount-timeout={TIMEOUT_SECONDS}s,{_MARK}"
_REMOTE = re.compile(r"nfs4?|cifs|smb3|autofs|ceph|lustre|fuse\..*")
_ELSEWHERE = "or choose another folder."


class Share(NamedTuple):
    source: str
    read_only: bool = False
    options: Sequence[str] = ()


def fstab_line(path: Path, share: Share) -> str:
    """NFS's own default is `hard`, which waits out an outage. `soft` can lose writes."""
    source = re.sub(r"[ \\#]", lambda found: f"\\{ord(found[0]):03o}", share.source)
    options = ["ro" if share.read_only else "rw", "nosuid", "nodev", *share.options, _AT_BOOT]
    return f"{source} {path} nfs {','.join(options)} 0 0"


def _lines() -> list[str]:
    text = mounts.read_table(mounts.FSTAB)
    return text.removesuffix("\n").split("\n") if text else []


def _our_lines() -> dict[Path, str]:
    return {mount.path: line for line in _lines() if _MARK in line and (mount := mounts.parse_mount(line))}


def _replace_line(old: str | None, new: str | None) -> None:
    mounts.write_fstab("".join(f"{line}\n" for line in [*_lines(), new] if line is not None and line != old))


def _mounted_at(path: Path) -> list[Mount]:
    return [mount for mount in mounts.mounts_in(mounts.MOUNTED) if mount.path == path]


def _is_same(mount: Mount, share: Share) -> bool:
    return mount.device.rstrip("/") == share.source.rstrip("/")


def _run(*command: str) -> str:
    """Why it failed, if it did."""
    result = mounts.run_within(TIMEOUT_SECONDS, *command)
    return (
        (mounts.failure_cause(result, TIMEOUT_SECONDS) or "it gives no reason") if result.returncode else ""
    )


def _check_mount_point(path: Path) -> None:
    known = [*mounts.mounts_in(mounts.MOUNTED), *mounts.mounts_in(mounts.FSTAB)]
    # From the top down, so that no look passes through a link or a mount that could hang.
    for folder in (*reversed(path.parents), path):
        if folder != path and any(each.path == folder and _REMOTE.fullmatch(each.kind) for each in known):
            raise ObstacleError(f"it lies in {folder}, which is a network mount. Choose another folder.")
        if not _mounted_at(folder) and folder.is_symlink():
            raise ObstacleError(f"{folder} is a link. Give the folder that it leads to, {_ELSEWHERE}")
    if objection := mounts.objection_to_mount_point(path):
        raise ObstacleError(f"{objection}, {_ELSEWHERE}")


def _unmount(path: Path) -> None:
    """Never by force, and never lazily: someone may be writing."""
    kinds = {mount.kind for mount in _mounted_at(path)}
    if kinds - {"autofs"} and (cause := _run("umount", "--no-canonicalize", "--internal-only", str(path))):
        raise ObstacleError(
            f"it stays as it is, since it cannot be unmounted: {cause}. End its use, and run again."
        )
    unit = str(path).strip("/").replace("-", r"\x2d").replace("+", r"\x2b").replace("/", "-") + ".automount"
    if "autofs" in kinds and (cause := _run("systemctl", "stop", unit)):
        raise ObstacleError(f"{unit} does not stop: {cause}. See `systemctl status`, and run again.")


def _mount(path: Path, share: Share) -> None:
    """Directly: for systemd to do it now it must reload, which can take the GPUs from a container."""
    path.mkdir(mode=0o755, parents=True, exist_ok=True)
    if cause := _run("mount", "--target", str(path)):
        host, _, export = share.source.partition(":/")
        raise ObstacleError(
            f"{share.source} cannot be mounted: {cause}. Check that {host} is up, and exports /{export} to "
            "this node by NFS. Then run again."
        )


def _provide(path: Path, share: Share, dry_run: bool, outcome: Outcome) -> None:
    ours, line = _our_lines().get(path), fstab_line(path, share)
    others = [mounts.parse_mount(each) for each in _lines() if each != ours]
    if theirs := next((mount for mount in others if mount and mount.path == path), None):
        if not _is_same(theirs, share):
            raise ObstacleError(
                f"{mounts.FSTAB} has something else at {path}. Remove that line, {_ELSEWHERE}"
            )
        outcome.notes.append(f"{path} has a line of your own in {mounts.FSTAB}, which stays as it is.")
        return
    there = _mounted_at(path)
    old = mounts.parse_mount(ours or line)
    is_ours = any(
        (ours and each.kind == "autofs") or (old and _is_same(each, Share(old.device))) for each in there
    )
    if not is_ours:
        _check_mount_point(path)
    remount = bool(ours and ours != line and there)
    if remount and not dry_run:
        _unmount(path)
    if ours != line:
        if not dry_run:
            _replace_line(ours, line)
        outcome.steps.append(f"{path} gets its line in {mounts.FSTAB}")
    if remount or not there:
        if not dry_run:
            _mount(path, share)
        outcome.steps.append(f"{path} is mounted")


def provide(shares: Mapping[Path, Share], dry_run: bool) -> Outcome:
    outcome, ours = Outcome(), _our_lines()
    if not dry_run:
        keep_record("nas", dict.fromkeys(map(str, [*ours, *shares]), True))
    for path in [*sorted(ours.keys() - shares.keys()), *shares]:
        try:
            if path in shares:
                _provide(path, shares[path], dry_run, outcome)
                continue
            if not dry_run:
                _unmount(path)
                _replace_line(ours[path], None)
            outcome.steps.append(f"{path} is no longer mounted")
        except (ObstacleError, OSError) as error:
            outcome.obstacles.append(f"nas_mounts_shares.{path}: {error}")
    if not dry_run:
        keep_record("nas", dict.fromkeys(map(str, _our_lines()), True))
    return outcome
