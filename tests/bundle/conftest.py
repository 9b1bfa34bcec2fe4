import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from rackwright.bundle import folder
from rackwright.bundle.collect import collect, orders_for
from rackwright.cli import main
from rackwright.provision import runtime
from rackwright.role_variables import load_our_filters
from rackwright.site.inventory import read_inventory
from rackwright.site.variables import site_from_variables
from tests.bundle.sources import REPOSITORIES, Internet, write_site

ANY_ARCHIVE = [{"url": "http://archive.example.invalid/", "key": "/key"}]


@dataclass
class Answer:
    exit_code: int
    out: str
    err: str


@pytest.fixture(scope="session")
def orders(tmp_path_factory):
    def for_site(own_settings=(), **settings):
        load_our_filters()
        settings = {"bundle_system_repositories": ANY_ARCHIVE} | settings
        inventory = read_inventory(
            [write_site(tmp_path_factory.mktemp("site"), settings, **dict(own_settings))]
        )
        return orders_for(site_from_variables(inventory.groups, inventory.hostvars), inventory.hostvars)

    return for_site


@pytest.fixture(autouse=True, scope="module")
def _small_and_apart(tmp_path_factory):
    """Pip is left out, being slow; the lab's test uses the real one."""
    cache = tmp_path_factory.mktemp("cache")

    def download(pins, target):
        wheels = {pin.split("==")[0]: cache / f"{pin.replace('==', '-')}-{target.python}.whl" for pin in pins}
        for wheel in wheels.values():
            wheel.write_text(wheel.name)
        return wheels

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(cache))
        patch.setattr(runtime, "download", download)
        patch.setattr(folder, "PART_BYTES", 2048)
        patch.setattr(
            "rackwright.bundle.installer.own_wheel", lambda: ("rackwright-0-py3-none-any.whl", b"0")
        )
        yield


@pytest.fixture(scope="session")
def internet(tmp_path_factory, orders):
    for tool in ("apt-ftparchive", "gpg", "skopeo"):
        if not shutil.which(tool):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {tool}")
    (order,) = orders(bundle_platform="debian-13").values()
    special = {package.name for packages in REPOSITORIES.values() for package in packages}
    internet = Internet(tmp_path_factory.mktemp("internet"))
    internet.publish({package for needs in order.machines for package in needs.packages} - special)
    internet.push("engine:v1", b"engine")
    internet.push("exporter:v1", b"exporter")
    with internet.served():
        yield internet


@pytest.fixture
def rackwright_bundle(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rackwright", "bundle", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        return Answer(end.value.code, *capsys.readouterr())

    return run


_COLLECTED: list[Path] = []


@pytest.fixture
def bundle(internet, orders, tmp_path, tmp_path_factory):
    """A copy, with new times and no modes, of a bundle that is collected once."""
    if not _COLLECTED:
        path = tmp_path_factory.mktemp("collected")
        collect(path, orders(**internet.settings()), print)
        _COLLECTED.append(path)
    internet.requests.clear()
    return shutil.copytree(_COLLECTED[0], tmp_path / "my bundle", copy_function=shutil.copyfile)
