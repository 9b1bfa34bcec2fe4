"""What `rackwright fit` is asked, from its command line."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from qual.catalog import card_keys
from qual.errors import InputError
from qual.profile import MAX_GPUS_PER_NODE
from qual.words import printable
from rackwright.serving.fit.cards import Card, card_of
from rackwright.serving.fit.cures import as_if_quantized
from rackwright.serving.fit.files import read_model
from rackwright.serving.sizing import ModelFacts
from rackwright.site.served import Model

_TOKENS = re.compile(r"(?:(\d{1,10}|\d{1,3}(?:[,_ ]\d{3}){1,3})|(\d{1,6}(?:\.\d{1,3})?) ?([km]))", re.ASCII)
_VLLM_ONLY = ("quantization", "tensor_parallel", "arguments")


@dataclass(frozen=True)
class Question:
    place: str
    model: Model
    facts: ModelFacts
    card: Card
    count: int
    notes: tuple[str, ...]


def as_option(key: str, value: object = "") -> str:
    if key == "arguments":
        return "--language-model-only"
    return f"--{key.removesuffix('_tokens').replace('_', '-')} {value}".strip()


def parse_tokens(text: str) -> int:
    match = _TOKENS.fullmatch(text.strip().lower())
    if not match:
        raise InputError(f"--context: {text[:40]!r} is not a number of tokens. Write it as 32768 or 32k.")
    digits, amount, unit = match.groups()
    return int(re.sub(r"\D", "", digits)) if digits else int(float(amount) * 1024 ** (1 + (unit == "m")))


def read_question(path: Path, gpu: str, gpus: str, settings: Mapping[str, object]) -> Question:
    card = card_of(gpu)
    if card is None:
        raise InputError(f"--gpu: {gpu[:60]!r} is not in the catalog. Cards: {', '.join(card_keys())}.")
    count = int(gpus) if re.fullmatch(r"\s*\d{1,3}\s*", gpus, re.ASCII) else 0
    if not 1 <= count <= MAX_GPUS_PER_NODE:
        raise InputError(
            f"--gpus: give the number of cards, from 1 to {MAX_GPUS_PER_NODE}, not {gpus[:40]!r}."
        )
    given = {key: value for key, value in settings.items() if value is not None}
    if "context_tokens" in given:
        given["context_tokens"] = parse_tokens(str(given["context_tokens"]))
    facts, notes = read_model(path)
    model = _model(given, is_gguf=facts.gguf is not None)
    if model.tensor_parallel and count % model.tensor_parallel:
        raise InputError(
            f"--tensor-parallel: {model.tensor_parallel} does not divide {count} cards. Leave it out."
        )
    method = (model.quantization or "").removesuffix("_marlin")
    if method in ("awq", "gptq") and not (facts.config or {}).get("quantization_config"):
        facts = as_if_quantized(facts, method)
        notes.append(
            f"These weights are not quantized. This is for a 4-bit {method.upper()} checkpoint of them."
        )
    if card.larger_variants:
        notes.append(f'This is for the {card.name}. For a larger one, say --gpu "{card.larger_variants[0]}".')
    return Question(printable(str(path)), model, facts, card, count, tuple(notes))


def _model(given: Mapping[str, object], is_gguf: bool) -> Model:
    for key in _VLLM_ONLY:
        if is_gguf and key in given:
            raise InputError(
                f"{as_option(key)} is for vLLM, and a GGUF file runs on llama.cpp. Leave it out."
            )
    try:
        return Model.model_validate({**given, "source": "/", "engine": "llama.cpp" if is_gguf else "vllm"})
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"].replace("Input should", "must")
        raise InputError(
            f"{as_option(str(fault['loc'][0]))}: {cause}, not {str(fault['input'])[:40]!r}."
        ) from None
