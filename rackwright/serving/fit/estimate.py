"""What an engine's estimate offers to the planner."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from rackwright.serving.fit.cards import GIB


@dataclass(frozen=True)
class Split:
    tensor: int
    pipeline: int

    def __str__(self) -> str:
        return f"tensor parallel {self.tensor} x pipeline parallel {self.pipeline}"


@dataclass(frozen=True)
class Usage:
    """One card's memory."""

    budget_bytes: int
    weights_bytes: int
    overhead_bytes: int
    kv_cache_bytes: int  # without which the engine does not start

    @property
    def needed_bytes(self) -> int:
        return self.weights_bytes + self.overhead_bytes + self.kv_cache_bytes

    @property
    def spare_bytes(self) -> int:
        return self.budget_bytes - self.needed_bytes

    @property
    def error_bytes(self) -> int:
        """It covers every published start-up that docs/reference/fit.md lists."""
        return int(0.75 * GIB + 0.02 * self.weights_bytes)


class Estimate(Protocol):
    description: str
    longest_context_tokens: int | None  # that the model was made for
    usual_concurrency: int
    shares_cache: bool  # requests take from one pool, and only what they use
    vision_parameters: int  # of the whole model, if it takes images; else 0

    def split_problem(self, split: Split) -> str | None: ...

    def usage(self, split: Split, context_tokens: int, concurrency: int) -> list[Usage]:
        """One for each pipeline stage."""

    def problems(self) -> Iterator[str]:
        """What stops it whatever the memory, with the cure."""

    def notes(self) -> Iterator[str]: ...

    def not_compared(self, split: Split) -> Iterator[str]:
        """For what the stated error has no evidence."""


def gib(count: float) -> str:
    return f"{count / GIB:,.1f} GiB"
