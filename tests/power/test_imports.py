import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("rackwright.power.controller.server", {"ansible", "pynvml"}),  # not on the control host
        ("rackwright.power.controller.__main__", {"ansible", "aiohttp", "pydantic", "cryptography"}),
        (
            "rackwright.agent.__main__",
            {"ansible", "aiohttp", "cryptography", "numpy", "rackwright.site", "rackwright.health.watch"},
        ),
        ("rackwright.health.threads", {"ansible", "aiohttp", "cryptography", "numpy", "jinja2", "rich"}),
    ],
)
def test_node_side_commands_load_only_what_they_need(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert unwanted & set(loaded.stdout.split()) == set()
