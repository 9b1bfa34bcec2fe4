"""Our lines in a person's authorized_keys, among their own."""

import pwd
import re
from collections.abc import Sequence

from ..serving.weights import mounts
from .outcome import ObstacleError

MARK = " (from the Rackwright inventory)"
TIMEOUT_SECONDS = 15
_MOST_BYTES = 2**20
_KEY = re.compile(r"(?<![\w-])((?:ssh|ecdsa|sk)-\S{1,60})\s+(AAAA[A-Za-z0-9+/]+=*)")
_READ = f'[ ! -e "$1/.ssh/authorized_keys" ] || head -c {_MOST_BYTES} "$1/.ssh/authorized_keys"'
# A link to the file stays a link, and the file is never seen half written.
_WRITE = """set -e; umask 077; mkdir -p "$1/.ssh"; file=$(readlink -f "$1/.ssh/authorized_keys")
draft=$(mktemp "$file.XXXXXX"); trap 'rm -f "$draft"' EXIT; cat >"$draft"; sync "$draft"; mv "$draft" "$file"
"""


def keys_in(text: str) -> list[tuple[str, str]]:
    """The kind and the body of the key on each line that has one."""
    lines = (line for line in text.split("\n") if not line.lstrip().startswith("#"))
    return [(found[1], found[2]) for found in map(_KEY.search, lines) if found]


def body_of(line: str) -> str | None:
    return next((body for _, body in keys_in(line)), None)


def bodies_in(text: str) -> set[str]:
    return {body for _, body in keys_in(text)}


def with_keys(text: str, keys: Sequence[str]) -> str:
    """A key that the person has put there stays theirs, with whatever limits they gave it."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    own = "".join(line for line in lines if not line.rstrip().endswith(MARK))
    present = [line.rstrip() for line in lines if line.rstrip().endswith(MARK)]
    theirs = bodies_in(own)
    ours = list({body_of(key): key + MARK for key in keys if body_of(key) not in theirs}.values())
    if sorted(ours) == sorted(present):
        return text
    return (
        own
        + ("\n" if ours and own and not own.endswith("\n") else "")
        + "".join(f"{line}\n" for line in ours)
    )


def read_keys(user: pwd.struct_passwd) -> str:
    text = _as_the_user(user, _READ)
    if len(text.encode(errors="surrogateescape")) >= _MOST_BYTES:
        raise ObstacleError(f"{user.pw_dir}/.ssh/authorized_keys has a megabyte or more. Shorten it.")
    return text


def write_keys(user: pwd.struct_passwd, text: str) -> None:
    _as_the_user(user, _WRITE, text)


def _as_the_user(user: pwd.struct_passwd, script: str, feed: str = "") -> str:
    """Root would follow their links anywhere, and is refused by a home on NFS, which may also be dead."""
    identity = ("setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--init-groups")
    command = (*identity, "sh", "-c", script, "sh", user.pw_dir)
    result = mounts.run_within(TIMEOUT_SECONDS, *command, feed=feed, cwd="/")
    if result.returncode:
        cause = mounts.failure_cause(result, TIMEOUT_SECONDS)
        raise ObstacleError(
            f"{user.pw_dir}/.ssh/authorized_keys cannot be kept: {cause}. "
            f"See that the home is there, and that it and all of .ssh belong to {user.pw_name}."
        )
    return result.stdout
