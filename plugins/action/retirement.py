"""The steps of a retirement or a reinstatement that take place on the machine that runs Ansible."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ansible.utils.vars import transform_to_native_types

from rackwright.provision.action import Action
from rackwright.retirement import rules
from rackwright.retirement.reports import archive_reports
from rackwright.site import retired
from rackwright.site.summary import summarize
from rackwright.site.variables import NODES_GROUP, site_from_variables
from rackwright.words import names_in


class ActionModule(Action):
    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        given, name = transform_to_native_types(dict(arguments)), str(variables["inventory_hostname"])
        plan, folder, now = variables["site_plan"], Path(variables["inventory_dir"]), datetime.now(UTC)
        match given["step"]:
            case "choose":
                nodes, off = self._of_this_run(given, "retire", "nodes", "confirmed_off")
                return dict(rules.retiring(nodes, off, _hosts(variables, folder), plan["control"]))
            case "judge":
                known = json.loads(given["members"])["nodes"].get(name)
                seen = rules.Sighting(
                    answers="state" in given["observation"],
                    sign_of_life=rules.sign_of_life(given["observation"]),
                    is_reporting=bool(known and known["online"]),
                    runs_ansible=given["observation"].get("state", {}).get("runs_ansible", False),
                )
                is_off, is_released = name in given["confirmed_off"], name in plan["retired"] and not known
                course = rules.course_for(name, seen, is_confirmed_off=is_off, is_released=is_released)
                return {"is_on": course == "on"}
            case "judge_cleared":
                flags = {"may_disturb": bool(given["may_disturb"]), "check_mode": bool(self._task.check_mode)}
                return {
                    "obstacle": rules.obstacle_to_power_off(name, given["drain"], given["state"], **flags)
                }
            case "record":
                return {"changed": retired.add_retired(folder, name, now.date())}
            case "archive":
                return {"changed": archive_reports(Path(given["reports_dir"]), name, now)}
            case "choose_returning":
                nodes, erased = self._of_this_run(given, "reinstate", "nodes", "erased")
                names = rules.chosen_nodes("reinstate_nodes", nodes, _hosts(variables, folder))
                site = site_from_variables(variables["groups"], variables["hostvars"], returning=names)
                erased, shares = names_in("reinstate_erased", erased), summarize(site)["nodes"]
                options = {
                    each: []
                    if each in erased
                    else ["--share-watts", *map(str, shares[each]["safe_limits_watts"])]
                    for each in names
                }
                return {"nodes": names, "options": options}
            case "erase":
                return {"changed": retired.remove_retired(folder, [name])}
        raise ValueError(given["step"])

    def _of_this_run(self, given: Mapping[str, Any], role: str, *options: str) -> list[Any]:
        """None for each option whose variable, ROLE_OPTION, was not given with -e."""
        extra_names = self.extra_names()
        return [given[each] if f"{role}_{each}" in extra_names else None for each in options]


def _hosts(variables: Mapping[str, Any], folder: Path) -> rules.Hosts:
    nodes = [str(name) for name in variables["groups"][NODES_GROUP]]
    return rules.Hosts(nodes, variables["ansible_play_hosts_all"], retired.read_retired(folder))
