"""Installs Ubuntu on the nodes named for this run. It uses no connection of Ansible's."""

from collections.abc import Mapping
from typing import Any

from rackwright.install.assembly import assemble
from rackwright.install.inventory import read_order
from rackwright.install.run import install
from rackwright.install.summary import table
from rackwright.provision.action import Action


class ActionModule(Action):
    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        hostvars, extra_names = variables["hostvars"], self.extra_names()
        order = read_order(variables["groups"], hostvars, variables["ansible_play_hosts"], extra_names)
        outcomes = install(assemble(order, hostvars, self._display.display, self._task.check_mode), order.run)
        return {
            "acted_on": [each.name for each in outcomes if each.result != "refused"],
            "not_installed": [each.name for each in outcomes if each.is_setback],
            "table": table(outcomes, self._task.check_mode),
        }
