"""What all measurements share: the steps of a run, and why one gave no result."""

from typing import Literal, Self

from qual.record import Record

ProblemKind = Literal["unavailable", "busy", "crash", "error", "lost", "hang"]

FAULT_CURE = (
    "Look for Xid lines in the kernel log, power-cycle the node and run again. "
    "If it repeats, reseat the card; if that does not help, return it."
)
BUSY_CURE = (
    "Stop that work or wait for it, then run again. "
    "If it must stay, as on a desktop, --allow-busy tests the card without judging its rates."
)
STEP_TITLES = {
    "survey": "the survey of the machine",
    "full_power": "the wait for full power",
    "limit": "the power limit check",
    "start": "the start of CUDA",
    "gemm": "the GEMM run",
    "on_card": "the copy on the card",
    "host_copies": "the host copies",
    "host_to_card": "the copy from host to card",
    "card_to_host": "the copy from card to host",
    "burn": "the burn",
    "cpu_burn": "the burn with the CPU loaded",
    "steps": "the load steps",
    "sweep": "the power sweep",
    "memory": "the memory test",
    "peer_copy": "the copies between cards",
    "all_reduce": "the NCCL all-reduce",
    "counters": "the reading of the error counters",
    "disk": "the disk test",
    "network": "the network test",
    "restore": "the return to the earlier limit",
}


class Problem(Record):
    """Why a step gave no result."""

    kind: ProblemKind
    step: str = ""
    cause: str
    cure: str

    def at(self, step: str | None) -> Self:
        return self.model_copy(update={"step": step or ""})
