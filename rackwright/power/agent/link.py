"""The agent's line to the controller."""

from pathlib import Path

from pydantic import ValidationError

from rackwright.errors import UnavailableError
from rackwright.power.agent.store import read_config
from rackwright.power.client import TlsConnection
from rackwright.power.messages import Order, Report, Share, first_complaint
from rackwright.power.tls import Credentials

_TIMEOUT_SECONDS = 5


class Link:
    def __init__(self, config_dir: Path) -> None:
        self._config_dir = config_dir
        self._connection: TlsConnection | None = None

    def exchange(self, report: Report) -> Share:
        """Send a report and return the node's share. Raises RackwrightError."""
        # Dropped on any failure, so that the next try reads the configuration again.
        connection, self._connection = self._connection or self._connect(), None
        answer = connection.ask("POST", "/v1/report", report.model_dump_json().encode())
        self._connection = connection
        try:
            reply = Order.model_validate_json(answer)
        except ValidationError as error:
            raise UnavailableError(
                f"{connection.place}: its answer is malformed ({first_complaint(error)}). "
                "Run site.yml, so that both sides have the same version."
            ) from None
        if reply.share is None:
            raise UnavailableError(f"{connection.place}: {reply.note}")
        return reply.share

    def _connect(self) -> TlsConnection:
        address = read_config(self._config_dir).controller
        credentials = Credentials.in_folder(self._config_dir, "node")
        return TlsConnection(address.host, address.port, credentials, _TIMEOUT_SECONDS)
