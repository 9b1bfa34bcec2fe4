"""A folder on the NAS, mounted over NFS for as long as it is read."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from . import mounts
from .folder import FolderSource
from .source import UnreachableError, Wanted, printable

TIMEOUT_SECONDS = 30
# With `soft`, a NAS that goes away gives an error, not a process that hangs. `nolock` needs no rpc.statd.
OPTIONS = "ro,soft,timeo=100,retrans=2,retry=0,nolock,nosuid,nodev,noexec"
_PREFIX = "rackwright-nas-"


class NotMountedError(UnreachableError):
    """Mounting was not even tried."""


def _release(mount_point: Path) -> None:
    mounts.run_within(TIMEOUT_SECONDS, "umount", "--lazy", str(mount_point))
    with contextlib.suppress(OSError):
        mount_point.rmdir()


def _release_those_of_killed_runs() -> None:
    for mount in mounts.mounts_in(mounts.MOUNTED):
        owner = re.fullmatch(rf"{_PREFIX}(\d+)-\w+", mount.path.name)
        if owner and mount.kind.startswith("nfs") and not Path("/proc", owner[1]).exists():
            _release(mount.path)


@contextlib.contextmanager
def mounted(wanted: Wanted, may_mount: bool) -> Iterator[FolderSource]:
    if not may_mount:
        raise NotMountedError("the NAS is not mounted in check mode.")
    if not shutil.which("mount.nfs"):
        raise NotMountedError("the node cannot mount the NAS until nfs-common is installed.")
    host, _, path = wanted.source.partition(":")
    folder = PurePosixPath(path)
    # In the hub's cache, snapshots/COMMIT holds links to ../../blobs.
    top = folder.parent.parent if folder.parent.name == "snapshots" else folder
    _release_those_of_killed_runs()
    mount_point = Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{os.getpid()}-"))
    try:
        result = mounts.run_within(
            TIMEOUT_SECONDS, "mount", "-t", "nfs", "-o", OPTIONS, f"{host}:{top}", str(mount_point)
        )
        if result.returncode:
            cause = printable(mounts.failure_cause(result, TIMEOUT_SECONDS))
            raise UnreachableError(
                f"it cannot be mounted: {cause}. "
                f"Check that {host} is up, and exports {top} to this node by NFS."
            )
        yield FolderSource(mount_point / folder.relative_to(top), wanted, boundary=mount_point)
    finally:
        _release(mount_point)
