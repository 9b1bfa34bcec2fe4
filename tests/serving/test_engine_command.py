from itertools import pairwise

import pytest

from qual.errors import InputError
from rackwright.serving.fit.cards import card_of
from rackwright.serving.fit.replica import size_replica
from rackwright.serving.paths import SOCKET_NAME
from rackwright.serving.sizing import ModelFacts
from rackwright.site.served import Model, replicas_of
from tests.serving import fit_models
from tests.serving.engine_stand_ins import LLAMA_CPP, VLLM, command_for

SECRET = "hf_secret"


def value_of(flag, command):
    return dict(pairwise(command.arguments)).get(flag)


def fitted(entry, **facts):
    """The command on a node with eight RTX 4090s, with the sizes that `fit` chooses."""
    (replica,) = replicas_of({"chat": Model(**entry)}, 8, ())
    return command_for(
        entry, **size_replica(replica, ModelFacts(**facts), card_of("rtx4090"), None).model_dump()
    )


def test_a_70b_awq_on_four_geforce_cards():
    entry = VLLM | {"gpus": [0, 1, 2, 3], "memory_utilization": 0.8, "quantization": "awq_marlin"}
    command = fitted(entry | {"context_tokens": 2048, "concurrency": 4}, config=fit_models.LLAMA_70B_AWQ)
    assert " ".join(command.arguments) == (
        "/weights --served-model-name chat --uds /run/engine.sock --tensor-parallel-size 4 "
        "--pipeline-parallel-size 1 --max-model-len 2048 --max-num-seqs 4 --gpu-memory-utilization 0.8 "
        "--quantization awq_marlin --shutdown-timeout 5 --disable-access-log-for-endpoints /health,/metrics "
        "--enable-prompt-tokens-details --disable-custom-all-reduce"
    )
    assert command.environment.items() >= {("NCCL_P2P_DISABLE", "1"), ("HF_HUB_OFFLINE", "1")}
    assert command.environment.items() >= {("VLLM_HOST_IP", "127.0.0.1"), ("GLOO_SOCKET_IFNAME", "lo")}


def test_tensor_parallel_4_by_pipeline_parallel_2_on_eight():
    command = fitted(VLLM, config=fit_models.LLAMA_70B_AWQ)
    assert value_of("--tensor-parallel-size", command) == "4"
    assert value_of("--pipeline-parallel-size", command) == "2"


def test_a_vision_model_on_the_upper_four_cards_counts_its_own_from_zero():
    images = ("--limit-mm-per-prompt", '{"image": 4, "video": 0}')
    command = fitted(VLLM | {"gpus": [4, 5, 6, 7], "arguments": images}, config=fit_models.VISION_32B)
    assert value_of("--tensor-parallel-size", command) == "4"
    assert command.arguments[-2:] == images
    assert "CUDA_VISIBLE_DEVICES" not in command.environment


def test_llama_cpp_for_one_user():
    entry = LLAMA_CPP | {"gpus": [0, 1, 2, 3], "context_tokens": 8192, "concurrency": 1}
    command = fitted(entry, gguf=fit_models.LLAMA_70B_GGUF, weights_bytes=fit_models.LLAMA_70B_Q4_K_M_BYTES)
    assert " ".join(command.arguments) == (
        "--model /weights/model.gguf --alias chat --host /run/engine.sock --ctx-size 8192 --parallel 1 "
        "--n-gpu-layers all --fit off --cache-ram 0 --cache-prompt --metrics --no-webui --no-slots --offline"
    )
    assert "--no-healthcheck" in command.docker_options
    assert SOCKET_NAME.endswith(".sock")  # or llama.cpp would take it for a host's name


def test_each_of_llama_cpps_slots_gets_the_whole_context():
    assert value_of("--ctx-size", command_for(LLAMA_CPP, context_tokens=4096, concurrency=3)) == "12288"


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (VLLM | {"prefix_caching": False}, "--no-enable-prefix-caching"),
        (VLLM | {"kv_offload_gib": 1.5}, "--kv-offloading-size 1.5"),
        (VLLM | {"kv_offload_gib": 1.5}, "--disable-hybrid-kv-cache-manager"),
        (VLLM | {"kv_cache_dtype": "fp8"}, "--kv-cache-dtype fp8"),
        (VLLM | {"arguments": ["--enable-prefix-caching"]}, "--enable-prefix-caching"),
        (VLLM | {"arguments": ["--seed", "-1", "-cc.mode=3", "-O2"]}, "--seed -1 -cc.mode=3 -O2"),
        (LLAMA_CPP | {"prefix_caching": False}, "--no-cache-prompt"),
        (LLAMA_CPP | {"kv_offload_gib": 1.5}, "--cache-ram 1536"),
        (LLAMA_CPP | {"kv_cache_dtype": "fp8"}, "--cache-type-k q8_0 --cache-type-v q8_0 --flash-attn on"),
        (LLAMA_CPP | {"arguments": ["--mmproj", "eyes.gguf"]}, "--mmproj /weights/eyes.gguf"),
    ],
)
def test_a_setting_reaches_the_engine(entry, words):
    assert f" {words} " in " ".join([*command_for(entry).arguments, ""])


@pytest.mark.parametrize(("card", "is_off"), [("rtx5090", True), ("unheard-of", True), ("h100", False)])
def test_peer_access_is_off_unless_the_card_is_known_to_have_it(card, is_off):
    command = command_for(VLLM, card=card, tensor_parallel=2)
    assert ("NCCL_P2P_DISABLE" in command.environment) == is_off
    assert ("--disable-custom-all-reduce" in command.arguments) == is_off


def test_a_users_variable_wins():
    assert (
        command_for(VLLM | {"environment": {"NCCL_P2P_DISABLE": "0"}}).environment["NCCL_P2P_DISABLE"] == "0"
    )


@pytest.mark.parametrize(
    ("entry", "extras", "cure"),
    [
        (VLLM, ["--api-key", SECRET], "gateway_clients"),
        (VLLM, [f"--api_key={SECRET}"], "gateway_clients"),
        (VLLM, [f"--api-k={SECRET}"], "gateway_clients"),
        (VLLM, [f" --api-key {SECRET}"], "gateway_clients"),
        (VLLM, ["--enforce-eager", "--hf-tok", SECRET], "serving_hub_token"),
        (VLLM, ["--host", "0.0.0.0"], "gateway_port"),
        (VLLM, ["--uds=/x"], "gateway_port"),
        (VLLM, ["-tp", "2"], "`tensor_parallel`"),
        (VLLM, ["--pipeline_par=2"], "`pipeline_parallel`"),
        (VLLM, ["-qfp8"], "`quantization`"),
        (VLLM, ["--config", "/weights/x.yml"], "List the file's settings"),
        (VLLM | {"prefix_caching": False}, ["--enable-prefix-caching"], "`prefix_caching`"),
        (VLLM, [f"--dtype half --api-key {SECRET}"], "[--dtype, VALUE]"),
        (VLLM, [SECRET], "no flag as item 1"),
        (VLLM, ["--seed", "1\0"], "null character"),
        (VLLM, {"VLLM_API_KEY": SECRET}, "gateway_clients"),
        (VLLM, {"HF_TOKEN": SECRET}, "serving_hub_token"),
        (VLLM, {"CUDA_VISIBLE_DEVICES": "1"}, "`gpus`"),
        (VLLM, {"NOTE": f"a\nHF_TOKEN={SECRET}"}, "one line"),
        (LLAMA_CPP, ["--api_key", SECRET], "gateway_clients"),
        (LLAMA_CPP, ["-hft", SECRET], "serving_hub_token"),
        (LLAMA_CPP, ["--port", "80"], "gateway_port"),
        (LLAMA_CPP, ["-ngl", "0"], "--n-cpu-moe"),
        (LLAMA_CPP, ["-c", "512"], "`context_tokens`"),
        (LLAMA_CPP, ["--temp=0.5"], "[--temp, VALUE]"),
        (LLAMA_CPP, {"LLAMA_API_KEY": SECRET}, "gateway_clients"),
    ],
)
def test_what_would_fight_or_leak_is_refused_with_the_cure_and_without_its_value(entry, extras, cure):
    key = "arguments" if isinstance(extras, list) else "environment"
    with pytest.raises(InputError, match=f"^model chat: `{key}` ") as refusal:
        command_for(entry | {key: extras})
    assert cure in str(refusal.value)
    assert SECRET not in str(refusal.value)
