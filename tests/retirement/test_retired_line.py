"""A retired node's line may stay in the inventory."""

import os
import subprocess
import sys
from datetime import date
from pathlib import Path
from shutil import copytree

import pytest

from rackwright.site.retired import add_retired

CHECKOUT = Path(__file__).parents[2]
NAME = "node01.example.invalid"


@pytest.mark.slow
@pytest.mark.parametrize("playbook", ["site.yml", "playbooks/extras.yml", "playbooks/upgrade.yml"])
def test_a_run_passes_it_by_without_contact(tmp_path, playbook):
    inventory = copytree(CHECKOUT / "inventory/example", tmp_path / "inventory")
    add_retired(inventory, NAME, date(2026, 1, 2))
    result = subprocess.run(
        [Path(sys.executable).with_name("ansible-playbook"), "-i", inventory, "--limit", NAME, playbook],
        cwd=CHECKOUT,
        env=os.environ | {"ANSIBLE_SSH_EXECUTABLE": "/bin/false"},
        input="",
        capture_output=True,
        text=True,
    )
    assert (result.returncode, f"left out: {NAME}" in result.stdout) == (0, True), result.stdout
