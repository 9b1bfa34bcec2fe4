"""What the roles would make of a node: their own defaults and templates, under the inventory's variables."""

from dataclasses import dataclass
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar, trust_as_template

from qual.errors import InputError
from rackwright.collection import collection_root
from rackwright.provision.kernel import named_kernel
from rackwright.provision.state import NodeState
from rackwright.site.inventory import Inventory
from rackwright.site.places import ansible_refusal, place_of
from rackwright.site.roles import as_roles_see, of_roles

_ROLES = ("site", "system", "nvidia_driver", "container_toolkit")
UNATTENDED_PATH = "/etc/apt/apt.conf.d/52rackwright-unattended-upgrades"
# Expressions over the roles' variables: where on the node, and what.
_PINS = {
    "nvidia_driver_pin_path": "nvidia_driver_pin",
    repr(UNATTENDED_PATH): "lookup('ansible.builtin.file', 'unattended-upgrades.conf')",
}
_KERNEL_PINS = {"system_kernel_pin_path": "system_kernel_pin", "system_grub_path": "system_grub_choice"}


@dataclass(frozen=True)
class Software:
    driver: str
    kernel_line: str  # empty where the distribution has only one
    kernel: str  # empty where any of the line will do
    kernel_packages: list[str]
    toolkit: str
    toolkit_packages: list[str]
    pins: dict[str, str]  # texts, by path


class ExpectedSoftware:
    """Those of the roles that choose a node's driver, kernel and toolkit."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory, self._loader, self._folder = inventory, DataLoader(), collection_root() / "roles"

    @property
    def systems(self) -> list[str]:
        known = of_roles("vars", _ROLES)
        platforms, architectures = known["site_platforms"], known["site_architectures"]
        return [f"{platform} on {architecture}" for platform in platforms for architecture in architectures]

    def software(self, name: str, state: NodeState) -> Software:
        """For a node whose system is one of `systems`."""
        host = self._inventory.hostvars[name]
        facts = {
            "hostvars": self._inventory.hostvars,
            "site_node": state.for_roles(),
            "ansible_search_path": [str(self._folder / role) for role in _ROLES],
        }
        variables = as_roles_see(host, _ROLES) | facts

        def value(variable: str, conversion: str = "string") -> Any:
            try:
                expression = trust_as_template(f"{variable} | {conversion}")
                return Templar(self._loader, variables).evaluate_expression(expression)
            except AnsibleError as error:
                cure = f"Correct {variable} of {name}."
                raise ansible_refusal(error, place_of(host, [variable]), cure) from None

        driver, line = str(value("nvidia_driver_version")), str(value("system_kernel_line"))
        version = value("system_kernel_version", "default('', true)")
        try:
            # The role calls this as a filter, and loading the collection's filters is slow.
            kernel = named_kernel(version)
        except InputError as error:
            raise InputError(f"{place_of(host, ['system_kernel_version'])}: {name}: {error}") from None
        variables["system_kernel_name"] = kernel
        pins = _PINS | (_KERNEL_PINS if value("system_kernel_is_chosen", "bool") else {})
        return Software(
            driver=driver,
            kernel_line=line,
            kernel=kernel,
            kernel_packages=[str(each) for each in value("system_kernel_packages", "list")],
            toolkit=str(value("container_toolkit_version")),
            toolkit_packages=[str(each) for each in value("container_toolkit_names", "list")],
            pins={str(value(path)): str(value(text)) for path, text in pins.items()},
        )
