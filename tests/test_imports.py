"""Imports go one way. Those inside functions count too."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parent.parent
# The parts of `rackwright`. Each imports only from those before it.
LAYERS = [
    *("cache", "collection", "cores", "files", "programs", "spreadsheet", "ssh_keys", "urls", "words"),
    *("site", "power", "serving", "health", "agent", "monitoring", "slurm"),
    *("packages", "drain", "provision", "role_variables"),
    *("arrival", "install", "drift", "discovery"),
    *("extras", "bundle", "backup", "upgrade", "retirement", "shipping"),
    *("bench", "capacity", "schedule"),
    *("lab", "cli"),
]
ONLY_IMPORTED_BY = {
    "rackwright.lab": ("rackwright.lab", "rackwright.cli"),
    "rackwright.cli": ("rackwright.cli",),
    "pynvml": ("qual.hardware",),
    "cuda": ("qual.hardware",),
    "nvmath": ("qual.hardware",),
}


def imported_by(file, source):
    """Full names, with that of the thing imported, which may be a module."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = file.parts[: -node.level] if node.level else ()
            yield from (".".join(filter(None, [*above, node.module, each.name])) for each in node.names)


def is_within(name, *packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def layer_of(name):
    return next((at for at, each in enumerate(LAYERS) if is_within(name, f"rackwright.{each}")), -1)


def faults_of(file, source):
    module = ".".join(file.with_suffix("").parts)
    if is_within(module, "rackwright") and module != "rackwright.__init__" and layer_of(module) < 0:
        yield f"{file} is in no layer. Add its package to LAYERS."
    for name in imported_by(file, source):
        if is_within(module, "qual") and is_within(name, "rackwright"):
            yield f"{file} imports {name}, but qual stands alone."
        if is_within(module, "rackwright") and layer_of(name) > layer_of(module):
            yield f"{file} imports {name}, of a later layer."
        for guarded, allowed in ONLY_IMPORTED_BY.items():
            if is_within(name, guarded) and not is_within(module, *allowed):
                yield f"{file} imports {name}, which is only for {' and '.join(allowed)}."


@pytest.mark.parametrize("folder", ["qual", "rackwright", "plugins", "scripts"])
def test_imports_go_one_way(folder):
    files = sorted((CHECKOUT / folder).rglob("*.py"))
    assert files
    assert [
        fault for file in files for fault in faults_of(file.relative_to(CHECKOUT), file.read_bytes())
    ] == []


def test_every_layer_exists():
    assert set(LAYERS) <= {path.stem for path in (CHECKOUT / "rackwright").iterdir()}


@pytest.mark.parametrize(
    ("file", "source", "fault"),
    [
        ("rackwright/site/a.py", "from rackwright.power.tls import b", "a later layer"),
        ("rackwright/site/a.py", "def b():\n    import rackwright.power", "a later layer"),
        ("rackwright/site/__init__.py", "from .. import power", "a later layer"),
        ("rackwright/power/agent/a.py", "from ...serving.fit import b", "a later layer"),
        ("rackwright/words.py", "from . import site", "a later layer"),
        ("rackwright/__init__.py", "from rackwright import words", "a later layer"),
        ("rackwright/novel/a.py", "", "in no layer"),
        ("qual/a.py", "import rackwright", "stands alone"),
        ("plugins/action/a.py", "from rackwright import lab", "only for rackwright.lab and rackwright.cli"),
        ("plugins/action/a.py", "from rackwright.cli import options", "only for rackwright.cli"),
        ("qual/checks/a.py", "from cuda.bindings import driver", "only for qual.hardware"),
        ("rackwright/agent/a.py", "import pynvml as nvml", "only for qual.hardware"),
    ],
)
def test_an_import_the_wrong_way_is_found(file, source, fault):
    (found,) = faults_of(Path(file), source)
    assert fault in found


def test_all_that_is_linked_for_bare_nodes_imports_with_python_alone():
    plugins = CHECKOUT / "plugins"
    at_the_top = [each for each in plugins.glob("module_utils/*.py") if each.is_symlink()]
    in_packages = sorted(plugins.glob("module_utils/*/**/*.py"))
    assert at_the_top
    assert in_packages
    for link in at_the_top:
        assert link.resolve() == CHECKOUT / "rackwright" / link.name, link
    for link in in_packages:
        assert link.resolve().is_relative_to(CHECKOUT / "rackwright"), link
        assert link.resolve().parent == link.with_name("__init__.py").resolve().parent, link
    names = (".".join(link.relative_to(plugins).with_suffix("").parts) for link in at_the_top + in_packages)
    program = "import " + ", ".join(name.removesuffix(".__init__") for name in names)
    subprocess.run([sys.executable, "-ESBc", program], cwd=plugins, check=True)
