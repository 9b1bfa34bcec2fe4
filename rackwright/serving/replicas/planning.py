"""From a node's declared models to what its replicas run. This part runs beside Ansible."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from pydantic import Field

from qual.errors import InputError
from rackwright.serving.engines.command import check_extras, engine_command
from rackwright.serving.fit.cards import card_of
from rackwright.serving.fit.replica import size_replica
from rackwright.serving.paths import socket_path
from rackwright.serving.replicas.orders import Wanted
from rackwright.serving.replicas.programs import EXIT_SECONDS, WEIGHTS_MOUNT, environment_file
from rackwright.serving.replicas.records import Launch, Record, gpus_text
from rackwright.serving.sizing import ModelFacts, Sizing
from rackwright.site.model import Node
from rackwright.site.served import Replica


class Sized(Record):
    slot: int
    sizing: Sizing


class Plan(Record):
    """It holds no secret, so that Ansible may keep and show it."""

    sized: tuple[Sized, ...] = ()
    refused: dict[str, str] = Field(default={})  # cause and cure, by model
    left_out: tuple[str, ...] = ()  # replicas that lost too many cards
    notes: tuple[str, ...] = ()
    is_whole: bool = True  # not while a NAS cannot be asked


def sources_of(node: Node) -> dict[str, Any]:
    """For `model_facts`, whose arguments Ansible shows."""
    keys = {"source", "revision", "engine", "file", "arguments"}
    return {
        each.name: each.model.model_dump(mode="json", include=keys) for each in node.replicas if each.gpus
    }


def refused_extras(node: Node) -> dict[str, str]:
    """Asked first, since a secret among the `arguments` must not be sent anywhere."""
    refused = {}
    for replica in node.replicas:
        try:
            check_extras(replica)
            environment_file(replica.model.environment)
        except InputError as error:
            refused[replica.name] = str(error)
    return refused


def plan_node(node: Node, answers: Mapping[str, Mapping[str, Any]]) -> Plan:
    """`answers` are those of `model_facts`, by model."""
    sized, refused, left_out, notes, is_whole = [], {}, [], [], True
    for replica in node.replicas:
        answer = answers.get(replica.name, {})
        if not replica.gpus:
            left_out.append(f"{_without_cards(replica)}: it has no other.")
        elif answer["problem"]:
            refused[replica.name] = f"model {replica.name}: {answer['problem']}"
        elif answer["facts"] is None:
            is_whole = False
            notes.append(f"model {replica.name} is not sized yet: {answer['later']}")
        else:
            try:
                sizing = _size(node, replica, ModelFacts(**answer["facts"]))
            except InputError as error:
                if replica.disabled_gpus:
                    left_out.append(f"{_without_cards(replica)}: {error}")
                else:
                    refused[replica.name] = str(error)
            else:
                sized.append(Sized(slot=replica.slot, sizing=sizing))
                notes += [f"model {replica.name}: {note}" for note in sizing.notes]
    return Plan(
        sized=tuple(sized),
        refused=refused,
        left_out=tuple(left_out),
        notes=tuple(dict.fromkeys(notes)),
        is_whole=is_whole,
    )


def image_of(replica: Replica, images: Mapping[str, str]) -> str:
    return replica.model.image or images[replica.model.engine]


def images_in_use(node: Node, plan: Plan, images: Mapping[str, str]) -> dict[str, str]:
    """Each with its engine. A refused plan downloads nothing."""
    slots = {each.slot for each in plan.sized}
    due = [each for each in node.replicas if each.slot in slots or (each.gpus and not plan.is_whole)]
    return {} if plan.refused else {image_of(each, images): each.model.engine for each in due}


def wanted_replicas(node: Node, plan: Plan, images: Mapping[str, str]) -> Iterator[Wanted]:
    replicas, card = {each.slot: each for each in node.replicas}, card_of(node.profile.gpu)
    for each in plan.sized:
        replica, sizing = replicas[each.slot], each.sizing
        # The unit drains, not the engine, so a change of serving_drain_seconds restarts nothing.
        command = engine_command(replica, sizing, card, WEIGHTS_MOUNT, _socket(replica), EXIT_SECONDS)
        launch = Launch(
            name=replica.name,
            engine=replica.model.engine,
            slot=replica.slot,
            gpus=tuple(sorted(replica.gpus)),
            image=image_of(replica, images),
            arguments=command.arguments,
            environment=dict(sorted(command.environment.items())),
            docker_options=command.docker_options,
            cache_mount=str(command.cache_mount),
            **sizing.model_dump(include={"tensor_parallel", "pipeline_parallel", "context_tokens"}),
        )
        yield Wanted(model=replica.model, launch=launch)


def _size(node: Node, replica: Replica, facts: ModelFacts) -> Sizing:
    card = card_of(node.profile.gpu)
    sizing = size_replica(replica, facts, card, _host_memory_bytes(node, replica))
    # What the engine cannot do on this card is refused here too, before any download.
    engine_command(replica, sizing, card, WEIGHTS_MOUNT, _socket(replica), EXIT_SECONDS)
    return sizing


def _host_memory_bytes(node: Node, replica: Replica) -> int | None:
    """What the other replicas leave of the profile's memory, which a bare node's check can go by too."""
    if not (node.profile.memory and node.profile.memory.gib):
        return None
    others_gib = sum(each.model.kv_offload_gib for each in node.replicas if each.gpus and each != replica)
    return max(1, int((node.profile.memory.gib - others_gib) * 2**30))


def _without_cards(replica: Replica) -> str:
    return f"A replica of {replica.name} is left out while GPU {gpus_text(replica.disabled_gpus)} is disabled"


def _socket(replica: Replica) -> PurePosixPath:
    return PurePosixPath(socket_path(replica.slot))
