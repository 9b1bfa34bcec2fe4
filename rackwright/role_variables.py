"""The roles' variables with their templates worked out, for commands and plugins."""

import copy
from typing import Any, Self

from ansible.errors import AnsibleError
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.loader import init_plugin_loader
from ansible.template import Templar
from ansible.utils.collection_loader import AnsibleCollectionConfig
from ansible.utils.vars import transform_to_native_types
from pydantic import TypeAdapter, ValidationError

from qual.errors import InputError
from rackwright.collection import collection_root, collections_path
from rackwright.provision.state import NodeState
from rackwright.site.places import HostVariables, ansible_refusal, place_of
from rackwright.site.roles import as_roles_see
from rackwright.urls import without_logins


class RoleVariables:
    """The variables of all roles at once, as a play on `node` would see them for one machine."""

    def __init__(self, hostvars: HostVariables, node: str, machine: NodeState | None = None) -> None:
        self.hostvars, self.node, self.machine = hostvars, node, machine
        self._values = {
            **as_roles_see(hostvars[node]),
            "hostvars": hostvars,
            "bundle_roles": str(collection_root() / "roles"),
            **({"site_node": machine.for_roles()} if machine else {}),
        }

    def with_more(self, **values: object) -> Self:
        wider = copy.copy(self)
        wider._values = self._values | values
        return wider

    def read(self, name: str, shape: Any = Any) -> Any:
        try:
            templar = Templar(DataLoader(), self._values)
            value = transform_to_native_types(templar.template(self._values[name]), redact=False)
            return TypeAdapter(shape).validate_python(value)
        except AnsibleError as error:
            refusal = ansible_refusal(error, self._place(name), f"Correct the variables of {self.node}.")
            raise InputError(without_logins(str(refusal))) from None
        except ValidationError as error:
            problem = error.errors()[0]
            where = "".join(f"[{step}]" for step in problem["loc"])
            raise InputError(
                f"{self._place(name)}: {self.node}: {name}{where}: {problem['msg']}. "
                "See docs/reference/variables.md."
            ) from None

    def _place(self, name: str) -> str:
        return place_of(self.hostvars[self.node], [name])


def load_our_filters() -> None:
    """Outside a playbook, and before the inventory is read. The roles' variables use them."""
    if not AnsibleCollectionConfig.collection_finder:
        init_plugin_loader([str(collections_path())])
