import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from qual.errors import InputError
from rackwright.site.folder import create_site_folder, first_inventory

PROGRAMS = Path(sys.executable).parent


def run(program, *words, cwd):
    return subprocess.run([PROGRAMS / program, *words], cwd=cwd, input="", capture_output=True, text=True)


def limits_watts(folder):
    check = run("rackwright", "check", "--json", cwd=folder)
    assert check.returncode == 0, check.stderr
    return {name: set(node["safe_limits_watts"]) for name, node in json.loads(check.stdout)["nodes"].items()}


@pytest.mark.slow
def test_a_new_site_folder_finds_its_inventory_and_playbook(tmp_path):
    run("rackwright", "init", ".", cwd=tmp_path)
    assert (
        "node10.example.invalid" in run("ansible-playbook", "site.yml", "--list-hosts", cwd=tmp_path).stdout
    )


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "site.yml").write_text("mine")
    with pytest.raises(InputError, match="nothing was written"):
        create_site_folder(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"site.yml": "mine"}


@pytest.mark.slow
def test_named_nodes_start_at_the_ceiling_and_the_commented_wiring_works(tmp_path):
    run("rackwright", "init", ".", "ops@a.invalid:2222", "no", "--profile", "rtx4090x4", cwd=tmp_path)
    assert limits_watts(tmp_path) == {"a.invalid": {450}, "no": {450}}
    login = json.loads(run("ansible-inventory", "--host", "a.invalid", cwd=tmp_path).stdout)
    assert (login["ansible_user"], login["ansible_port"]) == ("ops", 2222)

    settings = tmp_path / "inventory/group_vars/all.yml"
    settings.write_text(re.sub(r"^# ( *[\w-]+:)", r"\1", settings.read_text(), flags=re.MULTILINE))
    (first,), (second,) = limits_watts(tmp_path).values()
    assert 150 < first == second < 300


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["{{ 1 }}"], "is not a host"),
        (["localhost", "b.invalid"], "could not reach it"),
        (["--profile", "rtx4090x4"], "no node is named"),
        (["a.invalid", "--profile", "4090"], "rtx4090x4"),
    ],
)
def test_a_mistake_writes_nothing(words, cause, tmp_path):
    refusal = run("rackwright", "init", "site", *words, cwd=tmp_path)
    assert (refusal.returncode, cause in refusal.stderr, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.slow
@pytest.mark.parametrize("playbook", ["site.yml", "playbooks/backup.yml"])
def test_a_playbook_without_an_inventory_fails(playbook, tmp_path):
    create_site_folder(tmp_path)
    (tmp_path / "inventory/hosts.yml").write_text("gpu_nodes: {hosts: {}}\n")
    refusal = run("ansible-playbook", playbook, cwd=tmp_path)
    assert refusal.returncode != 0
    assert "There is no inventory here" in refusal.stdout


def test_a_login_that_all_nodes_share_holds_for_the_next_one_too():
    logins = {"a": {"ansible_user": "ops"}, "b": {"ansible_user": "ops", "ansible_port": 2222}}
    assert yaml.safe_load(first_inventory(logins, None)["hosts.yml"])["gpu_nodes"] == {
        "vars": {"ansible_user": "ops"},
        "hosts": {"a": None, "b": {"ansible_port": 2222}},
    }
