"""How weights are quantized, and what that asks of a split and of a card, in vLLM 0.19."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache, cached_property, lru_cache, partial
from typing import Annotated

from pydantic import AliasChoices, Field

from qual.profile import WholeNumber
from rackwright.serving.fit.layers import Matrix
from rackwright.serving.fit.problems import CannotSizeError
from rackwright.serving.fit.sections import Section, Size, read_section

_Bits = Annotated[WholeNumber, Field(ge=1, le=16)]
_GroupSize = Annotated[WholeNumber, Field(ge=-1, le=2**20)]
_Name = Annotated[str, Field(max_length=1000)]
_MOST_PATTERNS = 1000
_SKIP_KEYS = (
    "modules_to_not_convert",
    "ignore",
    "ignored_layers",
    "exclude_modules",
    "llm_int8_skip_modules",
)


@dataclass(frozen=True)
class Scheme:
    method: str  # awq, gptq, fp8, bitsandbytes, and so on
    label: str
    bits: float  # on the card, for each weight, with scales and zero points
    stored_bits: float | None = None  # in the files, where that differs
    least_capability: tuple[int, int] = (7, 5)
    native_capability: tuple[int, int] = (0, 0)  # below it, weights are widened before each product
    group: int = 1  # a card's share of a matrix's inputs must be a multiple of it
    expert_group: int | None = None  # the same for experts, where that differs
    has_blocks: bool = False  # so must its share of the outputs
    allows_tensor_parallel: bool = True
    pads_experts: bool = False
    is_experts_only: bool = False
    skipped: tuple[str, ...] = ()

    def covers(self, layer: int, matrix: Matrix) -> bool:
        if matrix.is_router or (self.is_experts_only and not matrix.is_expert):
            return False
        return not self._is_skipped(f"layers.{layer}.{matrix.name}")

    @cached_property
    def _is_skipped(self) -> Callable[[str], bool]:
        return _matcher(self.skipped)


@lru_cache(maxsize=4)  # each cure that is tried asks about every matrix again
def _matcher(entries: tuple[str, ...]) -> Callable[[str], bool]:
    globs = set(map(_as_glob, entries))
    patterns = [f"*.{each}.*" for each in globs if "*" in each]
    if len(patterns) > _MOST_PATTERNS:
        raise CannotSizeError(f"its quantization leaves out layers by more than {_MOST_PATTERNS:,} patterns")

    @cache
    def matches(name: str) -> bool:
        parts = name.split(".")
        runs = {".".join(parts[start:end]) for end in range(len(parts) + 1) for start in range(end)}
        return bool(runs & globs) or any(map(partial(fnmatchcase, f".{name}."), patterns))

    return matches


def _as_glob(entry: str) -> str:
    """A file's own regular expressions are never run: they could take for ever."""
    if entry.startswith("re:"):
        entry = re.sub(r"\.\*|\.\+|\\d\+|\[0-9\]\+", "*", entry[3:].strip("^$"))
        entry = entry.replace("\\.", ".").replace("[.]", ".")
    return re.sub(r"^((model|language_model)\.)+", "", entry).strip(".")


class _Numbers(Section):
    num_bits: _Bits
    type: str = "int"
    group_size: _GroupSize = -1
    symmetric: bool = True
    block_structure: tuple[Size, Size] | None = None


class _Group(Section):
    weights: _Numbers
    input_activations: _Numbers | None = None


class _QuantizationConfig(Section):
    quant_method: str = ""
    quant_algo: str = ""
    bits: _Bits = Field(default=4, validation_alias=AliasChoices("bits", "w_bit"))
    group_size: _GroupSize = Field(default=128, validation_alias=AliasChoices("group_size", "q_group_size"))
    weight_block_size: tuple[Size, Size] | None = None
    load_in_8bit: bool = False
    load_in_4bit: bool = False
    bnb_4bit_use_double_quant: bool = False
    config_groups: dict[str, _Group] = Field(default={})
    skipped: list[_Name] = Field(default=[], validation_alias=AliasChoices(*_SKIP_KEYS))


_FP8 = Scheme("fp8", "FP8", 8, native_capability=(8, 9))
_NVFP4 = Scheme("nvfp4", "NVFP4", 4.5, native_capability=(10, 0), group=16)
_MXFP4 = Scheme("mxfp4", "MXFP4", 4.25, least_capability=(8, 0), group=32)
_NF4 = Scheme("bitsandbytes", "bitsandbytes, 4 bits", 4.5, least_capability=(7, 0))
# What vLLM can make of 16-bit weights while it loads them.
AT_LOAD = {"fp8": _FP8, "bitsandbytes": _NF4}


def read_scheme(values: object) -> Scheme | None:
    if values is None:
        return None
    config = read_section(_QuantizationConfig, values, "quantization_config")
    return replace(_scheme(config), skipped=tuple(config.skipped))


def _scheme(config: _QuantizationConfig) -> Scheme:
    method, algorithm = config.quant_method.lower(), config.quant_algo.upper()
    if method in ("awq", "gptq"):
        scheme = _integers(method, config.bits, config.group_size, has_zero_points=True)
        # For experts, vLLM falls back on a kernel that halves the group until it fits.
        return replace(scheme, expert_group=min(scheme.group, 32))
    if method == "fp8":
        return _fp8(config.weight_block_size)
    if method == "fbgemm_fp8":
        return replace(_FP8, method=method, least_capability=(8, 0))
    if method == "mxfp4":
        return replace(_MXFP4, group=1, pads_experts=True, is_experts_only=True)
    if method == "bitsandbytes" or config.load_in_4bit or config.load_in_8bit:
        scheme = replace(_NF4, allows_tensor_parallel=False)
        if config.load_in_8bit:
            return replace(scheme, label="bitsandbytes, 8 bits", bits=8)
        return replace(scheme, stored_bits=4.127 if config.bnb_4bit_use_double_quant else None)
    if method == "compressed-tensors" and config.config_groups:
        schemes = [replace(_compressed(group), method=method) for group in config.config_groups.values()]
        widest = max(schemes, key=lambda each: each.bits)
        return replace(widest, least_capability=max(each.least_capability for each in schemes))
    if method in ("modelopt", "") and algorithm in ("FP8", "NVFP4"):
        scheme = _NVFP4 if algorithm == "NVFP4" else replace(_FP8, least_capability=(8, 9))
        return replace(scheme, method="modelopt")
    name = f"{method} {algorithm}".strip()[:60]
    raise CannotSizeError(f"its quantization {name!r} is not one that fit knows")


def _integers(method: str, bits: int, group_size: int, has_zero_points: bool) -> Scheme:
    extra_bits = (16 + bits * has_zero_points) / group_size if group_size > 0 else 0
    name = method.upper() if method else "compressed-tensors"
    return Scheme(method, f"{name}, {bits} bits", bits + extra_bits, group=max(group_size, 1))


def _fp8(block: tuple[int, int] | None) -> Scheme:
    return replace(_FP8, group=max(block), has_blocks=True) if block else _FP8


def _compressed(group: _Group) -> Scheme:
    weights, activations = group.weights, group.input_activations
    if weights.type == "float" and weights.num_bits == 8:
        return _fp8(weights.block_structure)
    if weights.type == "float" and weights.num_bits == 4:
        return _MXFP4 if weights.group_size == 32 else _NVFP4
    scheme = _integers("", weights.num_bits, weights.group_size, not weights.symmetric)
    has_fp8_activations = activations is not None and activations.type == "float"
    return replace(scheme, least_capability=(9, 0)) if has_fp8_activations else scheme
