"""What `rackwright fit` answers, as JSON and as text."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from qual.errors import InputError, UnavailableError
from qual.words import printable
from rackwright.serving.fit.cures import cures
from rackwright.serving.fit.estimate import Split, gib
from rackwright.serving.fit.plan import plan_model
from rackwright.serving.fit.problems import BadDescriptionError, CannotSizeError
from rackwright.serving.fit.question import Question, as_option


def answer(question: Question) -> dict[str, Any]:
    asked = question.model, question.facts, question.card, question.count
    try:
        plan = plan_model(*asked)
    except BadDescriptionError as error:
        text = f"{question.place}: {error}. Correct it, or download the model's own file again."
        raise InputError(printable(text)) from None
    except CannotSizeError as error:
        text = f"{question.place}: cannot tell whether it fits, as {error}. Only starting it will tell."
        raise UnavailableError(printable(text)) from None
    return {
        "format": 1,
        "fits": plan.fits,
        "tensor_parallel": plan.split.tensor,
        "pipeline_parallel": plan.split.pipeline,
        "engine": question.model.engine,
        "model": plan.description,
        "gpu": question.card.name,
        "gpus": question.count,
        "context_tokens": plan.context_tokens,
        "longest_context_tokens": plan.longest_context_tokens,
        "longest_context_range": list(plan.longest_context_range),
        "concurrency": plan.concurrency,
        "requests_at_full_context": plan.full_requests,
        "weights_bytes": plan.weights_bytes,
        "fullest_card": asdict(plan.usage) | {"spare_bytes": plan.usage.spare_bytes},
        "error_bytes": plan.usage.error_bytes,
        "not_compared": list(plan.not_compared),
        "problems": [*plan.problems, *filter(None, [plan.shortfall])],
        "cures": list(cures(plan, *asked, as_option)),
        "notes": [*question.notes, *plan.notes],
    }


def as_text(result: Mapping[str, Any]) -> str:
    lines = (printable(line) for line in _lines(result))
    return "\n".join(textwrap.fill(line, 100, break_on_hyphens=False) for line in lines)


def _lines(result: Mapping[str, Any]) -> Iterator[str]:
    card, (least, most) = result["fullest_card"], result["longest_context_range"]
    verdict = "Fits" if result["fits"] else "Does not fit"
    yield f"{verdict} on {result['gpus']} x {result['gpu']}: {result['model']}."
    yield from result["problems"]
    yield ""
    split = Split(result["tensor_parallel"], result["pipeline_parallel"])
    longest = f"{result['longest_context_tokens']:,} tokens"
    rows = {
        "Split": str(split)
        if result["engine"] == "vllm"
        else f"layers over {split.pipeline} card(s), on llama.cpp",
        "Context": f"{result['context_tokens']:,} tokens",
        "Longest context": longest if least == most else f"{longest} ({least:,} to {most:,})",
    }
    if result["fits"]:
        full = min(result["requests_at_full_context"], result["concurrency"])
        rows["Concurrency"] = f"{result['concurrency']:,}, of which {full:,} at full context"
    yield from (f"  {name:<17}{value}" for name, value in rows.items())
    yield ""
    yield f"The fullest card, of the {gib(card['budget_bytes'])} that the engine may use:"
    names = {
        "weights": "Weights",
        "overhead": "Overhead",
        "kv_cache": "KV cache, needed",
        "spare": "Left over",
    }
    yield from (f"  {name:<17}{gib(card[f'{key}_bytes']):>10}" for key, name in names.items())
    error = gib(result["error_bytes"])
    yield f"The error is up to {error} a card, by the vLLM start-ups in docs/reference/fit.md."
    if result["not_compared"]:
        yield f"Here it may be larger: none of those had {' or '.join(result['not_compared'])}."
    if result["cures"]:
        yield from ("", "Any one of these would make room:")
        yield from (f"  - {cure}" for cure in result["cures"])
    for note in result["notes"]:
        yield from ("", note)
