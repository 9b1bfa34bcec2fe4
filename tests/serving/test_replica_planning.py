"""From the inventory to what replicas run, with the examples of docs/serving.md and its reference page."""

import re
from pathlib import Path

import pytest
import yaml

from qual.errors import InputError
from rackwright.serving.engines import llama_cpp, vllm
from rackwright.serving.replicas import planning
from rackwright.serving.replicas.orders import order_from_settings
from rackwright.serving.replicas.programs import environment_file
from rackwright.site.served import Model
from rackwright.site.variables import node_from_variables, site_from_variables
from tests.serving import fit_models

CHECKOUT = Path(__file__).parents[2]
PAGE = (CHECKOUT / "docs/reference/serving.md").read_text()
BLOCKS = re.findall(r"```yaml.*\n((?s:.*?))```", (CHECKOUT / "docs/serving.md").read_text() + PAGE)
EXAMPLES = [yaml.safe_load(text) for text in BLOCKS if "serving_models" in text]
DEFAULT_IMAGES = {"vllm": vllm.IMAGE, "llama.cpp": llama_cpp.IMAGE}
BIG = "casperhansen/llama-3.3-70b-instruct-awq"
FACTS = {
    "Qwen/Qwen3-8B": {"config": fit_models.QWEN3_8B},
    BIG: {"config": fit_models.LLAMA_70B_AWQ},
    "Qwen/Qwen2.5-VL-32B-Instruct": {"config": fit_models.VISION_32B},
    "bartowski/Llama-3.3-70B-Instruct-GGUF": {
        "gguf": fit_models.LLAMA_70B_GGUF,
        "weights_bytes": fit_models.LLAMA_70B_Q4_K_M_BYTES,
    },
}


def planned(answer=None, **variables):
    hosts = {"a.invalid": {"node_profile": "rtx4090x4"} | variables}
    node = node_from_variables(hosts, "a.invalid")
    answers = {
        name: {"facts": FACTS[model["source"]], "problem": None} | (answer or {})
        for name, model in planning.sources_of(node).items()
    }
    return node, planning.plan_node(node, answers)


def splits(node, plan):
    launches = [each.launch for each in planning.wanted_replicas(node, plan, DEFAULT_IMAGES)]
    return [(each.gpus[0], each.tensor_parallel, each.pipeline_parallel) for each in launches]


def test_the_pages_examples_are_valid_and_fit():
    hosts = {
        f"n{number}.invalid": {"node_profile": "rtx4090x4"} | each for number, each in enumerate(EXAMPLES)
    }
    site_from_variables({"gpu_nodes": list(hosts)}, hosts)
    assert [splits(*planned(**example)) for example in EXAMPLES] == [
        [(0, 2, 1), (2, 2, 1)],
        [(0, 4, 1)],
        [(0, 4, 2)],
        [(0, 4, 1), (4, 4, 1)],
        [(0, 1, 4)],
    ]


def test_the_page_has_every_key_of_a_model():
    assert set(re.findall(r"^\| `(\w+)` \|", PAGE, re.MULTILINE)) == set(Model.model_fields)


def test_the_roles_images_are_those_whose_flags_are_checked():
    defaults = yaml.safe_load((CHECKOUT / "roles/serving/defaults/main.yml").read_text())
    assert [defaults["serving_vllm_image"], defaults["serving_llama_cpp_image"]] == [*DEFAULT_IMAGES.values()]


def test_one_model_that_cannot_fit_keeps_every_image_from_being_pulled():
    models = {"big": {"source": BIG, "gpus": [0]}, "small": {"source": "Qwen/Qwen3-8B", "gpus": [2, 3]}}
    node, plan = planned(serving_models=models)
    assert list(plan.refused) == ["big"]
    assert planning.images_in_use(node, plan, DEFAULT_IMAGES) == {}


def test_a_replica_that_lost_cards_runs_on_the_rest_or_is_left_out():
    models = {
        "big": {"source": BIG, "gpus": [0, 1, 2, 3]},
        "small": {"source": "Qwen/Qwen3-8B", "gpus": [[4, 5], [6]], "context_tokens": 2048},
    }
    node, plan = planned(node_profile="rtx4090x8", serving_models=models, node_disabled_gpus=[0, 1, 2, 4, 6])
    assert (plan.refused, splits(node, plan)) == ({}, [(5, 1, 1)])
    assert [text.partition(":")[0] for text in plan.left_out] == [
        "A replica of big is left out while GPU 0+1+2 is disabled",
        "A replica of small is left out while GPU 6 is disabled",
    ]


def test_replicas_share_the_hosts_memory_for_their_caches():
    model = {"source": "Qwen/Qwen3-8B", "kv_offload_gib": 300}
    assert not planned(serving_models={"chat": model | {"gpus": [0, 1]}})[1].refused
    assert planned(serving_models={"chat": model | {"gpus": [[0, 1], [2, 3]]}})[1].refused


def test_a_nas_that_cannot_be_asked_yet_refuses_nothing():
    _, plan = planned({"facts": None, "later": "no NFS client"}, **EXAMPLES[0])
    assert (plan.is_whole, plan.refused) == (False, {})


def test_what_ansible_shows_holds_no_environment():
    node, plan = planned(serving_models={"chat": {"source": BIG, "environment": {"MY_KEY": "swordfish"}}})
    assert "swordfish" not in plan.model_dump_json() + str(planning.sources_of(node))


@pytest.mark.parametrize(
    ("change", "variable"),
    [({"folder": "models"}, "serving_dir"), ({"policy": {"drain_seconds": -1}}, "serving_drain_seconds")],
)
def test_a_bad_setting_is_named(change, variable):
    settings = {"phase": "start", "folder": "/models", "hub_endpoint": "", "policy": {}} | change
    with pytest.raises(InputError, match=variable):
        order_from_settings(settings, planned(serving_models={})[0], (), check_only=False)


@pytest.mark.parametrize("variables", [{"TOKEN": "secret\nB=1"}, {"A B": "secret"}])
def test_an_environment_file_refuses_what_it_cannot_hold_without_showing_values(variables):
    with pytest.raises(InputError) as refusal:
        environment_file(variables)
    assert "secret" not in str(refusal.value)
