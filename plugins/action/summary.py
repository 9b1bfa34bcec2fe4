"""Ends a run: writes the fleet's page, and prints one table of all nodes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible.utils.vars import transform_to_native_types

from qual.fleet import write_fleet_page
from rackwright.provision.action import Action
from rackwright.provision.state import NodeState
from rackwright.provision.summary import (
    Outcome,
    gateway_text,
    monitoring_text,
    setbacks_of,
    summary_text,
)
from rackwright.serving.replicas.records import Shown


class ActionModule(Action):
    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        retired = [name for name in arguments["nodes"] if name in variables["site_plan"]["retired"]]
        hosts = {name: variables["hostvars"][name] for name in arguments["nodes"] if name not in retired}
        outcomes = [_outcome(name, known, name in arguments["connected"]) for name, known in hosts.items()]
        text = summary_text(outcomes, self._task.check_mode)
        if retired:
            text += f"\nRetired, and so left out: {', '.join(retired)}. See playbooks/reinstate.yml."
        reports, changed = Path(arguments["reports_dir"]), False
        if not self._task.check_mode and any(reports.glob("*/report.json")):
            changed = write_fleet_page(reports)
            text += f"\nReports: {reports / 'index.html'}"
        if monitoring := _of_any(hosts, "monitoring_summary"):
            text = f"{text}\n{monitoring_text(monitoring, variables['site_plan']['control'])}".rstrip()
        if gateway := _of_any(hosts, "gateway_summary"):
            text += f"\n{gateway_text(gateway)}"
        self._display.display(f"\n{text}\n")
        return {"changed": changed}


def _of_any(hosts: Mapping[str, Mapping[str, Any]], fact: str) -> Any:
    """What is done on the control host is known to the node whose turn it was."""
    return next((known[fact] for known in hosts.values() if fact in known), None)


def _outcome(name: str, known: Mapping[str, Any], connected: bool) -> Outcome:
    setbacks = setbacks_of(known, connected=connected)
    # What was read before the connection was lost may no longer hold.
    lost = any(setback.kind == "unreachable" for setback in setbacks)
    state = None if lost else known.get("site_node")
    share = known["site_plan"]["nodes"][name]
    plan = known.get("qualify_plan", {})
    replicas = transform_to_native_types(known.get("serving_replicas"))
    return Outcome(
        name=name,
        state=NodeState.from_roles(state) if state else None,
        setbacks=setbacks,
        verdict=known.get("qualify_judgement", plan).get("verdict"),
        tested_again_because=plan["reason"] if plan.get("again") else None,
        share_watts=list(share["safe_limits_watts"]),
        highest_lease_watts=share["profile"]["power_limit_watts"],
        group=share["group"],
        enrolled_now=known.get("enrollment_in_service", False),
        disabled_gpus=list(share["disabled_gpus"]),
        replicas=None if replicas is None else [Shown(**each) for each in replicas],
        left_out=list(known.get("serving_plan", {}).get("left_out", ())),
    )
