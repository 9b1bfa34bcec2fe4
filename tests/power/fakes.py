"""Cards and a disk in memory, under the real agent."""

from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from qual.hardware.nvml import ErrorKind, NvmlError
from rackwright.power.agent.calls import Calls, settle
from rackwright.power.agent.keeper import Keeper
from rackwright.power.agent.session import Session
from rackwright.power.messages import Share


def share(*limits_watts, epoch=1, version=1):
    return Share(epoch=epoch, version=version, limits_watts=limits_watts)


@dataclass
class FakeCard:
    bus_id: str
    limit_watts: float = 500
    range_watts: tuple = (100, 600)
    ignores_limit: bool = False
    readable: bool = True
    persistence: bool = True
    name: str = "fake"
    open_error: NvmlError | None = None

    def power_limit_watts(self):
        if not self.readable:
            raise NvmlError(ErrorKind.other, "read the limit")
        return self.limit_watts

    enforced_limit_watts = power_limit_watts

    def limit_range_watts(self):
        return self.range_watts

    def set_power_limit(self, watts):
        assert self.range_watts[0] <= watts <= self.range_watts[1]
        if not self.ignores_limit:
            self.limit_watts = watts

    def power_draw_watts(self):
        raise NvmlError(ErrorKind.not_supported, "read the draw")

    def persistence_enabled(self):
        return self.persistence


class MemoryStore:
    folder = Path("memory")

    def __init__(self):
        self.stored, self.bus_ids, self.full = None, [], False
        self.lent = None

    def locked(self):
        return nullcontext()

    def share(self):
        return self.stored

    def save_share(self, new):
        if self.full:
            raise OSError(28, "No space left on device")
        self.stored = new

    def loan(self):
        return self.lent

    def save_loan(self, new):
        if self.full and new:
            raise OSError(28, "No space left on device")
        self.lent = new

    def binding(self):
        return self.bus_ids

    def save_binding(self, bus_ids):
        self.bus_ids = list(bus_ids)


class CallsInTurn(Calls):
    """No threads, which keeps long simulations quick."""

    def _start(self, job):
        settle(call := Future(), job)
        return call


class FakeNode:
    def __init__(self, gpu_count=4, store=None, calls=None):
        self.cards = [FakeCard(f"0000:0{number}:00.0") for number in range(gpu_count)]
        self.store = store or MemoryStore()
        self.has_driver = True
        self.keeper = Keeper(self.store, Session(lambda: nullcontext(self), calls or CallsInTurn()))

    def count(self):
        if not self.has_driver:
            raise NvmlError(ErrorKind.no_driver, "count the GPUs")
        return len(self.cards)

    def by_index(self, index):
        if self.cards[index].open_error:
            raise self.cards[index].open_error
        return self.cards[index]

    def keep(self, offered=None):
        return self.keeper.keep(offered).report

    @property
    def limits(self):
        return [card.limit_watts for card in self.cards]
