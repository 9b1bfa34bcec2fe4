"""Rules that hold for the whole project."""

import re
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


def importers(module, *folders):
    pattern = re.compile(rf"^\s*(from|import) {re.escape(module)}\b", re.MULTILINE)
    files = [file for folder in folders for file in (CHECKOUT / folder).rglob("*.py")]
    return {str(file.relative_to(CHECKOUT).parent) for file in files if pattern.search(file.read_text())}


def test_imports_go_one_way():
    assert importers("rackwright", "qual") == set()
    outside = {each for each in importers("rackwright.lab", "rackwright", "plugins") if "/lab" not in each}
    assert outside == {"rackwright/cli"}


def test_all_that_is_linked_for_bare_nodes_imports_with_python_alone():
    plugins = CHECKOUT / "plugins"
    links = [plugins / "module_utils/files.py", *sorted(plugins.glob("module_utils/*/**/*.py"))]
    assert links
    for link in links:
        assert link.resolve().is_relative_to(CHECKOUT / "rackwright"), link
    for link in links[1:]:
        assert link.resolve().parent == link.with_name("__init__.py").resolve().parent, link
    names = (".".join(link.relative_to(plugins).with_suffix("").parts) for link in links)
    program = "import " + ", ".join(name.removesuffix(".__init__") for name in names)
    subprocess.run([sys.executable, "-ESBc", program], cwd=plugins, check=True)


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
