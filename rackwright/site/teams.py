"""Which of a node's cards serve one tensor-parallel model, going by vLLM's settings."""

import re
from collections.abc import Sequence
from itertools import pairwise

_FLAGS = {"tensor": "-tp", "pipeline": "-pp", "data": "-dp"}


def vllm_teams(arguments: Sequence[object], visible: object, gpu_count: int) -> tuple[tuple[int, ...], ...]:
    """One team for each replica. `visible` is the value of CUDA_VISIBLE_DEVICES, or None."""
    words = [part for word in arguments for part in str(word).replace("_", "-").split("=", 1)]
    tensor, pipeline, data = (_size(words, kind) for kind in _FLAGS)
    cards = list(range(gpu_count))
    if visible is not None:
        if not re.fullmatch(r" *[0-9]{1,2} *(, *[0-9]{1,2} *)*", str(visible)):
            return ()  # UUIDs, which the inventory cannot number
        cards = [each for each in dict.fromkeys(map(int, str(visible).split(","))) if each < gpu_count]
    size = tensor * pipeline
    replicas = [tuple(cards[first : first + size]) for first in range(0, len(cards), size)][:data]
    return tuple(each for each in replicas if tensor > 1 and len(each) > 1)


def _size(words: Sequence[str], kind: str) -> int:
    """As on any command line, the last one counts."""
    flags = f"--{kind}-parallel-size", _FLAGS[kind]
    values = [value for flag, value in pairwise(words) if flag in flags]
    return int(values[-1]) if values and re.fullmatch(r"[1-9][0-9]{0,3}", values[-1]) else 1
