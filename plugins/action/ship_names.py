"""The nodes that this run ships. Only the command line can name them."""

from collections.abc import Mapping
from typing import Any

from ansible.utils.vars import transform_to_native_types

from rackwright.provision.action import Action
from rackwright.shipping.admission import named_nodes


class ActionModule(Action):
    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        given = variables["ship_nodes"] if "ship_nodes" in self.extra_names() else None
        plan, in_this_run = variables["site_plan"], variables["ansible_play_hosts_all"]
        names = named_nodes(transform_to_native_types(given), plan["nodes"], plan["retired"], in_this_run)
        return {"names": names}
