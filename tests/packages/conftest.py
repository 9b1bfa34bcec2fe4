import shutil

import pytest

from rackwright.packages.apt import Apt
from rackwright.packages.change import Request, carry_out
from tests.packages.debian import Debian


@pytest.fixture
def debian(tmp_path, monkeypatch):
    if not shutil.which("apt-get"):
        pytest.skip("needs apt")
    return Debian(tmp_path, monkeypatch)


@pytest.fixture
def ask(debian):
    def ask(dry_run=False, wait_seconds=0, **request):
        apt = Apt(wait_seconds)
        assert apt.root == debian.root
        return carry_out(apt, Request(**request), dry_run)

    return ask
