"""Ends a run of upgrade.yml: writes the fleet's page, and prints one table of all nodes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible.utils.vars import transform_to_native_types

from qual.fleet import write_fleet_page
from rackwright.provision.action import Action
from rackwright.upgrade.summary import outcome_of, summary_text

_FACTS = ("site_setbacks", "site_stage_reached", "site_node", "upgrade_progress", "upgrade_reports_dir")


class ActionModule(Action):
    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        facts = {
            name: transform_to_native_types({fact: known[fact] for fact in _FACTS if fact in known})
            for name in arguments["nodes"]
            if name in variables["site_plan"]["nodes"] and (known := variables["hostvars"][name])
        }
        outcomes = [
            outcome_of(name, known, connected=name in arguments["connected"]) for name, known in facts.items()
        ]
        self._display.display(f"\n{summary_text(outcomes, check_mode=self._task.check_mode)}\n")
        folders = {known["upgrade_reports_dir"] for known in facts.values() if "upgrade_reports_dir" in known}
        pages = [write_fleet_page(each) for each in map(Path, folders) if any(each.glob("*/report.json"))]
        return {"changed": any(pages)}
