"""Which model a node serves, on how many cards, and with how much cache."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from qual.errors import InputError
from qual.words import printable
from rackwright.capacity.model.built_in import LARGE, SMALL, SMALLEST, Described
from rackwright.capacity.model.replica import Basis
from rackwright.capacity.model.work import Work, work_of
from rackwright.serving.fit.cards import Card
from rackwright.serving.fit.cures import as_if_quantized
from rackwright.serving.fit.estimate import Split
from rackwright.serving.fit.files import read_model
from rackwright.serving.fit.plan import plan_model
from rackwright.serving.fit.problems import BadDescriptionError, CannotSizeError
from rackwright.serving.fit.vllm import VllmEstimate
from rackwright.serving.sizing import ModelFacts
from rackwright.site.model import Node
from rackwright.site.served import Model, Quantization, default_models

USUAL_CONTEXT_TOKENS = 32_768
REFERENCE_GPUS = 4
REFERENCE_SETTINGS = Model(source="/", memory_utilization=0.8)
_CONTEXT_RANGE_TOKENS = range(16, 10_000_001)
_NEARER_TO_8B_THAN_70B = 24  # their geometric mean


@dataclass(frozen=True)
class Serving:
    """What the user says is served. What is None comes from the inventory, or else the reference rack."""

    config: Path | None = None  # a config.json, or its folder
    gpus: int | None = None  # of one replica
    context_tokens: int | None = None
    quantization: str | None = None


@dataclass(frozen=True)
class Deployment:
    name: str
    split: Split
    context_tokens: int
    cache_tokens: int
    max_requests: int
    chunk_tokens: int
    work: Work

    @property
    def gpus(self) -> int:
        return self.split.tensor * self.split.pipeline


class _DoesNotFitError(InputError):
    pass


def deployment_for(node: Node, card: Card, serving: Serving) -> tuple[Deployment, Basis]:
    usable = node.profile.gpu_count - len(set(node.disabled_gpus))
    _check(serving, usable)
    is_declared = node.models != default_models(node.profile.gpu_count, node.disabled_gpus)
    replicas = [each for each in node.replicas if each.gpus and is_declared]
    declared = max(replicas, key=lambda each: len(each.gpus), default=None)
    settings = declared.model if declared else Model(source="/") if serving.config else REFERENCE_SETTINGS
    gpus = serving.gpus or (len(declared.gpus) if declared else min(usable, REFERENCE_GPUS))
    changes: dict[str, object] = {"engine": "vllm", "environment": {}}
    changes["context_tokens"] = serving.context_tokens or settings.context_tokens
    changes["quantization"] = serving.quantization or (settings.quantization if serving.config else None)
    if serving.gpus or (declared and declared.disabled_gpus):
        changes |= {"tensor_parallel": None, "pipeline_parallel": None}
    settings = settings.model_copy(update=changes)
    if serving.config:
        deployment = _first_that_fits([_read(serving.config, settings.quantization)], settings, card, gpus)
        origin = "It is the model of the given config.json"
    else:
        deployment = _first_that_fits(_stand_ins(settings.source), settings, card, gpus)
        origin = (
            f"It stands in for the inventory's {declared.name}, whose config.json was not given"
            if declared
            else "The inventory declares no model, so it is the reference rack's, or a smaller one that fits"
        )
    if declared and len({each.name for each in replicas}) > 1:
        origin += f". The node's other models are taken to be like {declared.name}"
    statement = (
        f"{deployment.name} on vLLM, {deployment.split}, context {deployment.context_tokens:,}. {origin}. "
        f"By `rackwright fit`, at a memory utilization of {settings.memory_utilization:g}, the cache holds "
        f"{deployment.cache_tokens:,} tokens and {deployment.max_requests} requests run at once."
    )
    return deployment, Basis("Deployment", "assumed", statement)


def _check(serving: Serving, usable_gpus: int) -> None:
    if usable_gpus < 1:
        raise InputError(
            "all of the node's GPUs are disabled, so it serves nothing. Enable one, or retire it."
        )
    if serving.gpus is not None and not 1 <= serving.gpus <= usable_gpus:
        raise InputError(
            f"a replica cannot have {serving.gpus} GPUs. Give from 1 to the node's {usable_gpus}."
        )
    if serving.context_tokens is not None and serving.context_tokens not in _CONTEXT_RANGE_TOKENS:
        raise InputError(
            f"a context of {serving.context_tokens} tokens is not possible. Give 16 to 10,000,000."
        )
    if serving.quantization not in (None, *get_args(Quantization)):
        known = ", ".join(get_args(Quantization))
        raise InputError(f"the quantization {serving.quantization!r:.40} is not known. Give one of: {known}.")
    if serving.quantization and not serving.config:
        raise InputError("a quantization needs the model that it is of. Give its config.json too.")


def _stand_ins(source: str) -> list[Described]:
    size = re.search(r"(?<![\w.])(\d{1,4}(?:\.\d)?)b(?![a-z])", source.lower())
    return [SMALL, SMALLEST] if size and float(size[1]) < _NEARER_TO_8B_THAN_70B else [LARGE, SMALL, SMALLEST]


def _read(path: Path, quantization: str | None) -> Described:
    facts, _ = read_model(path)
    if facts.config is None:
        raise InputError(
            printable(f"{path}: only vLLM is modelled. Give the model's config.json, not a GGUF.")
        )
    method = (quantization or "").removesuffix("_marlin")
    if method in ("awq", "gptq") and not facts.config.get("quantization_config"):
        facts = as_if_quantized(facts, method)
    return Described(printable(str(path)), facts)


def _first_that_fits(choices: list[Described], settings: Model, card: Card, gpus: int) -> Deployment:
    for choice in choices[:-1]:
        try:
            return deploy(choice, settings, card, gpus)
        except _DoesNotFitError:
            continue
    return deploy(choices[-1], settings, card, gpus)


def deploy(described: Described, settings: Model, card: Card, gpus: int) -> Deployment:
    name = described.name
    try:
        return _deploy(name, described.facts.model_dump_json(), settings.model_dump_json(), card, gpus)
    except BadDescriptionError as error:
        raise InputError(printable(f"{name}: {error}. Correct it, or download the file again.")) from None
    except CannotSizeError as error:
        raise InputError(printable(f"{name}: cannot be sized, as {error}. Give a similar model.")) from None


# A fleet has many nodes and few kinds of them. As JSON, the keys are hashable.
@functools.lru_cache(maxsize=64)
def _deploy(name: str, facts_json: str, settings_json: str, card: Card, gpus: int) -> Deployment:
    facts, settings = ModelFacts.model_validate_json(facts_json), Model.model_validate_json(settings_json)
    estimate = VllmEstimate(settings, facts.config or {}, facts.weights_bytes, card)
    usual_tokens = min(USUAL_CONTEXT_TOKENS, estimate.longest_context_tokens or USUAL_CONTEXT_TOKENS)
    context = settings.context_tokens or usual_tokens
    plan = plan_model(settings.model_copy(update={"context_tokens": context}), facts, card, gpus)
    if not plan.fits:
        causes = " ".join(filter(None, [*plan.problems, plan.shortfall]))
        raise _DoesNotFitError(
            printable(
                f"{name} does not fit {gpus} x {card.name}. {causes} `rackwright fit` shows what would."
            )
        )
    stages = estimate.usage(plan.split, context, plan.concurrency)
    contexts = min((stage.spare_bytes + stage.kv_cache_bytes) / stage.kv_cache_bytes for stage in stages)
    is_built_in = name in (LARGE.name, SMALL.name, SMALLEST.name)
    return Deployment(
        name=name if is_built_in else plan.description,
        split=plan.split,
        context_tokens=context,
        cache_tokens=int(contexts * context),
        max_requests=plan.concurrency,
        chunk_tokens=estimate.batch_tokens,
        work=work_of(estimate, plan.split, context, plan.concurrency),
    )
