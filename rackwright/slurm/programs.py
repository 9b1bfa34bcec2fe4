"""Asking Slurm's commands. They raise UnavailableError."""

import os
import secrets
from collections.abc import Iterator, Sequence

from rackwright.programs import output_of

PATIENCE_SECONDS = 15
_UNSET = ("(null)", "N/A")


def run(*command: str, seconds: float = PATIENCE_SECONDS) -> str:
    # Variables such as SQUEUE_USERS would hide rows.
    environment = {"PATH": os.environ.get("PATH", "/usr/bin"), "LC_ALL": "C", "SLURM_TIME_FORMAT": "%s"}
    cure = "See `journalctl -u rackwright-slurmctld` on the control host."
    return output_of(command, environment, seconds, cure=cure)


def table(command: Sequence[str], fields: Sequence[str]) -> list[dict[str, str]]:
    """Of squeue or sinfo. A job's name may hold any separator that its owner could foresee."""
    separator = f"x{secrets.token_hex(8)}"
    text = run(*command, "--noheader", f"--Format={','.join(f'{each}:{separator}' for each in fields)}")
    return list(rows_in(text, fields, separator))


def rows_in(text: str, fields: Sequence[str], separator: str) -> Iterator[dict[str, str]]:
    cells = ["" if cell in _UNSET else cell for cell in map(str.strip, text.split(separator))]
    for first in range(0, len(cells) - len(fields), len(fields)):
        yield dict(zip(fields, cells[first : first + len(fields)], strict=True))


def host_names(expression: str) -> list[str]:
    """From a list such as node[01-03],gpu7."""
    if "[" not in expression:
        return [name for name in expression.split(",") if name]
    return run("scontrol", "show", "hostnames", "--", expression).split()
