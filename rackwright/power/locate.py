"""Where the inventory says that the controller is."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from qual.errors import InputError
from rackwright.site.inventory import read_inventory
from rackwright.site.places import HostVariables, place_of
from rackwright.site.variables import CONTROL_GROUP, controller_variables, read_variable


def locate_controller(sources: Sequence[str]) -> tuple[str, int, Path]:
    """Its host and port, and the folder of the inventory that lists it."""
    # The wiring is not validated: a mistake in it must not hide the running fleet.
    inventory = read_inventory(sources)
    controls = inventory.groups.get(CONTROL_GROUP, [])
    if len(controls) != 1:
        raise InputError(
            f"{place_of(next(iter(inventory.hostvars.values())), ())}: group {CONTROL_GROUP} has "
            f"{len(controls)} hosts. List the one that runs the power controller."
        )
    host, port = controller_address(inventory.hostvars, controls[0])
    inventory_dir = inventory.hostvars[controls[0]].get("inventory_dir") or "."
    return host, port, Path(inventory_dir)


def controller_address(hostvars: HostVariables, control: str) -> tuple[str, int]:
    settings = controller_variables(hostvars, control)
    if settings.power_controller_operator_url is None:
        host = (
            settings.power_controller_address or read_variable(hostvars, control, "ansible_host") or control
        )
        return str(host), settings.power_controller_port
    with suppress(ValueError):
        url = urlsplit(settings.power_controller_operator_url)
        if url.scheme == "https" and url.hostname and " " not in url.hostname:
            return url.hostname, url.port or settings.power_controller_port
    raise InputError(
        f"{place_of(hostvars[control], ['power_controller_operator_url'])}: "
        "power_controller_operator_url is not a URL. Write it as https://HOST:PORT."
    )
