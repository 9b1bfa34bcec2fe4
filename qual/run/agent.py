"""Ask the node's power agent for limits. They last as long as this connection, so a kill ends them too."""

import socket
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

DEFAULT_SOCKET = Path("/run/rackwright-agent/limits.sock")
_PATIENCE_SECONDS = 20  # the agent waits twice for 3 s on a card that hangs
_MAX_REPLY_BYTES = 64 << 10


class AgentError(Exception):
    """Its text is the cause."""


class _Request(BaseModel):
    format: int = 1
    ceilings_watts: Mapping[str, int]
    full_power: bool


class Holdings(BaseModel):
    """By bus ID. A card is granted its share, or more under a lease, or less while it lends."""

    limits_watts: dict[str, float | None] = {}
    shares_watts: dict[str, float] = {}
    granted_watts: dict[str, float] = {}


class _Reply(Holdings):
    refused: str | None = None


class Agent:
    def __init__(self, path: Path) -> None:
        self.wants_full_power = False
        self._path = path
        self._ceilings_watts: dict[str, int] = {}
        self._socket: socket.socket | None = None
        self._failure: AgentError | None = None

    @property
    def is_installed(self) -> bool:
        """By its folder, which stays while it restarts."""
        return self._path.parent.exists()

    def hold(self, ceilings_watts: Mapping[str, float]) -> None:
        """By bus ID. Other cards keep their ceilings."""
        self._ceilings_watts |= {bus_id: int(watts) for bus_id, watts in ceilings_watts.items()}
        self.ask()

    def ask(self) -> Holdings:
        """One failure ends them all: a new connection would hide that the earlier ceilings had lapsed."""
        if self._failure is None:
            try:
                return self._exchange()
            except AgentError as error:
                self._failure = error
                self.close()
        raise self._failure

    def _exchange(self) -> Holdings:
        request = _Request(ceilings_watts=self._ceilings_watts, full_power=self.wants_full_power)
        try:
            connection = self._connect()
            connection.sendall(request.model_dump_json().encode() + b"\n")
            with connection.makefile("rb") as lines:
                reply = _Reply.model_validate_json(lines.readline(_MAX_REPLY_BYTES))
        except OSError as error:
            raise AgentError(
                f"the power agent at {self._path} cannot be asked ({error.strerror or error})"
            ) from error
        except ValidationError as error:
            raise AgentError(f"the power agent at {self._path} gave no proper answer") from error
        if "limits_watts" not in reply.model_fields_set:
            raise AgentError(f"the power agent refused: {(reply.refused or 'no reason given').rstrip('.')}")
        return reply

    def _connect(self) -> socket.socket:
        if self._socket is None:
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.settimeout(_PATIENCE_SECONDS)
            self._socket.connect(str(self._path))
        return self._socket

    def close(self) -> None:
        if self._socket:
            self._socket.close()
