"""What the roles would make of a node: their own defaults and templates, under the inventory's variables."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar, trust_as_template

from rackwright.collection import collection_root
from rackwright.provision.state import NodeState
from rackwright.site.inventory import Inventory
from rackwright.site.places import ansible_refusal, place_of

_ROLES = ("site", "system", "nvidia_driver", "container_toolkit")
# Where on the node, and from which file of the roles.
PINS = {
    "/etc/apt/preferences.d/rackwright-nvidia-driver.pref": "nvidia_driver/templates/driver.pref.j2",
    "/etc/apt/apt.conf.d/52rackwright-unattended-upgrades": "system/files/unattended-upgrades.conf",
}
KERNEL_LINE_PINS = {
    "/etc/apt/preferences.d/rackwright-kernel.pref": "system/files/kernel.pref",
    "/etc/default/grub.d/90-rackwright-kernel.cfg": "system/templates/grub.cfg.j2",
}


@dataclass(frozen=True)
class Software:
    driver: str
    kernel_line: str  # empty where the distribution has only one
    kernel_packages: list[str]
    toolkit: str
    toolkit_packages: list[str]
    pins: dict[str, str]  # texts, by path


class RoleVariables:
    """In Ansible's order: the inventory beats a role's defaults, and a role's vars beat the inventory."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory, self._loader, self._folder = inventory, DataLoader(), collection_root() / "roles"
        self._defaults, self._vars = self._load("defaults"), self._load("vars")

    @property
    def systems(self) -> list[str]:
        platforms, architectures = self._vars["site_platforms"], self._vars["site_architectures"]
        return [f"{platform} on {architecture}" for platform in platforms for architecture in architectures]

    def software(self, name: str, state: NodeState) -> Software:
        """For a node whose system is one of `systems`."""
        host = self._inventory.hostvars[name]
        # Unresolved, since an inventory's template may use a role's default.
        own: Mapping[str, Any] = getattr(host, "_vars", host)
        facts = {"hostvars": self._inventory.hostvars, "site_node": state.for_roles()}
        templar = Templar(self._loader, {**self._defaults, **own, **self._vars, **facts})

        def value(variable: str, conversion: str) -> Any:
            try:
                return templar.evaluate_expression(trust_as_template(f"{variable} | {conversion}"))
            except AnsibleError as error:
                raise ansible_refusal(
                    error, place_of(host, [variable]), f"Correct {variable} of {name}."
                ) from None

        def text(source: str) -> str:
            content = (self._folder / source).read_text()
            return str(templar.template(trust_as_template(content))) if source.endswith(".j2") else content

        line = str(value("system_kernel_line", "string"))
        return Software(
            driver=str(value("nvidia_driver_version", "string")),
            kernel_line=line,
            kernel_packages=[str(each) for each in value("system_kernel_packages", "list")],
            toolkit=str(value("container_toolkit_version", "string")),
            toolkit_packages=[str(each) for each in value("container_toolkit_names", "list")],
            pins={path: text(source) for path, source in (PINS | (KERNEL_LINE_PINS if line else {})).items()},
        )

    def _load(self, kind: str) -> dict[str, Any]:
        files = [self._folder / role / kind / "main.yml" for role in _ROLES]
        tables = [self._loader.load_from_file(str(file), trusted_as_template=True) for file in files]
        return {name: value for table in tables for name, value in table.items()}
