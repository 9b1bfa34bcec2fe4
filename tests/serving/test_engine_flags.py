"""What we render, refuse and simulate, against the real engines' names; and those against the programs."""

import re
import tomllib
from itertools import product
from typing import get_args

import pytest

from qual.errors import InputError
from rackwright.lab.mirror import hub
from rackwright.lab.stand_ins import engine_model, llama_server, vllm_metrics, vllm_serve
from rackwright.serving.engines import llama_cpp, vllm
from rackwright.serving.engines.reserved import cures_by_name
from rackwright.site.served import Quantization
from tests.serving import real_engines
from tests.serving.engine_stand_ins import LLAMA_CPP, VLLM, command_for

FACTS = tomllib.loads(real_engines.FACTS.read_text())
RESERVED = {"vllm": vllm.RESERVED, "llama.cpp": llama_cpp.RESERVED}
# Read by CUDA, NCCL, PyTorch and the hub's client, and not by vLLM itself.
LIBRARY_VARIABLES = {
    "CUDA_DEVICE_ORDER",
    "GLOO_SOCKET_IFNAME",
    "HF_HUB_OFFLINE",
    "NCCL_P2P_DISABLE",
    "NCCL_SOCKET_IFNAME",
}
SETTINGS = [{}, {"prefix_caching": False, "kv_cache_dtype": "fp8", "kv_offload_gib": 1.5}]
COMMANDS = {
    "vllm": [
        command_for(VLLM | settings, tensor_parallel=4, pipeline_parallel=2, quantization=quantization)
        for settings, quantization in product(SETTINGS, [None, *get_args(Quantization)])
    ],
    "llama.cpp": [command_for(LLAMA_CPP | settings) for settings in SETTINGS],
}
both_engines = pytest.mark.parametrize("engine", list(COMMANDS))


def flags_of(engine):
    return {*FACTS[engine]["switches"], *FACTS[engine]["value_flags"]}


def test_the_facts_are_those_of_the_default_vllm_image():
    assert vllm.IMAGE.endswith(f":v{FACTS['vllm']['version']}")


@both_engines
def test_every_rendered_flag_choice_and_variable_is_real(engine):
    facts = FACTS[engine]
    for command in COMMANDS[engine]:
        words = iter(command.arguments[engine == "vllm" :])
        for flag in words:
            if flag not in facts["switches"]:
                assert flag in facts["value_flags"]
                value = next(words)
                assert value in facts.get("choices", {}).get(flag, [value])
        assert set(command.environment) - LIBRARY_VARIABLES <= set(facts["variables"])


@both_engines
def test_the_reserved_names_are_real_and_no_other_flag_is_refused(engine):
    reserved, refused = RESERVED[engine], set()
    for flag in flags_of(engine):
        try:
            command_for((VLLM if engine == "vllm" else LLAMA_CPP) | {"arguments": [flag]})
        except InputError:
            refused.add(flag)
    assert refused == set(cures_by_name(reserved.flags))
    assert set(cures_by_name(reserved.variables)) <= set(FACTS[engine]["variables"])


def test_vllms_stand_in_takes_what_we_render_and_nothing_unreal():
    parser, facts = vllm_serve.build_parser(), FACTS["vllm"]
    for command in COMMANDS["vllm"]:
        parser.parse_args(command.arguments)
    for flag, action in parser._option_string_actions.items():
        assert flag in facts["switches" if action.nargs == 0 else "value_flags"]
        assert set(action.choices or ()) <= set(facts["choices"].get(flag, ()))


def test_llama_cpps_stand_in_takes_what_we_render_and_nothing_unreal():
    for command in COMMANDS["llama.cpp"]:
        llama_server.parse(list(command.arguments))
    assert set(llama_server.SWITCHES) <= set(FACTS["llama.cpp"]["switches"])
    assert set(llama_server.VALUE_FLAGS) <= set(FACTS["llama.cpp"]["value_flags"])


def test_the_metrics_of_vllms_stand_in_are_real():
    text = vllm_metrics.metrics(engine_model.Model("chat", 2048, 1, None), has_prefix_cache=True)
    names = {name.removesuffix("_total") for name in re.findall(r"# TYPE (\S+)", text)}
    assert {"vllm:num_requests_running"} < names <= set(FACTS["vllm"]["metrics"])


def test_the_metrics_that_we_read_from_vllm_are_real():
    names = {re.sub(r"_(total|bucket|count|sum)$", "", name) for name in real_engines.metrics_read("vllm")}
    assert {"vllm:num_requests_running"} < names <= set(FACTS["vllm"]["metrics"])


@pytest.mark.exhaustive
def test_the_real_vllm_has_these_facts_and_parses_what_we_render():
    answer = real_engines.ask_vllm([command.arguments for command in COMMANDS["vllm"]])
    assert answer["facts"] == FACTS["vllm"]
    meant = {
        "model_tag": "/weights",
        "served_model_name": ["chat"],
        "uds": "/run/engine.sock",
        "tensor_parallel_size": 4,
        "pipeline_parallel_size": 2,
        "max_model_len": 2048,
        "max_num_seqs": 4,
        "quantization": "bitsandbytes",
        "kv_cache_dtype": "fp8",
        "kv_offloading_size": 1.5,
        "enable_prefix_caching": False,
        "disable_custom_all_reduce": True,
        "shutdown_timeout": 5,
    }
    assert {key: answer["parsed"][-1][key] for key in meant} == meant


@pytest.mark.exhaustive
def test_the_real_vllm_builds_the_configuration_that_we_mean(tmp_path):
    hub.build_hub(tmp_path)
    (weights,) = (tmp_path / hub.CHAT_MODEL / "resolve").iterdir()
    sizes = {"weights": weights, "tensor_parallel": 4}
    commands = [
        command_for(VLLM, **sizes, pipeline_parallel=2, quantization="bitsandbytes"),
        command_for(VLLM | SETTINGS[1], **sizes, quantization="fp8"),
    ]
    answer = real_engines.ask_vllm([command.arguments for command in commands])
    # The offloading connector does not start beside the hybrid manager.
    assert [tuple(config.values()) for config in answer["parsed"]] == [
        (8, "bitsandbytes", True, None, True),
        (4, "fp8", False, "OffloadingConnector", False),
    ]


@pytest.mark.exhaustive
def test_the_real_llama_server_has_these_facts_and_parses_what_we_render():
    assert real_engines.llama_cpp_facts() == FACTS["llama.cpp"]
    choices = [(flag, choice) for flag, choices in llama_server.VALUE_FLAGS.items() for choice in choices]
    for words in [*(command.arguments for command in COMMANDS["llama.cpp"]), *choices]:
        assert real_engines.llama_cpp_parses(words), words
    assert not real_engines.llama_cpp_parses(["--made-up"])
    assert not real_engines.llama_cpp_parses(["--cache-type-k", "fp8"])
