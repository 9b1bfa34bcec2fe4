"""Asking another program a question."""

import subprocess
from collections.abc import Mapping, Sequence

from qual.errors import UnavailableError


def output_of(
    command: Sequence[str],
    environment: Mapping[str, str],
    seconds: float | None,
    *,
    cure: str,
    check: bool = True,
) -> str:
    """Raises UnavailableError, which names only the command's first words: later ones may be long."""
    try:
        return subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=seconds,
            check=check,
        ).stdout
    except subprocess.CalledProcessError as error:
        cause = " ".join(error.stderr.split()) or f"status {error.returncode}"
    except subprocess.TimeoutExpired:
        cause = f"no answer in {seconds:g} s"
    except OSError as error:
        cause = str(error.strerror)
    raise UnavailableError(f"`{' '.join(command[:3])}` failed ({cause}). {cure}")
