"""How a declared replica is to run, or why it cannot."""

from qual.errors import InputError
from qual.words import printable
from rackwright.serving.fit.cards import Card
from rackwright.serving.fit.cures import cures, offload_problem
from rackwright.serving.fit.estimate import gib
from rackwright.serving.fit.plan import USUAL_CONTEXT_TOKENS, plan_model, splits_of
from rackwright.serving.fit.problems import BadDescriptionError, CannotSizeError
from rackwright.serving.fit.unsized import (
    UNSIZED_CONCURRENCY,
    least_weights_bytes,
    stated_context_tokens,
    tensor_size_suits,
)
from rackwright.serving.sizing import ModelFacts, Sizing
from rackwright.site.served import Model, Replica
from rackwright.words import listing


def size_replica(
    replica: Replica, facts: ModelFacts, card: Card | None, host_memory_bytes: int | None
) -> Sizing:
    """Raises InputError if it cannot run. What cannot be sized is tried, with a note that says so."""
    if not replica.gpus:
        raise InputError(
            f"model {replica.name} has no GPU left: all of its own are disabled. Give it others."
        )
    model = replica.model
    if replica.disabled_gpus:
        model = model.model_copy(update={"tensor_parallel": None, "pipeline_parallel": None})
    try:
        if card is None:
            raise CannotSizeError("its card is not in the catalog")
        sizing, causes = _sized(model, facts, card, len(replica.gpus))
    except CannotSizeError as error:
        sizing, causes = _unsized(model, facts, card, len(replica.gpus), str(error))
    except BadDescriptionError as error:
        file = "its config.json" if model.engine == "vllm" else "its GGUF header"
        sizing, _ = _unsized(model, facts, card, len(replica.gpus), f"{file} is not sound")
        causes = [f"In {file}, {error}. Correct it, or take another source."]
    if problem := offload_problem(model, host_memory_bytes):
        causes.append(problem)
    if not causes:
        return sizing
    refusal = printable(" ".join([f"does not fit {_cards(replica, card)}.", *causes]))
    if model.check_fit:
        raise InputError(f"model {replica.name} {refusal} To try it all the same, set `check_fit: false`.")
    return sizing.model_copy(update={"notes": (f"It is tried, though it {refusal}", *sizing.notes)})


def _sized(model: Model, facts: ModelFacts, card: Card, count: int) -> tuple[Sizing, list[str]]:
    plan = plan_model(model, facts, card, count)
    sizing = Sizing(
        tensor_parallel=plan.split.tensor,
        pipeline_parallel=plan.split.pipeline,
        context_tokens=plan.context_tokens,
        concurrency=plan.concurrency,
        quantization=model.quantization,
        weights_bytes=plan.weights_bytes,
        notes=plan.notes,
    )
    if plan.shortfall is None:
        return sizing, list(plan.problems)
    choices = "; or ".join(cures(plan, model, facts, card, count, _as_in_inventory)) or "take a smaller model"
    if card.larger_variants:
        choices += (
            f". For larger cards, give one of these as the profile's `gpu`: {listing(card.larger_variants)}"
        )
    # A user who overrules the check should not get the least context, which is chosen when nothing fits.
    if not model.context_tokens:
        sizing = sizing.model_copy(update={"context_tokens": _usual_context(facts)})
    return sizing, [*plan.problems, plan.shortfall, f"To make it fit, {choices}.", *plan.notes]


def _unsized(
    model: Model, facts: ModelFacts, card: Card | None, count: int, why: str
) -> tuple[Sizing, list[str]]:
    splits = splits_of(model, card, count)
    split = next((each for each in splits if tensor_size_suits(facts, each.tensor)), splits[0])
    sizing = Sizing(
        tensor_parallel=split.tensor,
        pipeline_parallel=split.pipeline,
        context_tokens=model.context_tokens or _usual_context(facts),
        concurrency=model.concurrency or UNSIZED_CONCURRENCY[model.engine],
        quantization=model.quantization,
        notes=(
            printable(f"Whether it fits is not known, as {why}. Set its context and concurrency yourself."),
        ),
    )
    if card and (least_bytes := least_weights_bytes(facts, model.quantization)) > count * card.memory_bytes:
        sizes = f"{gib(least_bytes)} or more, and the cards have {gib(count * card.memory_bytes)}"
        return sizing, [f"Its weights alone take {sizes}. Give it more cards, or take a smaller checkpoint."]
    return sizing, []


def _usual_context(facts: ModelFacts) -> int:
    return min(USUAL_CONTEXT_TOKENS, stated_context_tokens(facts) or USUAL_CONTEXT_TOKENS)


def _cards(replica: Replica, card: Card | None) -> str:
    cards = f"{len(replica.gpus)} x {card.name}" if card else "this node"
    return f"{cards} (disabled: GPU {listing(replica.disabled_gpus)})" if replica.disabled_gpus else cards


def _as_in_inventory(key: str, value: object) -> str:
    return f"`{key}: [{value}]`" if key == "arguments" else f"`{key}: {value}`"
