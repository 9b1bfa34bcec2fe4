"""Ends a run of ship.yml with one table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rackwright.provision.action import Action
from rackwright.provision.summary import setbacks_of
from rackwright.shipping.acceptance import Acceptance
from rackwright.shipping.summary import Shipment, summary_text


class ActionModule(Action):
    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        shipments = []
        for name in arguments["nodes"]:
            known = variables["hostvars"][name]
            setbacks = setbacks_of(known, connected=name in arguments["connected"])
            if accepted := known.get("ship_accepted"):
                acceptance = Acceptance.model_validate_json(str(accepted["json"]))
                shipments.append(Shipment(name, setbacks, acceptance, Path(accepted["folder"])))
            else:
                shipments.append(Shipment(name, setbacks))
        self._display.display(f"\n{summary_text(shipments, self._task.check_mode)}\n")
        return {}
