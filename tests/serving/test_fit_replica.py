"""What the playbook is told about a replica."""

import re

import pytest

from qual.errors import InputError
from rackwright.serving.fit.cards import GIB, card_of
from rackwright.serving.fit.replica import size_replica
from rackwright.serving.fit.vllm_weights import stage_layers
from rackwright.serving.sizing import ModelFacts
from rackwright.site.served import Model, replicas_of
from tests.serving import fit_models as models
from tests.serving.fit_models import AWQ, FP8_BLOCKS, LLAMA_8B, LLAMA_70B, LLAMA_70B_AWQ, quantized

GGUF = {"engine": "llama.cpp", "file": "a.gguf", "files": models.LLAMA_70B_Q4_K_M_BYTES}
W4A8 = {"weights": {"num_bits": 4, "group_size": 128}, "input_activations": {"num_bits": 8, "type": "float"}}
UNKNOWN = LLAMA_8B | {"model_type": "jamba"}


def compressed(group, **more):
    return {"quant_method": "compressed-tensors", "config_groups": {"group_0": group}, **more}


def size(config, count=1, gpu="rtx4090", files=None, disabled=(), host_gib=512, **settings):
    (replica,) = replicas_of({"chat": Model(source="a/b", **settings)}, count, disabled)
    facts = ModelFacts(**{"gguf" if "file" in settings else "config": config}, weights_bytes=files)
    return size_replica(replica, facts, card_of(gpu), host_gib * GIB)


def split(sizing):
    return sizing.tensor_parallel, sizing.pipeline_parallel


def test_the_reference_70b_fits_as_it_was_run():
    sizing = size(LLAMA_70B_AWQ, 4, memory_utilization=0.8, context_tokens=2048, quantization="awq_marlin")
    assert (split(sizing), sizing.context_tokens, sizing.quantization) == ((4, 1), 2048, "awq_marlin")
    assert sizing.concurrency >= 32
    assert sizing.notes == ()


@pytest.mark.parametrize("config", [models.VISION_32B, quantized(models.VISION_32B, AWQ)])
def test_the_reference_32b_fits_four_cards(config):
    assert size(config, 4).context_tokens >= 16_384


@pytest.mark.parametrize(
    ("config", "expected"), [(models.VISION_72B_AWQ, (1, 4)), (models.VISION_72B_AWQ_PADDED, (4, 1))]
)
def test_the_reference_72b_is_held_to_4k_and_says_that_memory_is_not_the_cause(config, expected):
    sizing = size(config, 4)
    assert (split(sizing), sizing.context_tokens) == (expected, 4096)
    with pytest.raises(InputError, match=r"`context_tokens: 4096`.*cause is not known.*By its memory alone"):
        size(config, 4, context_tokens=8192)


@pytest.mark.parametrize(
    "roomier",
    [{"count": 8}, {"count": 4, "gpu": "rtx5090"}, {"count": 4, "arguments": ["--language-model-only"]}],
)
def test_the_72b_is_not_held_where_it_has_more_room(roomier):
    assert size(models.VISION_72B_AWQ_PADDED, **roomier).context_tokens > 32_768


@pytest.mark.parametrize(
    ("config", "where", "expected"),
    [
        (LLAMA_70B_AWQ, {"count": 8}, (4, 2)),
        (LLAMA_70B, {"count": 8, "gpu": "H100 PCIe"}, (4, 2)),
        (LLAMA_70B, {"count": 8, "gpu": "h100"}, (8, 1)),
        (LLAMA_70B_AWQ, {"count": 6}, (2, 3)),
        (LLAMA_70B_AWQ, {"count": 8, "tensor_parallel": 8}, (8, 1)),
        (LLAMA_70B_AWQ, {"count": 4, "pipeline_parallel": 2}, (2, 2)),
        (LLAMA_70B_AWQ, {"count": 4, "tensor_parallel": 4, "disabled": [2]}, (1, 3)),
        (models.QWEN25_05B, {"count": 4}, (2, 2)),  # 14 heads
        (models.SMOLLM2_135M, {"count": 3}, (3, 1)),
        (quantized(models.QWEN3_30B, FP8_BLOCKS), {"count": 4}, (2, 2)),  # experts of 768, blocks of 128
        (
            quantized(models.QWEN3_30B, FP8_BLOCKS),
            {"count": 4, "arguments": ["--enable-expert-parallel"]},
            (4, 1),
        ),
        (quantized(LLAMA_8B, {"quant_method": "bitsandbytes", "load_in_4bit": True}), {"count": 2}, (1, 2)),
        (
            models.DEEPSEEK_V2_LITE,
            {"count": 2, "context_tokens": 163_840},
            (1, 2),
        ),  # MLA's cache is not shared
        (UNKNOWN, {"count": 6}, (2, 3)),
    ],
)
def test_the_split(config, where, expected):
    assert split(size(config, **where)) == expected


def test_spare_layers_go_to_the_stages_before_the_last():
    assert [len(each) for each in stage_layers(80, 3)] == [27, 27, 26]
    assert [len(each) for each in stage_layers(62, 4)] == [15, 16, 16, 15]


@pytest.mark.parametrize(
    ("config", "where", "message"),
    [
        (LLAMA_70B, {"count": 4}, r"4 x RTX 4090\. A card needs .* 4-bit checkpoint.*give it 8 cards"),
        (LLAMA_70B_AWQ, {"count": 2, "disabled": [1]}, r"1 x RTX 4090 \(disabled: GPU 1\)"),
        (LLAMA_70B_AWQ, {"gpu": "a100"}, "`gpu`: A100 SXM 80 GB, A100 PCIe 80 GB"),
        (
            LLAMA_8B,
            {"context_tokens": 65_536},
            "`context_tokens: .*`kv_cache_dtype: fp8`.*`quantization: fp8`",
        ),
        (LLAMA_8B, {"gpu": "h200", "context_tokens": 200_000}, "made for 131,072 tokens"),
        (models.VISION_72B_AWQ, {"count": 4, "tensor_parallel": 4}, "29,568 inputs .* groups of 128"),
        (models.QWEN25_05B, {"count": 4, "tensor_parallel": 4}, "14 attention heads"),
        (LLAMA_8B, {"quantization": "awq_marlin"}, "not quantized"),
        (LLAMA_70B_AWQ, {"count": 4, "quantization": "fp8"}, "stored by awq, not fp8"),
        (quantized(LLAMA_8B, AWQ), {"quantization": "awq"}, "bfloat16"),
        (quantized(LLAMA_8B, compressed(W4A8)), {}, r"capability 9\.0, and the RTX 4090 has 8\.9"),
        (
            quantized(LLAMA_8B, {"quant_method": "modelopt", "quant_algo": "FP8"}),
            {"gpu": "rtx3090"},
            r"has 8\.6",
        ),
        (models.GPT_OSS_20B, {"gpu": "a100", "kv_cache_dtype": "fp8"}, "FP8 KV cache needs"),
        (LLAMA_8B, {"memory_utilization": 1}, "no room for CUDA"),
        (LLAMA_8B, {"kv_offload_gib": 64, "host_gib": 64}, "54 GiB at most"),
        (UNKNOWN, {"kv_offload_gib": 64, "host_gib": 64, "gpu": "t4"}, "54 GiB at most"),
        (models.QWEN35_9B, {"gpu": "l40s", "kv_offload_gib": 8}, "linear attention"),
        (UNKNOWN, {"files": 100 * GIB}, "weights alone take 100.0 GiB"),
        (LLAMA_8B | {"hidden_size": "big"}, {}, "config.json, hidden_size: must be a valid integer"),
        (models.LLAMA_70B_GGUF, GGUF, "give it 2 cards"),
        (
            models.LLAMA_70B_GGUF,
            GGUF | {"count": 2, "context_tokens": 8192, "concurrency": 8},
            "`concurrency: 1`",
        ),
    ],
)
def test_a_refusal_has_its_cause_and_cure_and_can_be_overruled(config, where, message):
    with pytest.raises(InputError, match=rf"^model chat does not fit.*{message}.*`check_fit: false`"):
        size(config, **where)
    sizing = size(config, **where, check_fit=False)
    assert re.search(message, sizing.notes[0])
    assert sizing.context_tokens == where.get("context_tokens", sizing.context_tokens) >= 4096


def test_the_shorter_context_that_is_offered_fits():
    with pytest.raises(InputError) as refusal:
        size(LLAMA_8B, context_tokens=131_072)
    offered = int(re.search(r"context_tokens: (\d+)", str(refusal.value))[1])
    assert size(LLAMA_8B, context_tokens=offered).notes == ()


@pytest.mark.parametrize(
    ("config", "where"),
    [
        (UNKNOWN, {}),
        (quantized(LLAMA_8B, {"quant_method": "exl2"}), {}),
        (LLAMA_8B, {"gpu": "t4"}),
        (None, {}),
    ],
)
def test_what_cannot_be_sized_is_said_to_be_so(config, where):
    sizing = size(config, **where)
    assert sizing.notes[0].startswith("Whether it fits is not known")
    assert (sizing.weights_bytes, sizing.context_tokens) == (None, 4096)


def test_an_older_card_takes_fp8_weights_and_cache_with_a_note():
    assert (
        "cannot compute in FP8"
        in size(LLAMA_8B, gpu="rtx3090", quantization="fp8", kv_cache_dtype="fp8").notes[0]
    )


@pytest.mark.parametrize(
    ("config", "where", "gigabytes"),
    [
        (LLAMA_8B, {}, 16.06),
        (LLAMA_8B, {"files": 17_000_000_000}, 17.0),
        (LLAMA_8B, {"files": 1000}, 16.06),  # not credible
        (LLAMA_8B, {"files": 16_060_000_000, "quantization": "fp8"}, 9.08),
        (LLAMA_8B | {"torch_dtype": "float32"}, {"files": 32_120_000_000}, 16.06),
        (LLAMA_8B | {"num_nextn_predict_layers": 1}, {"files": 16_490_000_000}, 16.06),
        (LLAMA_8B | {"tie_word_embeddings": True}, {}, 15.01),
        (LLAMA_8B | {"tie_word_embeddings": True}, {"count": 2, "tensor_parallel": 1}, 16.06),
        (quantized(LLAMA_8B, compressed({"weights": {"num_bits": 4, "type": "float"}})), {}, 6.03),
        (quantized(LLAMA_8B, FP8_BLOCKS | {"ignored_layers": ["model.layers.1.mlp"]}), {}, 9.26),
        (
            quantized(LLAMA_8B, compressed({"weights": {"num_bits": 8}}, ignore=["re:.*self_attn.*"])),
            {},
            10.42,
        ),
        (quantized(LLAMA_8B, compressed({"weights": {"num_bits": 8}}, ignore=["re:.*mlp.gate$"])), {}, 9.08),
        (models.MIXTRAL, {}, 93.4),
        (models.GPT2, {}, 0.25),
    ],
)
def test_the_weights(config, where, gigabytes):
    assert size(config, gpu="h200", **where).weights_bytes / 1e9 == pytest.approx(gigabytes, abs=0.01)


def test_sliding_windows_save_memory_except_with_offload():
    assert size(models.GEMMA3_27B, 4).context_tokens == 131_072
    assert size(models.GEMMA3_27B, 4, kv_offload_gib=32).context_tokens < 65_536


def test_yarn_lengthens_the_context():
    yarn = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32_768}
    assert size(models.QWEN25_05B).context_tokens == 32_768
    assert size(models.QWEN25_05B | {"rope_scaling": yarn}).context_tokens == 131_072
    assert size(models.QWEN25_05B, context_tokens=65_536, arguments=["--hf-overrides", "{}"]).notes


def test_llama_cpp_serves_one_user_and_divides_its_cache_among_more():
    one, eight = (size(models.LLAMA_70B_GGUF, 4, **GGUF, concurrency=each) for each in (None, 8))
    assert (split(one), one.concurrency) == ((1, 4), 1)
    assert one.context_tokens > 100_000
    assert 16_384 <= eight.context_tokens <= 20_480


@pytest.mark.parametrize(
    ("name", "card"),
    [
        ("NVIDIA GeForce RTX 4090", "RTX 4090"),
        ("4090", "RTX 4090"),
        ("NVIDIA A100-SXM4-80GB", "A100 SXM 80 GB"),
        ("a100", "A100 SXM 40 GB"),
        ("10de:20B5", "A100 PCIe 80 GB"),
        ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "RTX Pro 6000 Max-Q"),
        ("RTX 4090 D", None),
        ("RTX 4090 48GB", None),
    ],
)
def test_a_card_by_any_of_its_names(name, card):
    assert getattr(card_of(name), "name", None) == card


@pytest.mark.parametrize("value_bytes", [2, 4])
def test_a_config_that_says_fp32_does_not_halve_16_bit_files(value_bytes):
    sizing = size(LLAMA_8B | {"torch_dtype": "float32"}, files=8_030_000_000 * value_bytes)
    assert (sizing.weights_bytes, sizing.notes) == (pytest.approx(16.06e9, rel=0.01), ())


def test_files_that_fall_short_of_their_config_are_noted():
    (note,) = size(LLAMA_8B, files=8 * GIB).notes
    assert "check that they are whole" in note


def test_an_unknown_model_is_refused_if_even_quantizing_cannot_make_it_fit():
    assert "not known" in size(UNKNOWN, files=40 * GIB, quantization="fp8").notes[0]
    with pytest.raises(InputError, match=r"weights alone take 300\.0 GiB or more"):
        size(UNKNOWN, files=600 * GIB, quantization="fp8")
