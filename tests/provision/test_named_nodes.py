"""How a run is told which nodes to retire, reinstate, ship, install or disturb."""

from pathlib import Path
from unittest.mock import Mock

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.splitter import parse_kv
from ansible.template import Templar

from plugins.action import install_os, retirement, ship_names
from qual.errors import InputError
from rackwright.provision import action
from rackwright.site.inventory import read_inventory
from rackwright.site.roles import of_roles

EXAMPLE = Path(__file__).parents[2] / "inventory/example"
NODE = "node01.example.invalid"
RETIRE = {"step": "choose", "nodes": NODE, "confirmed_off": NODE}
REINSTATE = {"step": "choose_returning", "nodes": NODE, "erased": NODE}
JOBS = {
    "retire_nodes": (retirement, RETIRE),
    "reinstate_nodes": (retirement, REINSTATE),
    "ship_nodes": (ship_names, {}),
    "install_os_nodes": (install_os, {}),
}


@pytest.fixture
def act(monkeypatch):
    """The task sees each variable set to NODE, whether by `extra` or as if by the inventory."""
    inventory = read_inventory([str(EXAMPLE)])
    variables = {
        "groups": inventory.groups,
        "hostvars": inventory.hostvars,
        "inventory_hostname": NODE,
        "inventory_dir": str(EXAMPLE),
        "ansible_play_hosts": [NODE],
        "ansible_play_hosts_all": [NODE],
        "site_plan": {"control": "control", "nodes": [NODE], "retired": []},
        "ship_nodes": NODE,
    }

    def run(variable, extra):
        plugin, arguments = JOBS[variable]
        monkeypatch.setattr(action, "load_extra_vars", lambda loader: parse_kv(extra))
        return plugin.ActionModule(*(Mock() for _ in range(5))).act(arguments, variables)

    return run


@pytest.mark.parametrize("variable", JOBS)
def test_a_name_after_a_space_is_not_silently_dropped(act, variable):
    with pytest.raises(InputError, match="with no space"):
        act(variable, f"{variable}={NODE}, node02.example.invalid")


@pytest.mark.parametrize("variable", JOBS)
def test_a_run_that_names_no_node_is_refused(act, variable):
    with pytest.raises(InputError, match=f"-e {variable}=NODE,NODE"):
        act(variable, "")


def test_the_command_line_names_a_node_to_ship(act):
    assert act("ship_nodes", f"ship_nodes={NODE}") == {"names": [NODE]}


@pytest.mark.parametrize(("more", "off"), [("", []), (f"retire_confirmed_off={NODE}", [NODE])])
def test_only_the_command_line_confirms_a_node_off(act, more, off):
    assert act("retire_nodes", f"retire_nodes={NODE} {more}") == {"nodes": [NODE], "confirmed_off": off}


@pytest.mark.parametrize(("more", "is_compared"), [("", True), (f"reinstate_erased={NODE}", False)])
def test_only_the_command_line_calls_a_node_erased(act, more, is_compared):
    options = act("reinstate_nodes", f"reinstate_nodes={NODE} {more}")["options"]
    assert ("--share-watts" in options[NODE]) == is_compared


@pytest.mark.parametrize(
    ("given", "names"), [("a,b", ["a", "b"]), (" a, b,", ["a", "b"]), (["a", "b"], ["a", "b"]), ("", [])]
)
def test_nodes_to_disturb_are_named_as_text_or_as_a_list(given, names):
    template = of_roles("vars", ("site",))["site_disturb_names"]
    assert Templar(DataLoader(), {"site_disturb": given}).template(template) == names
