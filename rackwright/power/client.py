"""Asking the controller, over mutual TLS or its local socket. Never through a proxy."""

import http.client
import json
import socket
import ssl
from pathlib import Path
from typing import Any

from qual.errors import InputError, RackwrightError, UnavailableError
from rackwright.power.tls import CONTROLLER_NAME, Credentials

_MAX_ANSWER_BYTES = 64 * 1024 * 1024
_ERROR_BY_STATUS = {400: InputError, 404: InputError, 409: RackwrightError, 413: InputError}


class Connection(http.client.HTTPConnection):
    """Connects on first use, and again after a failure."""

    place: str
    cure: str

    def ask(self, method: str, path: str, body: bytes | None = None) -> bytes:
        try:
            self.request(method, path, body, {"Content-Type": "application/json"})
            response = self.getresponse()
            answer = response.read(_MAX_ANSWER_BYTES)
        except (OSError, http.client.HTTPException) as error:
            self.close()
            cure = self.cure
            if isinstance(error, ssl.SSLError | ConnectionResetError):
                cure = "If this lasts, check the clocks and run site.yml, which renews the certificates."
            elif isinstance(error, socket.gaierror):
                cure = "Give the control host its address as ansible_host, or add its name to your DNS."
            raise UnavailableError(
                f"{self.place}: the controller does not answer ({error}). {cure}"
            ) from None
        except RackwrightError:
            self.close()
            raise
        if response.status != http.HTTPStatus.OK:
            self.close()
            raise _ERROR_BY_STATUS.get(response.status, UnavailableError)(answer.decode(errors="replace"))
        return answer

    def ask_json(self, method: str, path: str, body: bytes | None = None) -> dict[str, Any]:
        return dict(json.loads(self.ask(method, path, body)))


class TlsConnection(Connection):
    cure = "Check that rackwright-controller runs there, and that a firewall lets this port through."

    def __init__(self, host: str, port: int, credentials: Credentials, timeout_seconds: float) -> None:
        super().__init__(host, port, timeout=timeout_seconds)
        self.place = f"{host}:{port}"
        self._credentials = credentials

    def connect(self) -> None:
        # Loaded for each connection, so that a renewed certificate needs no restart.
        context = self._credentials.context()
        try:
            super().connect()
        except UnicodeError:  # as for an empty label
            raise UnavailableError(
                f"{self.place}: that is no host name. Correct power_controller_address, and run site.yml."
            ) from None
        self.sock = context.wrap_socket(self.sock, server_hostname=CONTROLLER_NAME)


class AdminConnection(Connection):
    cure = "Run this as root on the control host, and see `systemctl status rackwright-controller`."

    def __init__(self, run_dir: Path, timeout_seconds: float) -> None:
        super().__init__("localhost", timeout=timeout_seconds)
        self.place = str(admin_socket(run_dir))

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self.place)


def admin_socket(run_dir: Path) -> Path:
    return run_dir / "admin.sock"
