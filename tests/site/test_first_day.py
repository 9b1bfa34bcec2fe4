"""A newcomer's inventory: from the smallest that works, through the usual mistakes."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from qual.errors import InputError
from rackwright.arrival.plan import plan_import
from rackwright.arrival.sheet import parse_sheet
from rackwright.cli.bench_site import read_site
from rackwright.drift.fleet import fleet_drift
from rackwright.schedule.fleet.sources import read_fleet
from rackwright.site.folder import create_site_folder
from rackwright.site.inventory import load_checked_site
from rackwright.site.sources import MAX_FILE_BYTES
from rackwright.site.summary import draw, summarize
from tests.manual.pages import CHECKOUT, blocks

HOSTS, SHARED = "inventory/hosts.yml", "inventory/group_vars/all.yml"
CONTROL = "control:\n  hosts:\n    gpu1:\n"
NODES = """\
gpu_nodes:
  hosts:
    gpu1:
    gpu2:
  vars:
    ansible_user: ops
    node_profile: rtx4090x4
"""
BUDGET = "power_groups:\n  rack1: {budget_watts: 3600}\npower_group: rack1\n"


@pytest.fixture(autouse=True)
def _two_nodes(tmp_path, monkeypatch):
    create_site_folder(tmp_path)
    monkeypatch.chdir(tmp_path)
    Path(SHARED).unlink()
    write(HOSTS, CONTROL + NODES)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def load():
    """From a new copy, since a process of Ansible looks into a folder only once."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(shutil.copytree(".", f"{folder}/site")):
        return load_checked_site(["inventory"])


def summary():
    return summarize(*load())


def limits():
    return [watts for node in summary()["nodes"].values() for watts in node["safe_limits_watts"]]


def drawing():
    return draw(load()[0])


def refusal():
    with pytest.raises(InputError) as caught:
        summary()
    return str(caught.value)


def run(program, *arguments, folder="."):
    return subprocess.run(
        [Path(sys.executable).with_name(program), *arguments],
        cwd=folder,
        env={key: value for key, value in os.environ.items() if not key.startswith("ANSIBLE_")}
        | {"ANSIBLE_SSH_EXECUTABLE": "/bin/false"},
        input="",
        capture_output=True,
        text=True,
    )


def test_one_node_starts_at_its_ceiling_and_the_lines_shown_protect_it():
    write(HOSTS, CONTROL + NODES.replace("    gpu2:\n", ""))
    assert (limits(), summary()["warnings"]) == ([450] * 4, [])
    assert "No breaker is declared. The nodes can draw 2174 W" in drawing()  # (4 x 450 + 200) / 0.92

    write(SHARED, drawing().partition("your own figures:\n")[2].replace("amps: 16", "amps: 10"))
    assert limits() == [373] * 4  # (230 x 10 x 0.8 x 0.92 - 200) / 4
    assert summary()["nodes"]["gpu1"]["group"] == "rack1"
    assert "Not protected" not in drawing()


def test_the_lines_shown_for_a_missing_control_group_add_it():
    write(HOSTS, NODES)
    (warning,) = summary()["warnings"]
    write(HOSTS, NODES + warning[warning.index("control:\n") :])
    assert (summary()["control"], summary()["warnings"]) == ("gpu1", [])


@pytest.mark.parametrize("profile", ["", "node_profile: h100x8"])
def test_other_hardware_is_led_to_discover(profile):
    write(HOSTS, CONTROL + NODES.replace("node_profile: rtx4090x4", profile))
    assert "rackwright discover" in refusal()


def test_the_manuals_two_nodes_are_drawn_as_it_shows():
    steps = [each for each in blocks(CHECKOUT / "docs/inventory.md") if not each.kind.startswith("sh")]
    assert [each.kind.split()[0] for each in steps] == ["yaml", "text"] * 2
    for file, shown in zip(steps[::2], steps[1::2], strict=True):
        write(file.kind.partition("file=")[2], file.text)
        assert shown.text in drawing()


LEVELS = {
    "node too deep": ("    gpu2:", "      gpu2:", "7: gpu2 is read as a variable of gpu1"),
    "node and its variables too deep": (
        "    gpu2:",
        "     b.invalid: {power_priority: 1}",
        "7: b.invalid is",
    ),
    "node too shallow": (
        "    gpu2:",
        "  gpu2:",
        '7: group gpu_nodes takes hosts, vars and children, not "gpu2"',
    ),
    "node at the margin": ("    gpu2:", "gpu2:", "7: gpu2 is read as a group"),
    "vars among the hosts": ("  vars:", "    vars:", "8: `vars:` is read as a host"),
    "vars at the margin": ("  vars:", "vars:", "8: `vars:` belongs to no group"),
    "no vars": ("  vars:\n", "", "8: ansible_user is read as a host"),
    "variable beside vars": (
        "    node_profile",
        "  node_profile",
        "10: node_profile is directly under group",
    ),
    "variable at the margin": ("    node_profile", "node_profile", "10: node_profile is a variable"),
    "hosts as a list": ("gpu1:\n    gpu2:", "- gpu1\n    - gpu2", "5: `hosts:` of gpu_nodes is a list"),
    "no colons": ("gpu1:\n    gpu2:", "gpu1\n    gpu2", "5: `hosts:` of gpu_nodes is one text"),
    "address after the name": ("gpu2:", "gpu2: b.invalid", "7: gpu2 may be followed only by its variables"),
    "group as a list": ("gpu_nodes:", "more: [gpu3]\ngpu_nodes:", "4: group more has no `hosts:`"),
    "endless range": ("gpu2:", "gpu[2:99999999999]:", "7: the range names more than 10000 hosts"),
}


@pytest.mark.parametrize(("old", "new", "start"), LEVELS.values(), ids=LEVELS)
def test_a_line_that_ansible_would_drop_or_misread_is_refused(old, new, start):
    write(HOSTS, CONTROL + NODES.replace(old, new))
    assert refusal().startswith(f"{HOSTS}:{start}")


def test_what_else_ansible_allows_in_a_hosts_file_is_accepted():
    write(
        HOSTS,
        """
x-common: &common {node_profile: rtx4090x4}
all:
  children:
    control: {hosts: gpu1}
    gpu_nodes:
      vars: {<<: *common}
      children:
        gpu4:
        spare:
gpu4:
  hosts:
    gpu[1:2]: {note: , labels: {team: a}}
    gpu3: ""
""",
    )
    assert (len(limits()), summary()["warnings"]) == (12, [])


@pytest.mark.parametrize(
    ("file", "cure"),
    [
        ("group_vars/all.yml", "Move it to inventory/group_vars/."),
        ("inventory/all.yml", "Move it to group_vars/all.yml"),
        ("inventory/group_var/all.yml", "Move it to group_vars/all.yml"),
        ("inventory/group_vars/main.yml", "rename it to all.yml"),
        ("inventory/group_vars/gpu-nodes.yml", "rename it to gpu_nodes.yml"),
        ("inventory/group_vars/all.yml.txt", "end in .yml"),
        ("inventory/group_vars/all/power.conf", "end in .yml"),
    ],
)
def test_a_budget_in_a_file_that_ansible_does_not_read_is_refused(file, cure):
    write(file, BUDGET)
    assert refusal().startswith(f"{file}:")
    assert cure in refusal()


def import_a_node(sources):
    return plan_import(parse_sheet(b"name\ngpu3\n", "nodes.csv"), "nodes.csv", sources)


@pytest.mark.parametrize(
    "read",
    [
        import_a_node,
        lambda sources: fleet_drift(sources, "no-such-node", [], 1),
        read_site,
        read_fleet,
    ],
    ids=["import", "drift", "bench and capacity", "schedule"],
)
@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        (HOSTS, CONTROL + NODES.replace("    gpu2:", "      gpu2:"), "gpu2 is read as a variable"),
        ("inventory/group_vars/main.yml", BUDGET, "Ansible does not read this file"),
    ],
    ids=["lost node", "lost budget"],
)
def test_other_commands_refuse_what_check_does(read, file, text, cause):
    write(file, text)
    with pytest.raises(InputError, match=cause):
        read(["inventory"])


def test_a_folder_hides_the_file_of_its_name():
    write(SHARED, BUDGET)
    assert set(limits()) == {364}
    write("inventory/group_vars/all/vault.yml", "secret: 1\n")
    assert "Move its lines to inventory/group_vars/all/vault.yml" in refusal()


def test_other_unread_files_are_a_warning_and_copies_set_aside_are_none():
    write(SHARED, BUDGET)
    for harmless in ("all.yml.bak", "all.yml~", ".all.yml.swp"):
        write(f"inventory/group_vars/{harmless}", BUDGET)
    write("inventory/group_vars/web.yml", "http_port: 80\n")
    write("inventory/host_vars/gpu9.yml", "power_priority: 1\n")
    (warning,) = summary()["warnings"]
    assert warning.startswith("inventory/host_vars/gpu9.yml: Ansible does not read this file")


@pytest.mark.parametrize("text", ["all:\n  vars:\n    power_groups: {}\n", "vars:\n  power_groups: {}\n"])
def test_variables_laid_out_like_a_hosts_file_are_refused(text):
    write(SHARED, text)
    assert "power_groups is under" in refusal()


@pytest.mark.parametrize("file", [HOSTS, SHARED])
def test_a_file_that_is_too_large_or_utf_16_is_refused(file):
    write(file, "#" * MAX_FILE_BYTES + "\n")
    assert refusal().startswith(f"{file}: it is larger than 4 MiB")
    Path(file).write_text(BUDGET, encoding="utf-16")
    assert refusal() == f"{file}: it is UTF-16, which Ansible cannot read. Save it as UTF-8."


def sealed(text):
    return VaultLib().encrypt(text, VaultSecret(b"open")).decode()


@pytest.mark.slow
@pytest.mark.parametrize("whole_file", [True, False])
def test_a_vault_asks_for_its_password_and_opens_with_it(whole_file):
    value = "!vault |\n  " + sealed("rack1").replace("\n", "\n  ")
    write(SHARED, sealed(BUDGET) if whole_file else BUDGET.replace("group: rack1", f"group: {value}"))
    write("right", "open\n")
    write("wrong", "shut\n")
    for flags in ([], ["--vault-password-file", "wrong"]):
        refused = run("rackwright", "check", *flags)
        assert (refused.returncode, refused.stderr.startswith(SHARED)) == (2, True), refused.stderr
        assert "ANSIBLE_VAULT_PASSWORD_FILE" in refused.stderr
    opened = run("rackwright", "check", "--json", "--vault-password-file", "right")
    assert json.loads(opened.stdout)["nodes"]["gpu1"]["safe_limits_watts"] == [364] * 4


@pytest.mark.slow
def test_the_wrong_folder_is_named_as_the_cause():
    assert "Run this in the site's folder" in run("rackwright", "check", folder="inventory").stderr
    assert "If this is a playbook" in run("rackwright", "check", "-i", ".").stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "text", "phrase"),
    [
        (HOSTS, NODES, "control: hosts: gpu1:"),
        (HOSTS, CONTROL + NODES.replace("    gpu2:", "      gpu2:"), "gpu2 is read as a variable of gpu1"),
        ("group_vars/all.yml", BUDGET, "Ansible does not read this file"),
    ],
    ids=["no control", "lost node", "lost budget"],
)
def test_the_playbook_stops_at_the_same_mistakes(file, text, phrase):
    write(file, text)
    result = run("ansible-playbook", "site.yml")
    assert (result.returncode, phrase in " ".join(result.stdout.split())) == (2, True), result.stdout
    assert "Check the nodes" not in result.stdout


def test_a_budget_beside_the_playbook_is_refused_although_the_inventory_has_another():
    write(SHARED, BUDGET)
    write("group_vars/all.yml", BUDGET.replace("3600", "2000"))
    assert refusal().startswith("group_vars/all.yml:")
    assert "Move its lines to inventory/group_vars/." in refusal()


def test_variables_beside_the_playbook_count_no_more_than_they_do_in_a_run():
    write("group_vars/all.yml", "power_budget_watts: 1200\n")
    assert summary()["nodes"]["gpu1"]["safe_limits_watts"] == [450] * 4
    assert "group_vars/all.yml: Ansible does not read" in load()[1][0]


def test_no_cure_overwrites_a_file_or_takes_another_inventorys_budget_unasked():
    write(SHARED, "site_allow_reboot: false\n")
    write("inventory/group_vars/dc.yml", BUDGET)
    assert (
        "move its lines to all.yml. If it belongs to another inventory, set `power_groups: {}`" in refusal()
    )
    write(SHARED, "power_groups: {}\n")
    assert summary()["groups"] == {}


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (f"{SHARED}.2026-12-01", BUDGET),
        (f"{SHARED}.save", BUDGET),
        (SHARED, "ansible_users: [ada]\nansible_hosts: []\n"),
        ("inventory/more", "[all:vars]\nfirewall=[30000:60000]\n"),
        ("inventory/more.yml", "dc1.row2:\n  vars: {row: 2}\n"),
        ("inventory/more.yml", "gpu_nodes:\n  hosts:\n    gpu1:\n      example.invalid/role:\n"),
    ],
)
def test_what_is_the_users_own_is_left_alone(file, text):
    write(file, text)
    site, warnings = load()
    assert (list(site.nodes), warnings) == (["gpu1", "gpu2"], [])
