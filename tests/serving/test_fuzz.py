"""Whatever a file or a program gives our parsers, they answer with a sound result or with a message."""

import io
import json
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qual.errors import InputError, UnavailableError
from rackwright.serving.engines.command import check_extras
from rackwright.serving.fit.answer import answer, as_text
from rackwright.serving.fit.cards import card_of
from rackwright.serving.fit.config import Text
from rackwright.serving.fit.families import TEXT_FAMILIES
from rackwright.serving.fit.files import read_model
from rackwright.serving.fit.question import Question, parse_tokens
from rackwright.serving.gateway import keys
from rackwright.serving.gateway.metrics import Metrics
from rackwright.serving.replicas.engine import parse_activity
from rackwright.serving.replicas.engine_log import EngineLog
from rackwright.serving.sizing import ModelFacts
from rackwright.serving.weights.facts import answers_for
from rackwright.serving.weights.gguf import MAX_ARRAY_ITEMS, GgufError, read_header
from rackwright.serving.weights.hub import Hub
from rackwright.site.served import Model, Replica
from tests.fuzzing import fuzz
from tests.serving import fit_models as models
from tests.serving.weights_sources import WEIGHTS, gguf_header, index_of, model_files, write_files

SIZES = st.sampled_from([0, 1, 2, 3, 7, 16, 128, 4096, 2**25])
VALUES = st.recursive(
    SIZES | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)
SCHEMES = st.fixed_dictionaries(
    {"quant_method": st.sampled_from(["awq", "gptq", "fp8", "mxfp4", "bitsandbytes", "compressed-tensors"])},
    optional={
        "group_size": SIZES,
        "weight_block_size": st.lists(SIZES, min_size=2, max_size=2),
        "ignore": st.lists(st.text("re:.*[]!-^$\\mlp", max_size=12), max_size=3),
        "config_groups": st.just({"a": {"weights": {"num_bits": 4}}}),
    },
)
CONFIGS = [models.SMOLLM2_135M, models.GPT2, models.DEEPSEEK_V2_LITE, models.QWEN35_9B, models.GEMMA4_26B]
GGUF_KEYS = ["attention.key_length", "attention.sliding_window", "attention.sliding_window_pattern"]


@st.composite
def altered(draw, original, more_keys=()):
    """Mostly by other sizes, which pass the schema and reach the arithmetic."""
    values = st.one_of(SIZES, SIZES, SIZES, VALUES)
    changes = draw(st.dictionaries(st.sampled_from([*original, *more_keys]), values, max_size=3))
    inner = {key: draw(altered(each, more_keys)) for key, each in original.items() if isinstance(each, dict)}
    return original | inner | changes


@st.composite
def damaged(draw, original):
    content = bytearray(original)
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, min(len(content), 300)))
        content[at : at + draw(st.integers(0, 8))] = draw(st.binary(max_size=8))
    return bytes(content[: draw(st.none() | st.integers(0, len(content)))])


def lines_of(*words):
    return st.lists(st.sampled_from(words) | st.text(max_size=3), max_size=6).map("".join)


def assert_sound_answer(model, facts, count):
    try:
        result = answer(Question("place", model, facts, card_of("rtx4090"), count, ()))
    except (InputError, UnavailableError):
        return
    least, most = result["longest_context_range"]
    assert least <= result["longest_context_tokens"] <= most
    assert result["tensor_parallel"] * result["pipeline_parallel"] == count
    assert result["fits"] == (not result["problems"])
    if result["fits"]:
        assert result["fullest_card"]["spare_bytes"] >= 0
        assert 0 < result["context_tokens"] <= result["longest_context_tokens"]
        assert result["concurrency"] >= 1
    assert json.dumps(result, allow_nan=False)
    assert as_text(result).replace("\n", "").isprintable()


@fuzz(60)
@given(
    st.sampled_from(CONFIGS).flatmap(lambda config: altered(config, Text.model_fields)),
    st.fixed_dictionaries(
        {}, optional={"quantization_config": SCHEMES, "model_type": st.sampled_from(list(TEXT_FAMILIES))}
    ),
    st.none() | st.integers(1, 10**12),
    st.sampled_from([1, 2, 3, 8]),
)
def test_a_config(config, more, files_bytes, count):
    assert_sound_answer(Model(source="/"), ModelFacts(config=config | more, weights_bytes=files_bytes), count)


@fuzz(60)
@given(altered(models.LLAMA_70B_GGUF, [f"llama.{key}" for key in GGUF_KEYS]), st.sampled_from([1, 3, 8]))
def test_the_values_in_a_gguf_header(header, count):
    model = Model(source="/", engine="llama.cpp")
    assert_sound_answer(model, ModelFacts(gguf=header, weights_bytes=10**10), count)


@fuzz(60)
@given(damaged(gguf_header()) | st.binary().map((b"GGUF" + struct.pack("<IQQ", 3, 0, 1)).__add__))
def test_the_bytes_of_a_gguf_header(content):
    try:
        header = read_header(io.BytesIO(content))
    except GgufError:
        return
    assert all(len(value) <= MAX_ARRAY_ITEMS for value in header.values() if isinstance(value, list))
    assert json.loads(json.dumps(header)).keys() == header.keys()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("fuzz"), model_files(**{"b.safetensors": WEIGHTS}))


@fuzz(60)
@given(content=damaged(json.dumps(models.GPT2).encode()) | damaged(json.dumps(models.GPT2).encode("utf-16")))
def test_the_bytes_of_a_config(folder, content):
    (folder / "given.json").write_bytes(content)
    try:
        facts, _ = read_model(folder / "given.json")
    except InputError:
        return
    assert facts.config == json.loads(content)


@fuzz(60)
@given(
    index=damaged(index_of("model.safetensors", "b.safetensors"))
    | st.lists(lines_of("b.safetensors", "../", "/"), max_size=2).map(lambda names: index_of(*names))
)
def test_an_index_of_weights(folder, index):
    (folder / "model.safetensors.index.json").write_bytes(index)
    found = answers_for({"m": {"source": str(folder)}}, None, Hub("no address"), may_mount=False)["m"]
    assert found["problem"] or found["facts"]["weights_bytes"] in (len(WEIGHTS), 2 * len(WEIGHTS))


@fuzz(60)
@given(content=st.sampled_from(["utf-8", "utf-16"]).flatmap(lambda code: damaged(("k3y" * 10).encode(code))))
def test_a_key_file(folder, content):
    keys.key_file(folder, "pat").write_bytes(content)
    try:
        told = keys.read_keys(folder)["pat"]
    except InputError as error:
        told = str(error).removeprefix(str(folder))
        assert "k3y" not in told
    else:
        assert (told.isascii(), told.isprintable(), " " in told, len(told) >= 24) == (True, True, False, True)


@fuzz(60)
@given(lines_of("32", "768", "0", ".", ",", "k", "M", " "))
def test_a_number_of_tokens(text):
    try:
        tokens = parse_tokens(text)
    except InputError:
        return
    assert tokens >= 0
    assert not text.isdecimal() or tokens == int(text)


@fuzz(60)
@given(st.lists(lines_of("--", "-", "api-key", "api_key", "seed", "=", " "), max_size=3), st.booleans())
def test_an_engines_arguments(words, is_vllm):
    model = Model(source="/", engine="vllm" if is_vllm else "llama.cpp", arguments=tuple(words))
    try:
        check_extras(Replica(name="chat", model=model, slot=0, gpus=(0,)))
    except InputError:
        return
    assert "--api-key" not in [word.strip().partition("=")[0].replace("_", "-") for word in words]


@fuzz(60)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["vllm:num_requests_running", 'vllm:prompt_tokens_total{a="b c"}', "#"]),
            st.sampled_from(["NaN", "+Inf", "1e308"]) | st.floats().map(str) | st.text(max_size=3),
        ).map(" ".join)
    ).map("\n".join)
)
def test_an_engines_metrics_that_do_not_change_show_no_progress(text):
    first, second = parse_activity(text), parse_activity(text)
    assert first == second


@fuzz(60)
@given(st.lists(lines_of("ValueError: ", "(Worker pid=1) ", "\x1b[31m", "\x1b", "hunter22"), max_size=30))
def test_an_engines_log(lines):
    log = EngineLog({"MY_TOKEN": "hunter22"})
    shown = [*map(log.add, lines), *log.excerpt()]
    assert all("hunter22" not in line for line in shown)
    assert all(line.isprintable() for line in log.excerpt())


@fuzz(60)
@given(
    damaged(b'{"model":"chat","status":"200","replica":"a/0","tried":"a, b"}')
    | VALUES.map(lambda value: json.dumps(value).encode())
)
def test_a_line_of_the_access_log_counts_once_at_most(line):
    metrics = Metrics()
    metrics.count(line)
    samples = [each for family in metrics.registry.collect() for each in family.samples]
    assert sum(each.value for each in samples if each.name.endswith("requests_total")) in (0, 1)
