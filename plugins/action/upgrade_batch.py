"""Chooses the nodes that are upgraded next, or shows the whole plan."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ansible.utils.vars import transform_to_native_types

from rackwright.provision.action import Action
from rackwright.upgrade.rollout import batch_size, next_batch, plan_text
from rackwright.upgrade.settings import read_settings
from rackwright.upgrade.summary import Progress, changes_text, member_of


class ActionModule(Action):
    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        plan, going_on = variables["site_plan"], set(variables["ansible_play_hosts"])
        settings = read_settings(transform_to_native_types(arguments["settings"]), list(plan["nodes"]))
        in_run = {
            name: Progress.model_validate(
                transform_to_native_types(variables["hostvars"][name].get("upgrade_progress", {}))
            )
            for name in variables["ansible_play_hosts_all"]
            if name in plan["nodes"]
        }
        members = [
            member_of(name, node["replicas"], in_run.get(name), goes_on=name in going_on)
            for name, node in plan["nodes"].items()
        ]
        size, canary = batch_size(settings.upgrade_batch_size, len(members)), settings.upgrade_canary
        batch = next_batch(members, size, canary)
        if arguments.get("show_plan"):
            parts = (changes_text(in_run), plan_text(members, size, canary, plan["control"]))
            self._display.display("\n" + "\n".join(filter(None, parts)))
        elif batch.nodes:
            self._display.display(f"\nNext, {batch.role}: {', '.join(batch.nodes)}")
        return asdict(batch)
