"""What the agent asks of systemd. Every call may take seconds, and raises UnavailableError."""

import os
import subprocess
from collections.abc import Sequence

from qual.errors import UnavailableError

# A stop that takes longer goes on inside systemd.
_PATIENCE_SECONDS = 10
STOPPING = "deactivating"
_NOT_RUNNING = {"inactive", "failed", "unknown"}
_ENABLED = {"enabled", "enabled-runtime"}


class Systemctl:
    def running(self, units: Sequence[str]) -> dict[str, str]:
        """The state of each that runs. Those that are starting or stopping count too."""
        states = _run("is-active", *units, check=False).split() if units else []
        if len(states) != len(units):
            raise UnavailableError(f"systemctl does not say whether {', '.join(units)} runs.")
        return {unit: state for unit, state in zip(units, states, strict=True) if state not in _NOT_RUNNING}

    def is_enabled(self, unit: str) -> bool:
        return _run("is-enabled", unit, check=False).strip() in _ENABLED

    def stop(self, units: Sequence[str]) -> None:
        _run("stop", *units)

    def start(self, unit: str) -> None:
        # A model may take minutes to load, and the next stop must not wait for it.
        _run("start", "--no-block", unit)

    def power_off(self) -> None:
        _run("poweroff")


def _run(*arguments: str, check: bool = True) -> str:
    command = ["systemctl", *arguments]
    try:
        result = subprocess.run(
            command,
            # With the agent's socket, systemctl would report its own exit to the agent's unit.
            env={name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_PATIENCE_SECONDS,
            check=check,
        )
    except subprocess.CalledProcessError as error:
        cause = " ".join(error.stderr.split()) or f"exit code {error.returncode}"
    except subprocess.TimeoutExpired:
        cause = f"not done in {_PATIENCE_SECONDS} s"
    except OSError as error:
        cause = error.strerror or str(error)
    else:
        return result.stdout
    raise UnavailableError(f"`{' '.join(command)}` failed ({cause}). See `journalctl -e`.")
