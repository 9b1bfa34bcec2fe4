"""What the inventory says of the gateway: its address, a key that opens it, and whom to trust."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from qual.errors import InputError
from rackwright.power import operator
from rackwright.role_variables import RoleVariables
from rackwright.serving.gateway import keys
from rackwright.serving.gateway.settings import GatewaySettings, read_settings
from rackwright.site.inventory import load_site_and_inventory
from rackwright.site.model import Site
from rackwright.site.variables import read_variable


@dataclass(frozen=True)
class Gateway:
    url: str  # ends in /v1
    ca: Path | None  # None where the site has a certificate of its own, which the system is to trust
    _settings: GatewaySettings = field(repr=False)
    _keys_dir: Path

    def is_at(self, url: str) -> bool:
        """The site's key goes to no other address."""
        return _origin(url) == _origin(self.url)

    def key(self) -> str:
        """That of the first client whose key this machine has."""
        held = keys.read_keys(self._keys_dir)
        for client in self._settings.gateway_clients:
            if key := client.key.get_secret_value() if client.key else held.get(client.name):
                return key
        raise InputError(
            f"{self._keys_dir}: this machine has the key of none of gateway_clients. "
            "Run site.yml, or copy a key from whoever did and name it with --key-file."
        )


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or 443


def read_site(sources: Sequence[str]) -> tuple[Site, Gateway]:
    """With no sources, reads Ansible's configured default. Contacts nothing."""
    site, inventory = load_site_and_inventory(sources)
    if site.control is None:
        raise InputError("The inventory has no control host, and so no gateway. List one in group control.")
    # As the role reads them: on a node.
    host = next(iter(site.nodes), site.control)
    variables = RoleVariables(inventory.hostvars, host).with_more(site_plan={"control": site.control})
    settings = read_settings(
        GatewaySettings, {name: variables.read(name) for name in GatewaySettings.model_fields}
    )
    folder = Path(read_variable(inventory.hostvars, host, "inventory_dir") or ".") / operator.FOLDER_NAME
    ca = None if settings.gateway_certificate else operator.credentials(folder).ca
    return site, Gateway(f"{settings.gateway_url}/v1", ca, settings, folder / keys.FOLDER_NAME)
