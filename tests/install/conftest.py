import os
import shutil

import pytest

from tests.install.ami import make_certificate
from tests.install.machines import build_iso
from tests.install.sites import Site


@pytest.fixture(scope="session")
def iso(tmp_path_factory):
    if not shutil.which("xorriso"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs xorriso: apt-get install xorriso")
    return build_iso(tmp_path_factory.mktemp("iso"))


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture
def site(tmp_path, iso, certificate, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    with Site(tmp_path, iso, certificate) as site:
        yield site
