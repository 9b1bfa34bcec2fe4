import contextlib
import json

import yaml
from hypothesis import given

from qual.errors import InputError
from rackwright.lab.simulator.node import SimulatedNode, read_node_file
from rackwright.lab.simulator.state import boot_image
from tests.fuzzing import fuzz
from tests.qual.mutations import YAML_PIECES, spoilt_document, spoilt_text

CARDS = [{"model": "h100", "faults": {"xid": [62], "aer_per_second": 5}}, {"model": "rtx4090"}]
NODE = SimulatedNode.model_validate({"gpus": CARDS, "cuda_order": [1, 0]}).model_dump(mode="json")


@fuzz(100)
@given(spoilt_text([yaml.safe_dump(NODE)], YAML_PIECES) | spoilt_document(NODE).map(json.dumps))
def test_a_node_file_boots_or_gets_a_message(tmp_path, text):
    (tmp_path / "node.yml").write_bytes(text.encode(errors="replace"))
    with contextlib.suppress(InputError):
        node = read_node_file(tmp_path / "node.yml")
        image = boot_image(node, seed=node.name or "node", driver_version="590.48.01", root_only=False)
        assert image.count(b"(simulated)") == len(node.gpus)
