"""Rules that hold for the whole project."""

import subprocess
import sys
from pathlib import Path

import pytest

from rackwright.lab import host, lifecycle
from rackwright.lab.commands import LabError

CHECKOUT = Path(__file__).resolve().parent.parent
PROGRAMS = Path(sys.executable).parent


def output_of(*command, cwd=CHECKOUT):
    return subprocess.run(command, cwd=cwd, input="", capture_output=True, text=True, check=True).stdout


def test_the_variable_reference_is_current():
    assert (
        output_of(sys.executable, "scripts/variable_reference.py")
        == (CHECKOUT / "docs/reference/variables.md").read_text()
    )


@pytest.mark.parametrize(("user_id", "missing"), [(1000, "root"), (0, "Debian or Ubuntu")])
def test_an_unsuitable_host_hears_what_is_missing_and_what_still_works(
    user_id, missing, monkeypatch, tmp_path
):
    monkeypatch.setattr(host.os, "geteuid", lambda: user_id)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(LabError, match=rf"(?s){missing}.*`rackwright lab exec` still works"):
        lifecycle.up({}, tmp_path / "inventory", print)
