"""The estimate against what vLLM has logged on real cards. docs/reference/fit.md gives the sources."""

from dataclasses import replace

import pytest

from rackwright.serving.fit.cards import GIB, card_of
from rackwright.serving.fit.estimate import Split
from rackwright.serving.fit.vllm import VllmEstimate
from rackwright.site.served import Model
from tests.serving import fit_models as models
from tests.serving.fit_models import AWQ, FP8_BLOCKS, GPTQ, quantized


def usage(config, gpu="h200", tensor=1, share=0.9, context=4096, requests=256, batch=2048):
    # A number is the memory of a PCIe card that the catalog lacks.
    card = card_of(gpu) if isinstance(gpu, str) else replace(card_of("l40s"), memory_bytes=int(gpu * GIB))
    model = Model(source="/", memory_utilization=share, arguments=(f"--max-num-batched-tokens={batch}",))
    return VllmEstimate(model, config, None, card).usage(Split(tensor, 1), context, requests)[0]


# The run; then, in GiB, "Model loading took" and "Available KV cache memory".
START_UPS = {
    "gpt-oss-20b": (usage(models.GPT_OSS_20B, "a100 80gb", share=0.65), 13.72, 36.56),
    "gemma-4-26b": (usage(models.GEMMA4_26B, "a100 80gb"), 48.5, 21.5),
    "minimax-m2.5": (
        usage(quantized(models.MINIMAX_M2, FP8_BLOCKS), "h100", 4, 0.95, 4096, 10, 8192),
        53.75,
        18.16,
    ),
    "qwen3-235b": (usage(quantized(models.QWEN3_235B, FP8_BLOCKS), "l40s", 8), 27.72, 10.65),
    "qwen3.5-9b": (usage(models.QWEN35_9B, "l40s", context=262144, batch=8192), 17.66, 20.27),
    "qwen2.5-vl-7b on l4": (usage(models.VISION_7B, 22.05, context=2048), 15.63, 1.81),
    "qwen2.5-vl-7b on wsl": (usage(models.VISION_7B, 23.99, context=8192), 15.67, 3.35),
    "qwen3-8b on wsl": (usage(models.QWEN3_8B, 23.99), 15.27, 5.87),
    "qwen3-8b-awq on wsl": (usage(quantized(models.QWEN3_8B, AWQ), 23.99), 5.71, 14.43),
    "qwen3-8b on a10g": (usage(models.QWEN3_8B, 22.06), 15.27, 2.78),
    # Held out: found after the constants were set.
    "llama-3-70b-awq": (usage(models.LLAMA_70B_AWQ, "l40s", 2), 18.55, 20.16),
    "qwen2.5-14b-awq": (usage(quantized(models.QWEN25_14B, AWQ), 22.06), 9.38, 9.1),
    "llama-3.1-8b": (usage(models.LLAMA_8B, "a100", batch=8192), 14.99, 19.28),
    "qwen3-14b": (usage(models.QWEN3_14B, "l40s"), 27.52, 11.0),
    "qwen3-14b-awq": (usage(quantized(models.QWEN3_14B, AWQ), "l40s"), 9.36, 29.15),
    "gpt-oss-120b": (usage(models.GPT_OSS_120B, "h100", share=0.96, requests=6), 65.97, 8.99),
}


@pytest.mark.parametrize("name", START_UPS)
def test_the_stated_error_covers_a_published_start_up(name):
    estimate, weights_gib, cache_gib = START_UPS[name]
    cache_bytes = estimate.spare_bytes + estimate.kv_cache_bytes
    print(f"{name}: weights {estimate.weights_bytes / GIB:.2f} GiB, KV cache {cache_bytes / GIB:.2f} GiB")
    assert estimate.weights_bytes / GIB == pytest.approx(weights_gib, rel=0.02)
    assert cache_bytes == pytest.approx(cache_gib * GIB, abs=estimate.error_bytes)


@pytest.mark.parametrize(
    ("config", "tensor", "weights_gib"),
    [
        (models.LLAMA_70B_AWQ, 1, 37.09),
        (models.VISION_72B, 4, 34.43),
        (models.VISION_7B, 4, 4.0),
        (models.QWEN3_VL_30B, 4, 14.77),
        (quantized(models.QWEN3_30B, GPTQ), 1, 15.61),
    ],
)
def test_weights_on_a_card_are_as_logged(config, tensor, weights_gib):
    assert usage(config, tensor=tensor).weights_bytes / GIB == pytest.approx(weights_gib, abs=0.3)


@pytest.mark.parametrize(
    ("config", "tensor", "tokens", "cache_gib"),
    [
        (models.LLAMA_70B_AWQ, 2, 132_128, 20.16),
        (models.QWEN3_235B, 8, 238_208, 10.65),  # four KV heads on eight cards
        (models.DEEPSEEK_V2_LITE, 1, 32_768, 0.95),
    ],
)
def test_the_cache_of_so_many_tokens_is_as_logged(config, tensor, tokens, cache_gib):
    assert usage(config, tensor=tensor, context=tokens).kv_cache_bytes / GIB == pytest.approx(
        cache_gib, rel=0.005
    )


@pytest.mark.parametrize(
    ("config", "files_bytes"),
    [
        (models.SMOLLM2_135M, 269_060_552),
        (models.config("mistral", 5120, 32768, 40, 32, 8, 131072, 131072, head_dim=128), 47_144_806_400),
        (models.LLAMA_70B | {"torch_dtype": "float32"}, 282_215_219_200),
        (models.GEMMA3_27B, 54_864_813_280),
    ],
)
def test_a_checkpoint_is_as_large_as_worked_out(config, files_bytes):
    weights = VllmEstimate(Model(source="/"), config, None, card_of("h200")).weights
    assert weights.expected_files_bytes == pytest.approx(files_bytes, rel=0.002)
