"""The dimensions in a model's config.json."""

from dataclasses import dataclass
from typing import Any

from pydantic import AliasChoices, Field

from qual.profile import Number
from rackwright.serving.fit.families import TEXT_FAMILIES, VISION_FAMILIES, family_name
from rackwright.serving.fit.problems import BadDescriptionError, CannotSizeError
from rackwright.serving.fit.sections import Count, LayerCount, Section, Size, read_section

# What a vision model may say beside its text_config, and not in it.
_INHERITED = ("dtype", "torch_dtype", "tie_word_embeddings", "vocab_size")


def _named(*names: str) -> Any:
    return Field(validation_alias=AliasChoices(*names))


def _optional(*names: str) -> Any:
    return Field(default=0, validation_alias=AliasChoices(*names))


class Rope(Section):
    kind: str = Field(default="default", validation_alias=AliasChoices("rope_type", "type"))
    factor: Number = Field(default=1, gt=0, le=4096)
    original_max_position_embeddings: Count = 0


class Text(Section):
    """The language model. A 0 stands for what is left out."""

    hidden_size: Size = _named("hidden_size", "n_embd")
    layers: LayerCount = _named("num_hidden_layers", "n_layer")
    heads: Size = _named("num_attention_heads", "n_head")
    vocab_size: Size
    intermediate_size: Count = _optional("intermediate_size", "n_inner", "ffn_hidden_size")
    num_key_value_heads: Count = _optional("num_key_value_heads", "num_kv_heads")
    multi_query: bool = False
    new_decoder_architecture: bool = False  # Falcon's way to overrule multi_query
    head_dim: Count = 0
    tie_word_embeddings: bool = False
    dtype: str = Field(default="bfloat16", validation_alias=AliasChoices("dtype", "torch_dtype"))
    positions: Count = _optional("model_max_length", "max_position_embeddings", "n_positions")
    rope: Rope = Field(default=Rope(), validation_alias=AliasChoices("rope_scaling", "rope_parameters"))

    layer_types: tuple[str, ...] = ()
    sliding_window: Count = 0
    use_sliding_window: bool = True
    sliding_window_pattern: Count = 0  # every such layer sees everything
    max_window_layers: Count = 0  # so many first layers see everything
    global_head_dim: Count = 0
    num_global_key_value_heads: Count = 0
    hidden_size_per_layer_input: Count = 0

    experts: Count = _optional("num_local_experts", "n_routed_experts", "num_experts")
    experts_per_token: Count = _optional("num_experts_per_tok", "experts_per_token", "top_k_experts")
    moe_intermediate_size: Count = _optional("moe_intermediate_size", "expert_intermediate_size")
    shared_expert_intermediate_size: Count = 0
    n_shared_experts: Count = 0
    first_k_dense_replace: Count = 0
    decoder_sparse_step: Size = 1
    mlp_only_layers: frozenset[Count] = frozenset()
    enable_moe_block: bool = False  # experts beside the dense MLP, not in its place
    num_nextn_predict_layers: Count = 0  # in the files, but not loaded

    kv_lora_rank: Count = 0
    q_lora_rank: Count = 0
    qk_nope_head_dim: Count = 0
    qk_rope_head_dim: Count = 0
    v_head_dim: Count = 0

    attn_output_gate: bool = False
    full_attention_interval: Count = 0
    linear_num_key_heads: Count = 0
    linear_num_value_heads: Count = 0
    linear_key_head_dim: Count = 0
    linear_value_head_dim: Count = 0

    has_gated_mlp: bool = True
    needs_triton_attention: bool = False

    @property
    def kv_heads(self) -> int:
        is_multi_query = self.multi_query and not self.new_decoder_architecture
        return 1 if is_multi_query else self.num_key_value_heads or self.heads


class Vision(Section):
    hidden_size: Size = _named("embed_dim", "hidden_size")
    layers: LayerCount = _named("num_hidden_layers", "depth")
    heads: Size = Field(default=16, validation_alias=AliasChoices("num_heads", "num_attention_heads"))
    intermediate_size: Size
    patch_size: Size
    temporal_patch_size: Size = 1
    deepstack_visual_indexes: tuple[Count, ...] = ()

    item_tokens: Size
    patches_per_token: Size
    most_video_items: Size = 1
    has_gated_mlp: bool = False
    is_sharded: bool = True


@dataclass(frozen=True)
class Config:
    family: str
    text: Text
    vision: Vision | None
    quantization: object  # the quantization_config as it stands, or None

    @property
    def longest_context_tokens(self) -> int | None:
        """As vLLM derives it: it refuses to start with more."""
        positions, rope = self.text.positions, self.text.rope
        if not positions or rope.kind in ("su", "longrope", "llama3") or self.family == "gemma3":
            return positions or None
        if rope.kind == "yarn":
            positions = rope.original_max_position_embeddings or positions
        return max(1, int(positions * rope.factor))


def read_config(config: dict[str, Any]) -> Config:
    name = family_name(config)
    if name is None:
        raise BadDescriptionError("model_type: is missing")
    nested = config.get("text_config")
    if nested is not None and not isinstance(nested, dict):
        raise BadDescriptionError("text_config: must be an object, in braces")
    values = config.get("vision_config")
    if values is None and "depth" in VISION_FAMILIES.get(name, {}):
        values = {}  # these families have a default for all of it
    has_vision = values is not None
    text_name = (nested and family_name(nested)) or name
    for each, known in (text_name, TEXT_FAMILIES), (name, VISION_FAMILIES if has_vision else TEXT_FAMILIES):
        if each not in known:
            raise CannotSizeError(f"the architecture {each[:60]!r} is not one that fit knows")

    own = {key: config.get(key) for key in _INHERITED} | _given(nested) if nested else config
    text = read_section(Text, TEXT_FAMILIES[text_name] | _given(own), "text_config" if nested else "")
    _check(text)
    vision = None
    if has_vision:
        values = VISION_FAMILIES[name] | _given(values) if isinstance(values, dict) else values
        vision = read_section(Vision, values, "vision_config")
    quantization = config.get("quantization_config") or (nested or {}).get("quantization_config")
    return Config(text_name, text, vision, quantization or config.get("compression_config"))


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _check(text: Text) -> None:
    if text.has_gated_mlp and not (text.intermediate_size or text.moe_intermediate_size):
        raise BadDescriptionError("intermediate_size: is missing")
    if text.heads % text.kv_heads:
        raise BadDescriptionError(f"num_key_value_heads: {text.kv_heads} does not divide {text.heads} heads")
    if text.heads > text.hidden_size:
        raise BadDescriptionError("num_attention_heads: is more than hidden_size")
    if text.layer_types and len(text.layer_types) != text.layers:
        raise BadDescriptionError(f"layer_types: has {len(text.layer_types)} items for {text.layers} layers")
    if text.kv_lora_rank and not (text.qk_nope_head_dim and text.qk_rope_head_dim and text.v_head_dim):
        raise BadDescriptionError("kv_lora_rank: needs qk_nope_head_dim, qk_rope_head_dim and v_head_dim")
    if text.hidden_size_per_layer_input:
        raise CannotSizeError("it has embeddings for each layer, which fit does not know")
