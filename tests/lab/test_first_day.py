"""A newcomer with one node, a sudo password and no idea of the wiring. The tests run in order."""

import shutil
import sys

import pytest

from tests.lab.driving import (
    CHECKOUT,
    Site,
    chat,
    configuration,
    gemm_calls,
    host,
    lab,
    limits_watts,
    loaded_driver,
)
from tests.manual.pages import saved_file

pytestmark = [pytest.mark.lab, pytest.mark.exhaustive]

WITH_PASSWORD = ("--become-password-file", "password")
WIRING = """\
power_circuits:
  wall: {volts: 230, amps: 16}
power_feeds: {A: wall, B: wall}
power_groups:
  rack1: {budget_watts: 1800}
power_group: rack1
"""


@pytest.fixture(scope="module")
def site(lab_removed_afterwards, tmp_path_factory):
    """Of the last commit, installed from its git URL with the newest dependencies."""
    scratch = tmp_path_factory.mktemp("first-day")
    Site(scratch).succeed(sys.executable, "-m", "venv", "venv")
    shell = Site(scratch, programs=scratch / "venv/bin")
    shell.succeed("pip", "install", f"git+{CHECKOUT.as_uri()}")
    (scratch / "node.yml").write_text(f"gpus: [{'{model: rtx4090}, ' * 4}]\n")
    shell.succeed("rackwright", "lab", "up", "--replace", "--node", "node.yml")
    host("node01").check_output(
        "useradd --create-home --groups sudo ops && echo ops:secret | chpasswd"
        " && cp -r ~admin/.ssh ~ops && chown -R ops: ~ops"
    )
    shell.succeed("rackwright", "init", "rack", "ops@node01.lab.invalid", "--profile", "rtx4090x4")
    site = Site(scratch / "rack", shell.programs)
    (site.folder / "password").write_text("secret")
    (mirror := site.folder / "inventory/group_vars/gpu_nodes").mkdir()
    for name in ("lab.yml", "serving.yml"):
        shutil.copy(scratch / ".lab/group_vars/all" / name, mirror)
    return site


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        ((), "Missing sudo password. Add -K"),
        (("-e", "ansible_user=opz"), "ssh-copy-id"),
        (WITH_PASSWORD, "Give each machine its address as ansible_host"),
    ],
)
def test_a_usual_mistake_is_told_with_its_cure_and_changes_nothing(site, arguments, cure):
    before = configuration("node01")
    run = site.play(*arguments)
    assert cure in run.setback("node01"), run
    assert configuration("node01") == before


def test_the_node_is_its_own_control_host_and_serves_at_the_ceiling(site):
    host("node01").check_output("echo 127.0.0.1 node01.lab.invalid >>/etc/hosts")
    run = site.play(*WITH_PASSWORD)
    assert run.results == {"node01": "passed"}, run
    assert "No breaker is declared" in run.output
    assert "Deprecation" not in run.output
    assert limits_watts("node01") == [450] * 4
    assert chat("node01")


def test_wiring_that_comes_later_lowers_the_limits_and_burns_nothing(site):
    before = gemm_calls("node01")
    (site.folder / "inventory/group_vars/all.yml").write_text(WIRING)
    run = site.play(*WITH_PASSWORD)
    assert run.results == {"node01": "passed"}, run
    assert limits_watts("node01") == [364] * 4
    assert gemm_calls("node01") == before


def test_the_roles_provision_a_bare_node_in_someone_elses_play(site):
    lab("add", "other")
    elsewhere = Site(site.folder.parent, site.programs)
    (elsewhere.folder / "driver.yml").write_text(saved_file("docs/reference/collection.md", "driver.yml"))
    play = (
        "ansible-playbook",
        "driver.yml",
        "-i",
        "other.lab.invalid,",
        "-e",
        "@.lab/group_vars/all/lab.yml",
    )
    refused = elsewhere.run(*play, "-e", "site_allow_reboot=false")
    assert refused.exit_code != 0
    assert "It needs a reboot" in refused.output
    elsewhere.succeed(*play)
    assert loaded_driver("other") == "590.48.01"
    assert "nvidia.com/gpu=all" in host("other").check_output("nvidia-ctk cdi list")
