"""The order of a drain's steps, on the machine that runs Ansible.

The node is asked in short calls, so once a run is interrupted nothing is left there that would kill later.
"""

import time
from collections.abc import Callable, Collection
from typing import Annotated, Protocol

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from qual.errors import InputError
from rackwright.drain.steps import Answer
from rackwright.drain.work import listed
from rackwright.power.messages import first_complaint
from rackwright.words import names_in

CALL_SECONDS = 15
_WEEK_SECONDS = 7 * 86400


class Settings(BaseModel):
    drain_reason: str = Field(min_length=1, max_length=200)
    drain_wait_seconds: int = Field(ge=0, le=_WEEK_SECONDS)
    drain_kill: Annotated[list[str], BeforeValidator(lambda given: names_in("drain_kill", given))]
    drain_kill_grace_seconds: int = Field(ge=0, le=3600)
    drain_ready_seconds: int = Field(ge=0, le=_WEEK_SECONDS)


class Node(Protocol):
    name: str

    def ask(self, step: str, seconds: float = 0) -> Answer: ...

    def show(self, text: str) -> None: ...


def read_settings(given: object, hosts: Collection[str]) -> Settings:
    try:
        settings = Settings.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{first_complaint(error)}. Correct it; nothing was stopped.") from None
    if unknown := [name for name in settings.drain_kill if name not in hosts]:
        raise InputError(
            f"drain_kill: {', '.join(unknown)} is not in the inventory, and nothing was stopped. "
            "Name each node in full, as in -e drain_kill=NODE,NODE."
        )
    return settings


def drain(node: Node, settings: Settings, clock: Callable[[], float] = time.monotonic) -> dict[str, object]:
    first, may_kill = node.ask("stop"), node.name in settings.drain_kill
    plan = "and will then kill" if may_kill else "for"
    answer = _wait(node, "wait", first, settings.drain_wait_seconds, plan, clock)
    if kills := bool(answer.left and may_kill):
        answer = node.ask("kill", settings.drain_kill_grace_seconds)
    sentences = [f"Killed: {'; '.join(answer.killed)}."] if answer.killed else []
    if answer.left and kills:
        sentences.append(
            f"Its GPUs are still in use by {listed(answer.left)}. Stop whatever starts that again, "
            "or power-cycle the node if the process is stuck in the driver."
        )
    elif answer.left:
        sentences.append(_busy(node.name, answer.left))
    return {"changed": first.changed or kills, "drained": not answer.left, "detail": " ".join(sentences)}


def preview(node: Node, settings: Settings) -> dict[str, object]:
    answer = node.ask("preview")
    if answer.left and node.name in settings.drain_kill:
        detail = f"After {settings.drain_wait_seconds} s it would kill {listed(answer.left)}."
        return {"changed": True, "drained": True, "detail": detail}
    detail = _busy(node.name, answer.left) if answer.left else ""
    return {"changed": answer.changed, "drained": not answer.left, "detail": detail}


def undo(node: Node, settings: Settings, clock: Callable[[], float] = time.monotonic) -> dict[str, object]:
    first = node.ask("start")
    answer = _wait(node, "await_replicas", first, settings.drain_ready_seconds, "for", clock)
    remarks = [first.remark, answer.remark]
    if answer.left:
        node.ask("give_up")
        remarks.append(
            f"No answer after {settings.drain_ready_seconds} s from {listed(answer.left)}. "
            "See `rackwright-serving status` on the node, or raise drain_ready_seconds."
        )
    detail = " ".join(dict.fromkeys(filter(None, remarks)))
    return {"changed": first.changed, "restored": not detail, "detail": detail}


def _wait(
    node: Node, step: str, answer: Answer, seconds: int, plan: str, clock: Callable[[], float]
) -> Answer:
    deadline_seconds, shown = clock() + seconds, None
    while answer.left and (left_seconds := deadline_seconds - clock()) > 0:
        if answer.left != shown:
            node.show(f"waiting up to {left_seconds:.0f} s {plan} {listed(shown := answer.left)}")
        answer = node.ask(step, min(left_seconds, CALL_SECONDS))
    return answer


def _busy(name: str, left: Collection[str]) -> str:
    return (
        f"Its GPUs are in use by {listed(left)}. Ask the owner to end that, raise drain_wait_seconds, "
        f"or have it killed with -e drain_kill={name}."
    )
