"""Keeps a node's acceptance, on the machine that runs Ansible. It asks the node nothing."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ansible.utils.vars import transform_to_native_types

from qual.errors import InputError
from qual.reports.files import read_report
from rackwright.provision.action import Action
from rackwright.provision.state import NodeState
from rackwright.shipping.acceptance import accept, set_aside, write_acceptance
from rackwright.shipping.records import Inspection, Survey
from rackwright.shipping.verification import Order, why_soak


class ActionModule(Action):
    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        given, now = transform_to_native_types(dict(arguments)), datetime.now(UTC)
        folder = Path(given["folder"])
        if given["state"] == "absent":
            return {"changed": set_aside(folder, now)}
        survey, order = Survey.model_validate(given["survey"]), Order.from_roles(given["order"])
        if given["state"] == "planned":
            try:
                earlier = read_report(folder / "report.json", samples=False)
            except InputError:
                earlier = None
            return {"soak_because": why_soak(earlier, survey, order, now)}
        soak, inspection = read_report(folder / "report.json"), Inspection.model_validate(given["inspection"])
        acceptance = accept(soak, NodeState.from_roles(given["node"]), survey, inspection, order, now)
        write_acceptance(acceptance, folder)
        return {"changed": True, "json": acceptance.model_dump_json()}
