"""The command line, environment and container options of a replica's engine."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from rackwright.serving.engines import llama_cpp, vllm
from rackwright.serving.engines.reserved import refuse_reserved
from rackwright.serving.fit.cards import Card
from rackwright.serving.sizing import Sizing
from rackwright.site.served import Replica


@dataclass(frozen=True)
class EngineCommand:
    arguments: tuple[str, ...]  # they follow the image's entry point
    environment: dict[str, str]
    docker_options: tuple[str, ...]  # beside the network, devices and mounts, which all engines share
    cache_mount: PurePosixPath  # where compiled kernels go; a folder that lasts here shortens the next start


def engine_command(
    replica: Replica,
    sizing: Sizing,
    card: Card | None,
    weights_dir: PurePosixPath,
    socket: PurePosixPath,
    drain_seconds: int,
) -> EngineCommand:
    """Paths are inside the container. `card` is None for a GPU that the catalog lacks."""
    check_extras(replica)
    if replica.model.engine == "vllm":
        arguments = vllm.arguments(replica, sizing, card, weights_dir, socket, drain_seconds)
        environment, options, cache = vllm.environment(card), vllm.DOCKER_OPTIONS, vllm.CACHE
    else:
        arguments = llama_cpp.arguments(replica, sizing, weights_dir, socket)
        environment, options, cache = {}, llama_cpp.DOCKER_OPTIONS, llama_cpp.CACHE
    return EngineCommand(
        arguments=tuple(arguments),
        # With this order, the engine's log counts its cards as the inventory does.
        environment={"CUDA_DEVICE_ORDER": "PCI_BUS_ID"} | environment | replica.model.environment,
        docker_options=options,
        cache_mount=cache,
    )


def check_extras(replica: Replica) -> None:
    """Raise InputError if the model's own `arguments` or `environment` would fight ours or leak a secret."""
    model = replica.model
    refuse_reserved(replica, vllm.reserved(model) if model.engine == "vllm" else llama_cpp.RESERVED)
