"""`rackwright check` on the inventory of this run, whole, whatever --limit says."""

from collections.abc import Mapping
from typing import Any

from qual.errors import InputError
from rackwright.provision.action import Action
from rackwright.provision.preload import preload_plugins
from rackwright.site.advice import missing_control
from rackwright.site.inventory import checked_site
from rackwright.site.outline import refuse_misplaced_lines
from rackwright.site.summary import draw, summarize

# Ansible's main process imports this file for the first task of every run.
preload_plugins()


class ActionModule(Action):
    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        sources = [str(source) for source in variables["ansible_inventory_sources"]]
        refuse_misplaced_lines(sources)
        site, warnings = checked_site(sources, variables["groups"], variables["hostvars"])
        if site.control is None and variables.get("site_needs_control", True):
            raise InputError(f"The inventory's {missing_control(site)}")
        for variable, names in arguments["named_nodes"].items():
            if unknown := [name for name in names if name not in site.nodes]:
                raise InputError(
                    f"{variable}: {', '.join(unknown)} is not in the inventory. Use a node's full name."
                )
        self._display.display(f"{draw(site, warnings=warnings)}\n")
        return summarize(site, warnings) | {"site_json": site.model_dump_json()}
