"""A whole `qual run` on a simulated node, against the profile drafted for it."""

import json
from pathlib import Path

import pytest

from rackwright.discovery.machine import read_machine
from rackwright.discovery.profiles import draft_profile
from tests.provision.nodes import node
from tests.qual.simulated import Node, card


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "cards", [[card(link_width=8), card()], [card(575, "rtx5090")]], ids=["riser", "5090"]
)
def test_a_small_unusual_node_passes_against_its_draft(tmp_path, cards):
    host = {"cpu_cores": 8, "dimms": 2, "dimm_gib": 32, "nvme": False, "network_gbps": [1, 0]}
    simulated = Node(tmp_path, cards, host=host)
    draft = draft_profile(read_machine(Path(simulated.environment["QUAL_HOST_ROOT"]), ""), node())
    assert draft.fields["memory"] == {"gib": 64, "dimms": 2}
    (tmp_path / "profile.json").write_text(json.dumps(draft.fields))
    report = simulated.qualify("--level", "quick", "--profile", tmp_path / "profile.json")
    assert (report["verdict"], report["findings"]) == ("pass", [])
