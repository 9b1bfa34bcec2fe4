"""What the controller did, and why."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

# `would`: what the controller left undone, because the group is in mode observe.
Kind = Literal["share", "limit", "would", "policy", "alert", "problem"]


@dataclass(frozen=True, slots=True)
class Event:
    kind: Kind
    text: str
    node: str | None = None
    gpus: tuple[int, ...] = ()  # none: the whole node


Record = Callable[[Event], None]


def limit_events(kind: Kind, node: str, changes: Iterable[tuple[int, float, float, str]]) -> Iterator[Event]:
    """From (GPU number, old watts, new watts, reason). GPUs that move alike share an event."""
    alike: dict[str, list[int]] = {}
    for number, old_watts, new_watts, reason in changes:
        alike.setdefault(f"{old_watts:g} W to {new_watts:g} W, because {reason}.", []).append(number)
    return (Event(kind, text, node, tuple(numbers)) for text, numbers in alike.items())
