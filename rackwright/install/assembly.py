"""The nodes of an order, with the logins that Ansible would use for them."""

from collections.abc import Callable
from pathlib import Path

from ansible import constants
from ansible.plugins.loader import connection_loader

from rackwright.install.asking import ControlHost
from rackwright.install.autoinstall import account_for
from rackwright.install.inventory import Order
from rackwright.install.node import Node, Shared
from rackwright.install.ssh import SSH_OPTIONS, Login
from rackwright.install.workspace import Workspace
from rackwright.power.locate import controller_address
from rackwright.site.places import HostVariables
from rackwright.site.variables import read_variable


def assemble(
    order: Order, hostvars: HostVariables, say: Callable[[str], None], check_mode: bool
) -> list[Node]:
    inventory_dir = Path(read_variable(hostvars, order.control, "inventory_dir") or ".").absolute()
    address = controller_address(hostvars, order.control)
    control = ControlHost(_login(hostvars, order.control), address, inventory_dir)
    folder = Path(order.run.image_dir or inventory_dir / ".install").expanduser().absolute()
    shared = Shared(order.consent, control, Workspace(folder), say, check_mode)
    nodes = []
    for name, settings in order.nodes.items():
        login = _login(hostvars, name)
        login.require_known_hosts()
        nodes.append(Node(name, settings, login, account_for(login, settings), shared))
    return nodes


def _login(hostvars: HostVariables, name: str) -> Login:
    """With what Ansible would take for this host from inventory, options, environment and ansible.cfg."""
    connection_loader.get("ssh", class_only=True)  # which defines its options
    definitions = constants.config.get_configuration_definitions("connection", "ssh")
    options = {}
    for option in SSH_OPTIONS:
        names = [each["name"] for each in definitions[option]["vars"]]
        own = {each: value for each in names if (value := read_variable(hostvars, name, each)) is not None}
        options[option] = constants.config.get_config_value(
            option, plugin_type="connection", plugin_name="ssh", variables=own
        )
    is_local = read_variable(hostvars, name, "ansible_connection") in ("local", "ansible.builtin.local")
    return Login.from_options(name, options, is_local)
