"""Progressive filling: a level rises, GPUs rise with it, and those on a constraint that fills stop there."""

from typing import NamedTuple

import numpy as np

from rackwright.power.allocation.grid import Floats, Indices

UNBOUND = -1
_SLACK_WATTS = 1e-4  # above the rounding error of the sums, and below the constraints' tolerance


class Entries(NamedTuple):
    """One for each GPU on each constraint."""

    gpu: Indices
    constraint: Indices
    weight: Floats


class Paths(NamedTuple):
    """A row for each GPU: its watts at some levels, with straight lines between. Neither ever falls."""

    levels: Floats
    watts: Floats


class Filled(NamedTuple):
    watts: Floats  # whole
    bound: Indices  # the constraint that stopped each GPU's team, or UNBOUND


def fill(paths: Paths, entries: Entries, room_watts: Floats, team: Indices) -> Filled:
    """`room_watts` is what each constraint has left with every GPU at the start of its path.

    A team stops as one. A round settles every constraint whose level no other can change, so a few
    rounds do for thousands.
    """
    first_watts, last_watts = paths.watts[:, 0], paths.watts[:, -1]
    count = len(room_watts)
    room_watts = np.maximum(room_watts, 0) + _SLACK_WATTS
    rise_watts = (last_watts - first_watts)[entries.gpu]
    contested = np.bincount(entries.constraint, entries.weight * rise_watts, count) > room_watts
    kept = (contested[entries.constraint] & (rise_watts > 0)).nonzero()[0]
    bound = np.full(len(team), UNBOUND)
    if not len(kept):
        return Filled(last_watts.copy(), bound)
    gpu, constraint, weight = entries.gpu[kept], entries.constraint[kept], entries.weight[kept]
    bends = _bends(paths)
    loads = _Loads(paths.levels, bends, Entries(gpu, constraint, weight), count)

    watts, of_entry, entry = last_watts.copy(), team[gpu], np.arange(len(gpu))
    begins_at, ends_at = np.full(len(team), np.inf), paths.levels[:, -1].copy()
    np.minimum.at(begins_at, team, paths.levels[np.arange(len(team)), (bends != 0).argmax(axis=1)])
    while True:
        full_at = loads.full_at(room_watts)[constraint]
        stop_at = np.full(len(team), np.inf)
        np.minimum.at(stop_at, of_entry, full_at)
        # Constraints only ever turn out to fill later, so a path that ends before all of them is safe.
        team_stops_at = stop_at[of_entry]
        at_risk = team_stops_at < ends_at[gpu]
        # A constraint fills later than it now seems to, if a team that rises on it stops sooner elsewhere.
        unsure = np.zeros(count, dtype=bool)
        unsure[constraint[at_risk & (np.maximum(team_stops_at, begins_at[of_entry]) < full_at)]] = True
        fills = full_at < np.inf
        settled = fills & at_risk & ~unsure[constraint]
        bound[of_entry[settled]] = constraint[settled]

        stopped = ((bound != UNBOUND) & (stop_at < np.inf))[team].nonzero()[0]
        passed = np.maximum(stop_at[team[stopped], None] - paths.levels[stopped], 0)
        watts[stopped] = first_watts[stopped] + (bends[stopped] * passed).sum(axis=1)
        done = ~at_risk | (bound[of_entry] != UNBOUND)
        left = (fills & ~done).nonzero()[0]
        if not len(left):
            whole_watts = np.maximum(np.minimum(np.floor(watts + 1e-6), last_watts), first_watts)
            return Filled(whole_watts, bound[team])
        room_watts -= np.bincount(constraint, weight * done * (watts - first_watts)[gpu], count)
        gpu, constraint, weight, of_entry, entry = (
            gpu[left],
            constraint[left],
            weight[left],
            of_entry[left],
            entry[left],
        )
        loads.keep_only(entry)


def _bends(paths: Paths) -> Floats:
    """By how much each GPU's watts per level change at each point of its path."""
    levels, watts = paths
    slopes = (watts[:, 1:] - watts[:, :-1]) / np.maximum(levels[:, 1:] - levels[:, :-1], 1e-12)
    bends = np.zeros(levels.shape)
    bends[:, :-1] = slopes
    bends[:, 1:] -= slopes
    return bends


class _Loads:
    """The load on each constraint against the level, laid end to end as one rising line."""

    def __init__(self, levels: Floats, bends: Floats, entries: Entries, count: int) -> None:
        bent = bends != 0
        cells, per_gpu = bent.ravel().nonzero()[0], bent.sum(axis=1)
        level, bend = levels.take(cells), bends.take(cells)
        by_level = level.argsort()
        rank = np.empty(len(cells), dtype=np.int64)
        rank[by_level] = np.arange(len(cells))

        # Each entry with each bend of its GPU. To sort them as packed integers is several times faster.
        sizes, self._entry_count = per_gpu[entries.gpu], len(entries.gpu)
        own = np.arange(sizes.sum()) + (per_gpu.cumsum()[entries.gpu] - sizes.cumsum()).repeat(sizes)
        entry_bits, rank_bits = self._entry_count.bit_length(), len(cells).bit_length()
        keys = (entries.constraint << (rank_bits + entry_bits) | np.arange(self._entry_count)).repeat(sizes)
        keys |= (rank << entry_bits).take(own)
        keys.sort()
        self._entry: Indices = keys & ((1 << entry_bits) - 1)
        keys >>= entry_bits
        keys &= (1 << rank_bits) - 1
        self._level: Floats = level[by_level].take(keys)
        self._bend: Floats = bend[by_level].take(keys) * entries.weight.take(self._entry)
        self._edges = np.zeros(count + 1, dtype=np.intp)  # where each constraint's part begins
        self._edges[1:] = np.bincount(entries.constraint, sizes, count).cumsum()

    def keep_only(self, entries: Indices) -> None:
        wanted = np.zeros(self._entry_count, dtype=bool)
        wanted[entries] = True
        kept = wanted.take(self._entry).nonzero()[0]
        self._entry, self._level, self._bend = (
            self._entry.take(kept),
            self._level.take(kept),
            self._bend.take(kept),
        )
        self._edges = kept.searchsorted(self._edges)

    def full_at(self, room_watts: Floats) -> Floats:
        """The level at which each constraint has used its room; infinite if never."""
        level, first, end = self._level, self._edges[:-1], self._edges[1:]
        # Every path ends flat, so the slope is back at zero where the next constraint begins.
        slope = self._bend.cumsum()
        line_watts = np.zeros(len(level) + 1)
        rise_watts = line_watts[1:-1]
        np.subtract(level[1:], level[:-1], out=rise_watts)
        rise_watts *= slope[:-1]
        np.maximum(rise_watts, 0, out=rise_watts)
        line_watts.cumsum(out=line_watts)

        full_watts = line_watts[first] + np.maximum(room_watts, 0)
        fills = (full_watts < line_watts[end - (end > first)]).nonzero()[0]
        full_watts = full_watts[fills]
        before = line_watts.searchsorted(full_watts, side="right") - 1
        full_at = np.full(len(first), np.inf)
        full_at[fills] = level[before] + (full_watts - line_watts[before]) / slope[before]
        return full_at
