"""Which cards are free when, kept so that the places for a job come from one comparison of arrays."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from rackwright.power.allocation.grid import Flags, Indices
from rackwright.schedule.plan import Placement
from rackwright.schedule.planners.headroom import Headroom
from rackwright.schedule.planners.pools import Pool, Pools
from rackwright.schedule.problem import Job, Problem
from rackwright.site.constraints import GpuId

_FOR_EVER = 1 << 30
_MOST_TRIES = 200  # places that are free and may lack the watts

_Taken = tuple[list[int], NDArray[np.int32]]  # cards of a node, and the runs that are left to them


class Board:
    def __init__(self, problem: Problem, pools: Pools) -> None:
        """With the running jobs on it."""
        self.problem, self.pools, self.headroom = problem, pools, Headroom(problem)
        self._gpus = [[GpuId(node.name, number) for number in node.gpus] for node in problem.nodes]
        self._places = {
            gpu: (node, card) for node, own in enumerate(self._gpus) for card, gpu in enumerate(own)
        }
        self._steps = np.arange(problem.steps, dtype=np.int32)
        # By node, card and step: for how many steps the card is free from there on.
        self._runs = [np.full((len(own), problem.steps), _FOR_EVER, dtype=np.int32) for own in self._gpus]
        # By count less one, node and step: the same for so many cards together.
        width = max(map(len, self._gpus), default=0)
        self._together = np.zeros((width, len(self._gpus), problem.steps), dtype=np.int32)
        for node, own in enumerate(self._gpus):
            self._together[: len(own), node] = _FOR_EVER
        self._taken: list[dict[Placement, _Taken]] = [{} for _ in self._gpus]
        for job in problem.running:
            self.take(Placement(0, job.steps_left, job.gpus))

    def take(self, placement: Placement, *, repeats: bool = False) -> None:
        """What `repeats` needs its cards at the same steps of the next horizon too."""
        start, limits = placement.start, placement.start - self._steps
        limits[start : placement.end] = 0
        limits[placement.end :] += self.problem.steps if repeats else _FOR_EVER
        by_node = defaultdict(list)
        for node, card in map(self._places.__getitem__, placement.gpus):
            by_node[node].append(card)
        for node, cards in by_node.items():
            self._taken[node][placement] = cards, limits
            self._narrow(node, [(cards, limits)])
        self.headroom.take(placement)

    def give_back(self, placement: Placement) -> None:
        for node in {self._places[gpu][0] for gpu in placement.gpus}:
            del self._taken[node][placement]
            self._runs[node][:] = _FOR_EVER
            self._narrow(node, self._taken[node].values())
        self.headroom.give_back(placement)

    def _narrow(self, node: int, taken: Iterable[_Taken]) -> None:
        runs = self._runs[node]
        for cards, limits in taken:
            runs[cards] = np.minimum(runs[cards], limits)
        self._together[: len(runs), node] = np.sort(runs, axis=0)[::-1]

    def free_steps(self, gpus: Sequence[GpuId]) -> Indices:
        """From each step on, for all of these cards of one node."""
        cards = [self._places[gpu][1] for gpu in gpus]
        return np.asarray(self._runs[self._places[gpus[0]][0]][cards].min(axis=0))

    def free_steps_in(self, pool: Pool) -> Indices:
        """From each step on, for the best node of the pool."""
        return np.asarray(self._together[pool.cards - 1, pool.nodes].max(axis=0))

    def free_cards_beside(self, gpu: GpuId, step: int) -> int:
        return int(np.count_nonzero(self._runs[self._places[gpu][0]][:, step]))

    def earliest(
        self, job: Job, *, not_before: int = 0, may_cross: bool = False, at_full_power: bool = False
    ) -> Placement | None:
        """A job that `may_cross` the horizon need only start inside it. None does so at full power."""
        last_end = _FOR_EVER if may_cross else self.problem.steps
        last_end = last_end if job.deadline is None else min(last_end, job.deadline)
        best = None
        for steps, pool in self.pools.timed(job, at_full_power=at_full_power):
            starts = range(max(job.release, not_before), min(last_end - steps + 1, self.problem.steps))
            powered = self.headroom.steps_at_full_power(job.gpus) >= steps if at_full_power else None
            for start, nodes, gpus in islice(
                self.places(pool, job.gpus, starts, steps, powered), _MOST_TRIES
            ):
                end = start + self.pools.steps_on(job, nodes, at_full_power=at_full_power)
                if self.headroom.allows(placement := Placement(start, end, gpus, at_full_power)):
                    best = best if best and (best.start, best.end) <= (start, end) else placement
                    break
        return best

    def places(
        self, pool: Pool, gpus: int, starts: range, steps: int, may_start: Flags | None = None
    ) -> Iterator[tuple[int, list[int], tuple[GpuId, ...]]]:
        """Start, nodes and cards. The earliest first, and of those the tightest, which keeps nodes whole."""
        if not starts:
            return
        runs = self._together[pool.cards - 1, pool.nodes, starts.start : starts.stop]
        fits = runs >= steps
        if may_start is not None:
            fits &= may_start[starts.start : starts.stop]
        for column in np.flatnonzero(pool.cards @ fits >= gpus).tolist():
            start, rows = starts[column], np.flatnonzero(fits[:, column])
            free_cards = (self._together[:, pool.nodes[rows], start] >= steps).sum(axis=0)
            rows = rows[np.lexsort((runs[rows, column], free_cards, -pool.cards[rows]))]
            offers = list(zip(pool.nodes[rows].tolist(), pool.cards[rows].tolist(), strict=True))
            for first in range(len(offers)):
                if not (chosen := _enough(offers[first:], gpus)):
                    break
                cards = (gpu for node, count in chosen for gpu in self._tightest(node, count, start, steps))
                yield start, [node for node, _ in chosen], tuple(cards)

    def _tightest(self, node: int, count: int, start: int, steps: int) -> list[GpuId]:
        free = sorted(
            (run, card) for card, run in enumerate(self._runs[node][:, start].tolist()) if run >= steps
        )
        return sorted(self._gpus[node][card] for _, card in free[:count])


def _enough(offers: Sequence[tuple[int, int]], gpus: int) -> list[tuple[int, int]]:
    """Of nodes and their cards, the largest first. The last one is no larger than it must be."""
    chosen: list[tuple[int, int]] = []
    for at, offer in enumerate(offers):
        if offer[1] >= gpus:
            last = (
                min((each for each in offers[at:] if each[1] >= gpus), key=itemgetter(1))
                if offer[1] > gpus
                else offer
            )
            return sorted([*chosen, last])
        chosen.append(offer)
        gpus -= offer[1]
    return []
