"""What is wrong with a node's models and disabled cards, as far as the inventory alone shows."""

from collections.abc import Iterator

from rackwright.site.model import Node
from rackwright.site.served import Model

Complaint = tuple[tuple[str, ...], str]  # an inventory variable and keys inside it; cause and cure

_VLLM_ONLY = ("tensor_parallel", "pipeline_parallel", "quantization")


def serving_complaints(node: Node) -> Iterator[Complaint]:
    yield from _disabled_complaints(node)
    yield from _claim_complaints(node)
    for name, model in node.models.items():
        for key, cause in [*_engine_complaints(model), *_split_complaints(model, node.profile.gpu_count)]:
            yield ("serving_models", name, key), f"model {name} {cause}"


def numbering(node: Node) -> str:
    return f"Number the GPUs from 0 to {node.profile.gpu_count - 1}, in PCI bus order."


def _disabled_complaints(node: Node) -> Iterator[Complaint]:
    place, cards = ("node_disabled_gpus",), set(range(node.profile.gpu_count))
    if strangers := set(node.disabled_gpus) - cards:
        yield place, f"node_disabled_gpus lists GPU {min(strangers)}. {numbering(node)}"
    elif cards <= set(node.disabled_gpus):
        yield place, "node_disabled_gpus lists every GPU. Use `rackwright power maintenance` instead."


def _claim_complaints(node: Node) -> Iterator[Complaint]:
    """One complaint for each model at most."""
    owners: dict[int, str] = {}
    for name, model in node.models.items():
        place = ("serving_models", name, "gpus")
        for gpu in (gpu for gpus in model.gpus_by_replica(node.profile.gpu_count) for gpu in gpus):
            if not 0 <= gpu < node.profile.gpu_count:
                yield place, f"model {name} is on GPU {gpu}, which the node lacks. {numbering(node)}"
                break
            if owner := owners.get(gpu):
                claimants = f"twice by model {name}" if owner == name else f"by both {owner} and {name}"
                yield place, f"GPU {gpu} is claimed {claimants}. Give each its own `gpus`; unset, it is all."
                break
            owners[gpu] = name


def _engine_complaints(model: Model) -> Iterator[tuple[str, str]]:
    if model.engine == "vllm":
        if model.file or model.source.lower().endswith(".gguf"):
            yield "engine", "names a file, and vLLM takes a folder. For GGUF, set `engine: llama.cpp`."
        return
    if not (model.file or "").lower().endswith(".gguf"):
        yield "file", "runs on llama.cpp. Name the folder in `source`, and its .gguf file in `file`."
    for key in _VLLM_ONLY:
        if getattr(model, key):
            yield key, f"runs on llama.cpp, which takes no {key}. Remove it."


def _split_complaints(model: Model, gpu_count: int) -> Iterator[tuple[str, str]]:
    tensor, pipeline = model.tensor_parallel, model.pipeline_parallel
    split_size = (tensor or 1) * (pipeline or 1)
    for count in sorted({len(gpus) for gpus in model.gpus_by_replica(gpu_count)}):
        if count != split_size if tensor and pipeline else count % split_size:
            yield (
                "tensor_parallel" if tensor else "pipeline_parallel",
                f"has {count} GPUs for a replica, so tensor_parallel x pipeline_parallel must be {count}. "
                "Change them, or leave both out.",
            )
