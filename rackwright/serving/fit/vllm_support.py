"""What vLLM 0.19 refuses whatever the memory, and what it runs only slowly."""

from collections.abc import Iterator

from rackwright.serving.fit.cards import GIB, Card
from rackwright.serving.fit.estimate import Split, gib
from rackwright.serving.fit.flags import Flags
from rackwright.serving.fit.vllm_weights import Weights
from rackwright.site.served import Model

# These lie outside vLLM's share of the card.
_CUDA_CONTEXT_BYTES = int(0.4 * GIB)
_CUDA_GRAPHS_BYTES = int(0.7 * GIB)
_TRITON_FP8_CAPABILITY = (8, 9)
_BLACKWELL_CAPABILITY = (10, 0)
_USUAL_SHARE = 0.9  # of the size that config.json calls for; whole checkpoints are within 2% of it
_COMPARED_METHODS = ("awq", "gptq", "fp8", "mxfp4")
_COMPARED_ENCODERS = ("qwen", "gemma4")


def problems(model: Model, weights: Weights, card: Card) -> Iterator[str]:
    text, loaded = weights.config.text, weights.loaded
    yield from _quantization_problems(model, weights)
    if loaded and card.compute_capability < loaded.least_capability:
        yield f"Its weights need {_capability(loaded.least_capability, card)}. Take them in AWQ or GPTQ."
    # FlashInfer has an FP8 cache for older cards too, but cannot run these models there.
    uses_triton = text.needs_triton_attention or text.kv_lora_rank
    if model.kv_cache_dtype == "fp8" and uses_triton and card.compute_capability < _TRITON_FP8_CAPABILITY:
        yield f"Its FP8 KV cache needs {_capability(_TRITON_FP8_CAPABILITY, card)}. Leave it in 16 bits."
    if model.kv_offload_gib and any(layer.cache.state_bytes_per_head for layer in weights.layers):
        yield "vLLM cannot offload the cache of a model with linear attention. Leave KV offload out."
    if _outside_bytes(model, card) < _CUDA_CONTEXT_BYTES:
        yield (
            f"A memory utilization of {model.memory_utilization:g} leaves no room for CUDA itself, "
            "so vLLM would not start. Take 0.95 or less."
        )


def _quantization_problems(model: Model, weights: Weights) -> Iterator[str]:
    wanted, stored = (model.quantization or "").removesuffix("_marlin"), weights.stored
    is_bfloat16 = weights.config.text.dtype == "bfloat16" and "--dtype" not in Flags(model.arguments)
    if wanted and stored and wanted != stored.method:
        yield f"Its weights are stored by {stored.method}, not {wanted}. Leave quantization out."
    elif wanted and not weights.loaded:
        yield (
            f"Its weights are not quantized, and vLLM cannot make them {wanted.upper()}. "
            f"Take a checkpoint in {wanted.upper()}, or quantization fp8, which is done while loading."
        )
    elif model.quantization == "awq" and is_bfloat16:
        yield "The kernel awq cannot run a model in bfloat16. Take awq_marlin, which is faster too."


def notes(model: Model, weights: Weights, card: Card) -> Iterator[str]:
    loaded, outside_bytes = weights.loaded, _outside_bytes(model, card)
    if loaded and loaded.least_capability <= card.compute_capability < loaded.native_capability:
        yield f"The {card.name} cannot compute in {loaded.label}: vLLM saves the memory, but not the time."
    if model.quantization == "awq":
        yield "The kernel awq is about half as fast as awq_marlin."
    if _CUDA_CONTEXT_BYTES <= outside_bytes < _CUDA_CONTEXT_BYTES + _CUDA_GRAPHS_BYTES:
        yield f"The {gib(outside_bytes)} outside vLLM's share may be too little for its CUDA graphs."
    if weights.files_bytes is not None and weights.files_bytes < _USUAL_SHARE * weights.expected_files_bytes:
        basis = "the files: check that they are whole" if weights.uses_files else "config.json"
        yield (
            f"Its files hold {gib(weights.files_bytes)}, where config.json calls for "
            f"{gib(weights.expected_files_bytes)}. The estimate goes by {basis}."
        )


def not_compared(model: Model, weights: Weights, card: Card, split: Split) -> Iterator[str]:
    """What this run has, and none of the start-ups in docs/reference/fit.md had."""
    loaded = weights.loaded
    if split.pipeline > 1:
        yield "pipeline parallelism"
    if weights.has_vision and split != Split(1, 1):
        yield "a vision encoder on several cards"
    elif weights.has_vision and not weights.config.family.startswith(_COMPARED_ENCODERS):
        yield "this vision encoder"
    if loaded and not weights.stored:
        yield "quantization at load"
    elif loaded and loaded.method not in _COMPARED_METHODS:
        yield f"weights stored by {loaded.method}"
    if model.kv_cache_dtype == "fp8":
        yield "an FP8 cache"
    if card.compute_capability >= _BLACKWELL_CAPABILITY:
        yield "a Blackwell card"


def _outside_bytes(model: Model, card: Card) -> float:
    return card.memory_bytes * (1 - model.memory_utilization)


def _capability(least: tuple[int, int], card: Card) -> str:
    needs, has = (".".join(map(str, each)) for each in (least, card.compute_capability))
    return f"compute capability {needs}, and the {card.name} has {has}"
