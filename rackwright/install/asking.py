"""Asking the machines and the controller what `admission` needs to know. It changes nothing."""

import socket
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from qual.errors import RackwrightError
from rackwright.install.admission import UNACCOUNTED, Controller, Machine
from rackwright.install.ssh import Login
from rackwright.power import operator
from rackwright.power.client import TlsConnection

_TIMEOUT_SECONDS = 10
_IN_SERVICE = "/var/lib/rackwright/in-service"
_CONTROLLER = ("/etc/rackwright/controller", "/etc/systemd/system/rackwright-controller.service")
_BOOT_ID = "/proc/sys/kernel/random/boot_id"
_PROBE = (
    f"sh -c 'for path in {_IN_SERVICE} {' '.join(_CONTROLLER)}; do test -e $path && echo $path; done; "
    f"cat {_BOOT_ID}'"
)


def ask_machine(login: Login) -> Machine:
    if login.is_local:
        installed = any(Path(path).exists() for path in _CONTROLLER)
        return Machine(runs_ansible=True, has_controller=installed)
    try:
        lines = login.run(_PROBE).splitlines()
    except RackwrightError as error:
        return Machine(silence=str(error))
    own_boot_id = Path(_BOOT_ID).read_text().strip() if Path(_BOOT_ID).exists() else None
    return Machine(
        in_service=_IN_SERVICE in lines,
        has_controller=any(path in lines for path in _CONTROLLER),
        runs_ansible=own_boot_id in lines,
    )


@dataclass(frozen=True)
class ControlHost:
    login: Login
    address: tuple[str, int]  # the controller's
    inventory_dir: Path

    def ask(self) -> Controller:
        credentials = operator.credentials(self.inventory_dir / operator.FOLDER_NAME)
        known_here, silence = credentials.ca.exists(), ""
        if known_here:
            try:
                with closing(TlsConnection(*self.address, credentials, _TIMEOUT_SECONDS)) as connection:
                    nodes = connection.ask_json("GET", "/v1/status")["nodes"]
            except RackwrightError as error:
                silence = str(error)
            else:
                states = {
                    name: UNACCOUNTED if node.get("unaccounted") else node["state"]
                    for name, node in nodes.items()
                }
                return Controller(self.login.name, Machine(has_controller=True), True, True, states)
        return Controller(
            self.login.name, ask_machine(self.login), known_here, self._listens(), None, silence
        )

    def _listens(self) -> bool:
        with suppress(OSError), socket.create_connection(self.address, _TIMEOUT_SECONDS):
            return True
        return False
