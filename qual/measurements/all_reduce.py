"""NCCL's all-reduce over the cards together."""

from qual.measurements.base import Problem
from qual.record import Record


class AllReduceMessages(Record):
    """Messages of one size. The host checks each word of each sum, as each rank received it."""

    size_bytes: int
    count: int
    words_checked: int  # of all ranks together
    words_wrong_by_rank: list[int]


class AllReduceResult(Record):
    nccl_version: str
    messages: list[AllReduceMessages]  # from the smallest size to the largest
    bus_gb_per_second: float | None  # at the largest size, as nccl-tests defines it


class AllReduce(Record):
    gpus: list[int]  # in the order of their ranks
    variables: dict[str, str] = {}  # NCCL's settings that change the path; kept for a hang too
    result: AllReduceResult | None = None
    problem: Problem | None = None
