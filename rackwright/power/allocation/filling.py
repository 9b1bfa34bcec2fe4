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

    A team stops as one. A round settles each constraint that fills before all those it shares a team
    with, so a few rounds do for thousands.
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

    watts, rising, of_entry = last_watts.copy(), np.ones(len(team)), team[gpu]
    while len(gpu):
        full_at = loads.full_at(room_watts, rising)[constraint]
        stop_at = np.full(len(team), np.inf)
        np.minimum.at(stop_at, of_entry, full_at)
        team_stops_at = stop_at[of_entry]
        # If one of its teams stops sooner elsewhere, a constraint fills later than it now seems to.
        unsure = np.zeros(count, dtype=bool)
        unsure[constraint[team_stops_at < full_at]] = True
        settled = ~unsure[constraint] & (full_at < np.inf)
        bound[of_entry[settled]] = constraint[settled]

        stopped = ((bound[team] != UNBOUND) & (rising > 0)).nonzero()[0]
        passed = np.maximum(stop_at[team[stopped], None] - paths.levels[stopped], 0)
        watts[stopped] = first_watts[stopped] + (bends[stopped] * passed).sum(axis=1)
        rising[stopped] = 0
        done = rising[gpu] == 0
        room_watts = room_watts - np.bincount(constraint, weight * done * (watts - first_watts)[gpu], count)
        left = (~done & (team_stops_at < np.inf)).nonzero()[0]
        gpu, constraint, weight, of_entry = gpu[left], constraint[left], weight[left], of_entry[left]
    return Filled(np.maximum(np.minimum(np.floor(watts + 1e-6), last_watts), first_watts), bound[team])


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
        entry, point = (bends != 0)[entries.gpu].nonzero()
        gpu, constraint = entries.gpu[entry], entries.constraint[entry]
        cell = gpu * levels.shape[1] + point
        level = levels.take(cell)
        order = (constraint * (np.ptp(level) + 1) + level).argsort()
        self._gpu, self._level = gpu[order], level[order]
        self._bend = (bends.take(cell) * entries.weight[entry])[order]
        ends = np.bincount(constraint, minlength=count).cumsum()
        self._first = np.minimum(np.concatenate(([0], ends[:-1])), len(order) - 1)
        self._last = ends - 1
        self._gap = np.maximum(self._level[1:] - self._level[:-1], 0)
        self._line_watts = np.zeros(len(order))

    def full_at(self, room_watts: Floats, rising: Floats) -> Floats:
        """The level at which each constraint's rising GPUs have used its room; infinite if never."""
        # Every path ends flat, so the slope is back at zero where the next constraint begins.
        slope = (self._bend * rising[self._gpu]).cumsum()[:-1]
        line_watts = self._line_watts
        (np.maximum(slope, 0) * self._gap).cumsum(out=line_watts[1:])
        full_watts = line_watts[self._first] + np.maximum(room_watts, 0)
        after = np.minimum(line_watts.searchsorted(full_watts, side="right"), len(slope))
        before = after - 1
        level = self._level[before] + (full_watts - line_watts[before]) / np.maximum(slope[before], 1e-12)
        return np.where(full_watts < line_watts[self._last], level, np.inf)
