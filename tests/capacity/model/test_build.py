"""The replica that a node gets with no measurements of its own."""

import json

import numpy as np
import pytest

from qual.catalog import card_keys, card_model, pci_ids_of
from qual.errors import InputError
from qual.profile import Supply, builtin_profiles
from rackwright.capacity.model.build import replica_for
from rackwright.capacity.model.built_in import LARGE, SMALL
from rackwright.capacity.model.deployment import Serving
from rackwright.capacity.model.timing import Times
from rackwright.site.model import Node
from rackwright.site.served import Model, default_models
from tests.site.sites import REFERENCE

CARDS = {pci_id: card_model(pci_id) for key in card_keys() for pci_id in pci_ids_of(key)}


def node(models=None, disabled_gpus=(), **profile):
    supply = Supply(watts=10_000, gpus=range(profile.get("gpu_count", 4)), host=True)
    changed = REFERENCE.model_copy(update=profile | {"supplies": {"A": supply}})
    models = models or default_models(changed.gpu_count, disabled_gpus)
    return Node(profile_name="test", profile=changed, models=models, disabled_gpus=disabled_gpus)


def config(folder, facts=SMALL.facts, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(facts.config | changes))
    return path


def test_the_reference_node_behaves_as_its_publications_say():
    replica = replica_for(node())
    assert (replica.name, replica.context_tokens) == ("Llama 3.3 70B AWQ on 4 x RTX 4090", 32_768)
    assert 16 < 1 / (replica.step_seconds + replica.request_seconds + 2048 * replica.held_token_seconds) < 20
    assert (replica.decode.free_watts, replica.prefill.free_watts) == pytest.approx((393, 450), abs=2)
    for watts, loss in {300: 0.035, 260: 0.071, 230: 0.2}.items():
        assert replica.decode.speed(watts) == pytest.approx(1 - loss, abs=0.01)
    # 80% of four cards, less 37 GiB of weights and under 1 GiB each of overhead, at 320 KiB a token.
    assert 34 < replica.cache_tokens * 320 / 2**20 < 38
    kinds = {each.subject: each.kind for each in replica.basis}
    assert kinds["Decode against the limit"] == "public"
    assert kinds["Prefill against the limit"] == kinds["Draw in decode"] == kinds["Prompt time"] == "assumed"


@pytest.mark.parametrize("counts", [(1,), pytest.param((2, 3, 4, 8), marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("pci_id", CARDS)
def test_every_card_of_the_catalog_serves_at_every_size(pci_id, counts):
    for count in counts:
        replica = replica_for(node(gpu=pci_id, gpu_count=count))
        assert replica.gpus == min(count, 4)
        assert CARDS[pci_id].model in replica.name
        assert replica.cache_tokens >= replica.context_tokens
        assert all(0 < getattr(replica, name) < 0.2 for name in Times._fields)
    for curve in (replica.prefill, replica.decode):
        speeds = [curve.speed(watts) for watts in range(1, 800, 7)]
        assert speeds[0] > 0
        assert np.all(np.diff(speeds) >= 0)
        assert curve.speed(curve.free_watts) == pytest.approx(1)


def test_a_profiles_limit_tells_the_variant_of_its_card():
    profiles = builtin_profiles()
    for name, watts in {"rtxpro6000x4": 600, "rtxpro6000maxqx4": 300}.items():
        assert replica_for(Node(profile_name=name, profile=profiles[name])).prefill.free_watts == watts


def test_a_smaller_model_stands_in_where_the_large_one_does_not_fit():
    assert replica_for(node(gpu_count=1)).name == "Llama 3.1 8B AWQ on 1 x RTX 4090"
    assert replica_for(node(disabled_gpus=(1,))).gpus == 3


def test_the_inventorys_gpus_and_context_are_taken():
    small = Model(source="Qwen/Qwen3-8B", gpus=[[0, 1], [2, 3]], context_tokens=8192, concurrency=12)
    replica = replica_for(node({"qwen": small}))
    assert (replica.name, replica.context_tokens, replica.max_requests) == (
        "Llama 3.1 8B on 2 x RTX 4090",
        8192,
        12,
    )
    assert "stands in for the inventory's qwen" in replica.basis[0].statement


def test_a_given_config_is_sized_and_timed_like_a_built_in_one(tmp_path):
    given, built_in = replica_for(node(), Serving(config(tmp_path, LARGE.facts))), replica_for(node())
    assert all(getattr(given, name) == getattr(built_in, name) for name in Times._fields)
    assert given.cache_tokens > built_in.cache_tokens  # at vLLM's usual 0.9


def test_fewer_bits_speed_up_steps_but_not_prompts(tmp_path):
    plain, packed = (
        replica_for(node(), Serving(config(tmp_path), 1, None, each)) for each in (None, "awq_marlin")
    )
    assert packed.step_seconds < 0.7 * plain.step_seconds
    assert packed.prompt_token_seconds == plain.prompt_token_seconds


def test_experts_cost_a_prompt_only_those_that_it_wakes(tmp_path):
    dense = replica_for(node(), Serving(config(tmp_path), gpus=1))
    experts = {"model_type": "mixtral", "num_local_experts": 8, "num_experts_per_tok": 2}
    sparse = replica_for(node(), Serving(config(tmp_path, **experts, intermediate_size=1792), gpus=1))
    assert 0.35 < sparse.prompt_token_seconds / dense.prompt_token_seconds < 0.45
    assert sparse.step_seconds < dense.step_seconds


def test_a_narrower_link_slows_prompts():
    narrow = replica_for(node(pcie=REFERENCE.pcie.model_copy(update={"width": 4})))
    assert narrow.prompt_token_seconds > 2 * replica_for(node()).prompt_token_seconds


@pytest.mark.parametrize(
    ("serving", "message"),
    [
        (Serving(gpus=0), "cannot have 0 GPUs"),
        (Serving(gpus=5), "the node's 4"),
        (Serving(context_tokens=-1), "context of -1"),
        (Serving(context_tokens=200_000), "made for 131,072 tokens"),
        (Serving(quantization="int3"), "awq_marlin"),
        (Serving(quantization="fp8"), "config.json too"),
    ],
)
def test_what_cannot_be_served_is_refused(serving, message):
    with pytest.raises(InputError, match=message):
        replica_for(node(), serving)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"num_hidden_layers": 200}, "does not fit 1 x RTX 4090"),
        ({"hidden_size": -1}, "hidden_size"),
        ({"model_type": "novel"}, "cannot be sized"),
    ],
)
def test_a_config_that_cannot_be_used_is_refused_by_name(tmp_path, changes, message):
    with pytest.raises(InputError, match=rf"config\.json.*{message}"):
        replica_for(node(), Serving(config(tmp_path, **changes), gpus=1))


def test_an_unknown_card_is_refused():
    with pytest.raises(InputError, match=r"not in the catalog.*rtx4090"):
        replica_for(node(gpu="voodoo2"))
