"""The sum that vLLM 0.19 does at start-up: its share of a card, less weights and peak, is the KV cache."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from rackwright.serving.fit import vllm_support as support
from rackwright.serving.fit.cards import GIB, Card
from rackwright.serving.fit.config import read_config
from rackwright.serving.fit.estimate import Split, Usage
from rackwright.serving.fit.flags import Flags
from rackwright.serving.fit.layers import Cache, layers_of
from rackwright.serving.fit.quantization import AT_LOAD, read_scheme
from rackwright.serving.fit.vision import encoder_peak_bytes, profiled_tokens
from rackwright.serving.fit.vllm_weights import VALUE_BYTES, Weights, rounded_up, stage_layers
from rackwright.site.served import Model

BLOCK_TOKENS = 16
# These four are fitted to published start-ups: see docs/reference/fit.md.
_SAMPLER_BYTES_PER_LOGIT = 20
_LIBRARIES_BYTES = int(0.15 * GIB)
_PCIE_BUFFERS_BYTES = int(0.25 * GIB)
_NVLINK_BUFFERS_BYTES = int(2.3 * GIB)


class VllmEstimate:
    shares_cache = True

    def __init__(self, model: Model, config: dict[str, Any], files_bytes: int | None, card: Card) -> None:
        self._model, self._card, self._flags = model, card, Flags(model.arguments)
        self._config = read_config(config)
        self._text = self._config.text
        self._vision = None if "--language-model-only" in self._flags else self._config.vision
        stored = read_scheme(self._config.quantization)
        self.weights = Weights(
            self._config,
            layers_of(self._text),
            stored=stored,
            loaded=stored or AT_LOAD.get(model.quantization or ""),
            files_bytes=files_bytes,
            has_vision=self._vision is not None,
            has_expert_parallel="--enable-expert-parallel" in self._flags or "-ep" in self._flags,
        )
        is_large = card.memory_bytes >= 70 * GIB and card.compute_capability >= (9, 0)
        self.batch_tokens = self._flags.number("--max-num-batched-tokens") or (8192 if is_large else 2048)
        self._stages: dict[Split, list[tuple[int, Counter[Cache]]]] = {}
        # Below vLLM's own defaults: CUDA graphs grow with it, and come on top of vLLM's share.
        self.usual_concurrency = 256 if is_large else 64
        self.longest_context_tokens = self._config.longest_context_tokens
        self.vision_parameters = self.weights.parameters if self._vision else 0
        label = self.weights.loaded.label if self.weights.loaded else "16 bits"
        self.description = f"{self._config.family}, {self.weights.parameters / 1e9:,.1f}B parameters, {label}"

    def split_problem(self, split: Split) -> str | None:
        return next(self._split_problems(split), None)

    def _split_problems(self, split: Split) -> Iterator[str]:
        tensor = split.tensor
        if split.pipeline > self._text.layers:
            yield f"it has only {self._text.layers} layers"
        if tensor == 1:
            return
        if self._text.heads % tensor:
            yield f"its {self._text.heads} attention heads do not divide by {tensor}"
        for cache in {layer.cache for layer in self.weights.layers}:
            if cache.heads % tensor and (tensor % cache.heads or cache.state_bytes_per_head):
                yield f"its {cache.heads} KV heads do not divide by {tensor}"
        if self._vision and self._vision.is_sharded and self._vision.heads % tensor:
            yield f"its {self._vision.heads} vision heads do not divide by {tensor}"
        if rounded_up(self._text.vocab_size, 64) % tensor:
            yield f"its vocabulary does not divide by {tensor}"
        yield from self.weights.cut_problems(tensor)

    def usage(self, split: Split, context_tokens: int, concurrency: int) -> list[Usage]:
        if split not in self._stages:
            layers = self.weights.layers
            caches = [
                Counter(layers[i].cache for i in each) for each in stage_layers(len(layers), split.pipeline)
            ]
            self._stages[split] = list(zip(self.weights.stage_bytes(split), caches, strict=True))
        return [
            Usage(
                budget_bytes=int(self._card.memory_bytes * self._model.memory_utilization),
                weights_bytes=weights_bytes,
                overhead_bytes=self._libraries_bytes(split)
                + self._peak_bytes(
                    split.tensor, context_tokens, concurrency if stage == split.pipeline else 0
                ),
                kv_cache_bytes=sum(
                    count * self._cache_bytes(cache, split.tensor, context_tokens)
                    for cache, count in caches.items()
                ),
            )
            for stage, (weights_bytes, caches) in enumerate(self._stages[split], 1)
        ]

    def _cache_bytes(self, cache: Cache, tensor: int, context_tokens: int) -> int:
        tokens = context_tokens
        # With offload, vLLM gives every layer room for the whole context.
        if cache.window_tokens and not self._model.kv_offload_gib:
            tokens = min(tokens, cache.window_tokens - 1 + self.batch_tokens) + BLOCK_TOKENS
        value_bytes = 1 if self._model.kv_cache_dtype == "fp8" else VALUE_BYTES
        head_bytes = rounded_up(tokens, BLOCK_TOKENS) * cache.values_per_head * value_bytes
        states = 2 if self._model.prefix_caching else 1
        return max(1, cache.heads // tensor) * (head_bytes + states * cache.state_bytes_per_head)

    def _libraries_bytes(self, split: Split) -> int:
        if split.tensor > 1 and self._card.has_nvlink:
            return _LIBRARIES_BYTES + _NVLINK_BUFFERS_BYTES
        return _LIBRARIES_BYTES + (_PCIE_BUFFERS_BYTES if split != Split(1, 1) else 0)

    def _peak_bytes(self, tensor: int, context_tokens: int, sampled_requests: int) -> int:
        """The encoder, a full batch and the sampler run one after the other."""
        text = self._text
        inner = 3 * (text.intermediate_size or 4 * text.hidden_size) // tensor
        if text.experts:
            expert = text.moe_intermediate_size or text.intermediate_size
            inner = max(inner, text.experts_per_token * (2 * text.hidden_size + 3 * expert // tensor))
        batch_bytes = VALUE_BYTES * self.batch_tokens * (6 * text.hidden_size + inner)
        if text.kv_lora_rank:  # room to expand a chunk of the latent cache
            expanded = text.heads // tensor * (text.qk_nope_head_dim + text.v_head_dim)
            batch_bytes += VALUE_BYTES * min(8 * context_tokens, 65_536) * expanded
        peak_bytes = max(batch_bytes, _SAMPLER_BYTES_PER_LOGIT * sampled_requests * text.vocab_size)
        if not self._vision:
            return peak_bytes
        tokens = profiled_tokens(self._vision, context_tokens, self.batch_tokens)
        outputs = 1 + len(self._vision.deepstack_visual_indexes)
        encoded_bytes = VALUE_BYTES * tokens * text.hidden_size * outputs
        return max(encoder_peak_bytes(self._vision, tokens, tensor), encoded_bytes + peak_bytes)

    def problems(self) -> Iterator[str]:
        return support.problems(self._model, self.weights, self._card)

    def notes(self) -> Iterator[str]:
        return support.notes(self._model, self.weights, self._card)

    def not_compared(self, split: Split) -> Iterator[str]:
        return support.not_compared(self._model, self.weights, self._card, split)
