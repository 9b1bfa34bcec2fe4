"""The certificate with which `rackwright status` speaks to the controller: asks for one, or stores it."""

import getpass
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rackwright.power.operator import certificate_request, store_certificate
from rackwright.provision.action import Action


class ActionModule(Action):
    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        folder = Path(arguments["inventory_dir"]) / ".operator"
        if "certificate" in arguments:
            store_certificate(folder, arguments["certificate"], arguments["ca_certificate"])
            return {"changed": True}
        request = certificate_request(folder, arguments["ca_certificate"], list(arguments["revoked_keys"]))
        return {"csr": request, "login": getpass.getuser()}
