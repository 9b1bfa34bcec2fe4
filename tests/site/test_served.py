import pytest
import yaml

from qual.errors import InputError
from rackwright.site.inventory import load_site
from rackwright.site.summary import draw, summarize

HUB = {"source": "maker/model"}
GGUF = HUB | {"engine": "llama.cpp", "file": "model.gguf"}


@pytest.fixture
def site_with(tmp_path):
    def load(**variables):
        node = {"node_profile": "rtx4090x4"} | variables
        inventory = {"gpu_nodes": {"hosts": {"node.invalid": node}}}
        (tmp_path / "hosts.yml").write_text(yaml.safe_dump(inventory, sort_keys=False))
        return load_site([str(tmp_path / "hosts.yml")])

    return load


def placed(site):
    return [(each.name, each.slot, each.gpus) for each in site.nodes["node.invalid"].replicas]


@pytest.mark.parametrize(
    ("variables", "replicas", "teams"),
    [
        ({}, [("chat", 0, (0,))], ()),
        ({"node_disabled_gpus": 0}, [("chat", 1, (1,))], ()),
        ({"serving_models": {}}, [], ()),
        ({"serving_models": {"a": HUB}}, [("a", 0, (0, 1, 2, 3))], ((0, 1, 2, 3),)),
        ({"serving_models": {"a": HUB}, "power_gpu_teams": []}, [("a", 0, (0, 1, 2, 3))], ()),
        ({"serving_models": {"a": HUB}, "node_disabled_gpus": [0]}, [("a", 0, (1, 2, 3))], ((1, 2, 3),)),
        ({"serving_models": {"a": HUB | {"gpus": 2}}, "node_disabled_gpus": [2]}, [("a", 2, ())], ()),
        ({"serving_models": {"a": GGUF | {"gpus": [1, "{{ 1 + 1 }}"]}}}, [("a", 1, (1, 2))], ()),
        (
            {"serving_models": {"a": HUB | {"gpus": [[3], [2]]}, "Maker/b:7": HUB | {"gpus": [0, 1]}}},
            [("Maker/b:7", 0, (0, 1)), ("a", 2, (2,)), ("a", 3, (3,))],
            ((0, 1),),
        ),
    ],
)
def test_models_become_replicas_and_teams(site_with, variables, replicas, teams):
    site = site_with(**variables)
    assert placed(site) == replicas
    assert site.nodes["node.invalid"].teams == teams


@pytest.mark.parametrize(
    ("source", "kind"),
    [("gpt2", "hub"), ("maker/model-1.5", "hub"), ("/mnt/my: models", "folder"), ("nas.invalid:/a", "nas")],
)
def test_the_source_says_where_the_weights_are(site_with, source, kind):
    site = site_with(serving_models={"a": {"source": source}})
    assert site.nodes["node.invalid"].models["a"].source_kind == kind


@pytest.mark.parametrize(
    ("models", "phrase"),
    [
        ({"a": HUB | {"gpus": [0, 1]}, "b": HUB | {"gpus": [1, 2]}}, "GPU 1 is claimed by both a and b"),
        ({"a": HUB, "b": HUB}, "GPU 0 is claimed by both a and b"),
        ({"a": HUB | {"gpus": [[0], [0]]}}, "claimed twice by model a"),
        ({"a": HUB | {"gpus": [4]}}, "from 0 to 3"),
        ({"a": HUB | {"gpus": "0,1"}}, "Write gpus as a list"),
        ({"a": HUB | {"gpus": []}}, "Write gpus as a list"),
        ({"a": HUB | {"arguments": "--seed 1"}}, "one entry for each word"),
        ({"a": HUB | {"tensor_parallel": 3}}, "must be 4"),
        ({"a": HUB | {"tensor_parallel": 2, "pipeline_parallel": 1}}, "must be 4"),
        ({"a": HUB | {"context": 4096}}, 'Did you mean "context_tokens"'),
        ({"a": HUB | {"memory_utilization": 80}}, "less than or equal to 1"),
        ({"a": HUB | {"file": "a.gguf"}}, "engine: llama.cpp"),
        ({"a": HUB | {"engine": "llama.cpp"}}, "its .gguf file in `file`"),
        ({"a": GGUF | {"quantization": "FP8"}}, "takes no quantization"),
        ({"a": GGUF | {"file": "a/../../b.gguf"}}, "inside the source"),
        ({"a": {"source": "https://hub.invalid/a/b"}}, "owner/model"),
        ({"a": {"source": "/a\nb"}}, "full path"),
        ({"a; b": HUB}, "only letters"),
        ({"a": "maker/model"}, "Write it as a mapping"),
        (["maker/model"], "Write it as a mapping"),
    ],
)
def test_a_mistake_in_a_model_is_named(site_with, models, phrase):
    with pytest.raises(InputError, match=r"hosts\.yml") as refusal:
        site_with(serving_models=models)
    assert phrase in str(refusal.value)


@pytest.mark.parametrize(
    ("gpus", "phrase"), [([4], "from 0 to 3"), ([0, 1, 2, 3], "every GPU"), ("1,2", "list")]
)
def test_a_mistake_in_the_disabled_cards_is_named(site_with, gpus, phrase):
    with pytest.raises(InputError, match=phrase):
        site_with(node_disabled_gpus=gpus)


def test_a_models_environment_is_never_shown_or_sent(site_with):
    site = site_with(serving_models={"a": HUB | {"environment": {"TOKEN": "hush"}}})
    assert site.nodes["node.invalid"].models["a"].environment == {"TOKEN": "hush"}
    assert "hush" not in f"{site.model_dump_json()} {summarize(site)} {draw(site)} {site!r}"
    with pytest.raises(InputError) as refusal:
        site_with(serving_models={"a": HUB | {"environment": "TOKEN=hush"}})
    assert "hush" not in str(refusal.value)


def test_check_shows_models_and_disabled_cards(site_with):
    drawing = draw(site_with(serving_models={"big": HUB}, node_disabled_gpus=[2]))
    assert "degraded: GPU 2 disabled" in drawing
    assert "big  vllm  GPU 0+1+3  node.invalid" in drawing
