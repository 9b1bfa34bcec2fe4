"""llama.cpp's memory, with all layers on the cards, from a GGUF file's header and size."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from rackwright.serving.fit.cards import GIB, Card
from rackwright.serving.fit.estimate import Split, Usage
from rackwright.serving.fit.layers import Cache
from rackwright.serving.fit.problems import BadDescriptionError, CannotSizeError
from rackwright.serving.fit.sections import Count, LayerCount, Section, Size, read_section
from rackwright.serving.fit.vllm_weights import rounded_up
from rackwright.site.served import Model

_BATCH_TOKENS = 512
_CUDA_CONTEXT_BYTES = int(0.6 * GIB)  # with cuBLAS and the pool for temporaries
# Every such layer sees everything. Where the pattern is not known, all layers count in full.
_WINDOW_PATTERNS = {"gemma2": 2, "gemma3": 6, "gpt-oss": 2, "cohere2": 4}


class _Header(Section):
    block_count: LayerCount
    embedding_length: Size
    context_length: Count = 0
    vocab_size: Size = 262_144  # the largest in use
    heads: list[Count] | Count = Field(default=0, alias="attention.head_count")
    kv_heads: list[Count] | Count | None = Field(default=None, alias="attention.head_count_kv")
    key_length: Count = Field(default=0, alias="attention.key_length")
    value_length: Count = Field(default=0, alias="attention.value_length")
    window_key_length: Count = Field(default=0, alias="attention.key_length_swa")
    latent_key_length: Count = Field(default=0, alias="attention.key_length_mla")
    window: Count = Field(default=0, alias="attention.sliding_window")
    window_pattern: list[bool] | Count = Field(default=0, alias="attention.sliding_window_pattern")
    full_attention_interval: Count = 0
    state_size: Count = Field(default=0, alias="ssm.state_size")
    state_inner_size: Count = Field(default=0, alias="ssm.inner_size")


class LlamaCppEstimate:
    shares_cache = False
    usual_concurrency = 1
    vision_parameters = 0

    def __init__(self, model: Model, gguf: dict[str, Any], file_bytes: int, card: Card) -> None:
        architecture = gguf.get("general.architecture")
        if not isinstance(architecture, str):
            raise BadDescriptionError("general.architecture: is missing")
        self.description = f"{architecture[:60]}, GGUF"
        prefix = f"{architecture}."
        values = {"vocab_size": gguf.get("tokenizer.ggml.tokens.length") or None}
        values["attention.sliding_window_pattern"] = _WINDOW_PATTERNS.get(architecture)
        values |= {key.removeprefix(prefix): value for key, value in gguf.items() if key.startswith(prefix)}
        if not (values.get("attention.head_count") and values.get("block_count")):
            raise CannotSizeError(f"its header gives no attention layers for {architecture[:60]!r}")
        self._header = read_section(_Header, values, architecture[:60])
        self._caches = [_cache(self._header, index) for index in range(self._header.block_count)]
        self._file_bytes, self._card = file_bytes, card
        self._value_bytes = 34 / 32 if model.kv_cache_dtype == "fp8" else 2  # q8_0 stands in for FP8
        self.longest_context_tokens = self._header.context_length or None

    def split_problem(self, split: Split) -> str | None:
        return "llama.cpp shares out whole layers" if split.tensor > 1 else None

    def usage(self, split: Split, context_tokens: int, concurrency: int) -> list[Usage]:
        units = len(self._caches) + 1  # the output head counts as a layer
        header, tokens = self._header, rounded_up(context_tokens, 256)
        copies = 4 if split.pipeline > 1 else 1  # of the inputs, so that the cards can overlap their work
        buffer_values = header.vocab_size + 8 * header.embedding_length + copies * tokens
        usages = []
        for card in range(split.pipeline):
            start, end = (-(-each * units // split.pipeline) for each in (card, card + 1))
            caches = Counter(self._caches[start:end])
            request_bytes = sum(count * self._cache_bytes(cache, tokens) for cache, count in caches.items())
            usages.append(
                Usage(
                    budget_bytes=self._card.memory_bytes,
                    weights_bytes=self._file_bytes * (end - start) // units,
                    overhead_bytes=_CUDA_CONTEXT_BYTES + 4 * _BATCH_TOKENS * buffer_values,
                    kv_cache_bytes=concurrency * request_bytes,
                )
            )
        return usages

    def _cache_bytes(self, cache: Cache, tokens: int) -> int:
        if cache.window_tokens:
            tokens = min(tokens, rounded_up(cache.window_tokens + _BATCH_TOKENS, 256))
        return (
            int(cache.heads * cache.values_per_head * tokens * self._value_bytes) + cache.state_bytes_per_head
        )

    def problems(self) -> Iterator[str]:
        return iter(())

    def notes(self) -> Iterator[str]:
        return iter(())

    def not_compared(self, split: Split) -> Iterator[str]:
        yield "llama.cpp"


def _cache(header: _Header, index: int) -> Cache:
    heads = _of_layer(header.heads, index)
    kv_heads = heads if header.kv_heads is None else _of_layer(header.kv_heads, index)
    if not (heads and kv_heads) or _is_between(header.full_attention_interval, index):
        return Cache(1, state_bytes_per_head=4 * header.state_size * header.state_inner_size)
    pattern = header.window_pattern
    slides = (
        bool(_of_layer(list(map(int, pattern)), index))
        if isinstance(pattern, list)
        else _is_between(pattern, index)
    )
    usual = header.embedding_length // heads
    keys, values = header.key_length or usual, header.value_length or usual
    if slides and header.window_key_length:
        keys = values = header.window_key_length
    if header.latent_key_length:  # the values are read out of the keys
        values = 0
    return Cache(kv_heads, keys + values, (header.window or None) if slides else None)


def _is_between(interval: int, index: int) -> bool:
    return interval > 0 and (index + 1) % interval > 0


def _of_layer(value: list[int] | int, index: int) -> int:
    if isinstance(value, int):
        return value
    if index >= len(value):
        raise BadDescriptionError(f"a list has {len(value)} items, which is fewer than the layers")
    return value[index]
