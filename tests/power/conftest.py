import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.power.rig import Rig


@pytest.fixture(autouse=True)
def fake_cards_settle_at_once(monkeypatch):
    monkeypatch.setattr("rackwright.power.agent.cards._SETTLE_PAUSES_SECONDS", ())


@pytest.fixture
def rig():
    # Not tmp_path: a socket's path must be short.
    with tempfile.TemporaryDirectory() as folder, closing(Rig(Path(folder))) as rig:
        rig.controller.serve()
        yield rig
