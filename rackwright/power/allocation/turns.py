"""Which of the nodes that ask for full power, to be qualified, get it now."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rackwright.power.allocation.filling import UNBOUND, Entries, Paths, fill
from rackwright.power.allocation.grid import Floats, Indices
from rackwright.power.allocation.market import Market
from rackwright.site.constraints import TOLERANCE_WATTS


class Turns(NamedTuple):
    admitted: tuple[str, ...]
    full_watts: Floats  # what a turn gives each GPU that asks
    # For an admitted GPU, what keeps it under its ceiling. For a waiting one, what has no room.
    bound: Indices


def take_turns(
    market: Market,
    queue: Sequence[str],
    limit_watts: Floats,
    *,
    least_watts: Floats,
    owed_watts: Floats,
    most_watts: Floats,
) -> Turns:
    """All or nothing, in the queue's order. One that does not fit lets later ones by.

    `least_watts` is how far each GPU may be lowered for it.
    """
    grid, (pair_node, pair_constraint, of_entry) = market.grid, market.pairs
    asks = grid.gpus_of(set(queue))
    full_watts, bound = _most_ever(market, limit_watts, owed_watts, np.where(asks, most_watts, owed_watts))
    rises_watts = grid.entry_weight * (full_watts - least_watts)[grid.entry_gpu]
    needs_watts = np.bincount(of_entry, rises_watts, len(pair_node)).tolist()
    left_watts = np.maximum(limit_watts + TOLERANCE_WATTS / 2 - grid.load_watts(least_watts), 0).tolist()
    starts = pair_node.searchsorted(np.arange(len(grid.slices) + 1)).tolist()
    constraints, node_of, admitted = pair_constraint.tolist(), grid.node_of.tolist(), []
    for name in queue:
        node = node_of[grid.slices[name].start]
        pairs = range(starts[node], starts[node + 1])
        for pair in pairs:
            if needs_watts[pair] > left_watts[constraints[pair]]:
                bound[grid.slices[name]] = constraints[pair]
                break
        else:
            admitted.append(name)
            for pair in pairs:
                left_watts[constraints[pair]] -= needs_watts[pair]
    return Turns(tuple(admitted), full_watts, bound)


def _most_ever(
    market: Market, limit_watts: Floats, owed_watts: Floats, most_watts: Floats
) -> tuple[Floats, Indices]:
    """What each node could get with every other at its floor. To wait for more would be to wait for ever."""
    grid, (_, pair_constraint, of_entry) = market.grid, market.pairs
    above_floor_watts = grid.entry_weight * (owed_watts - grid.floor_watts)[grid.entry_gpu]
    room_watts = (limit_watts - grid.load_watts(grid.floor_watts))[pair_constraint]
    room_watts -= np.bincount(of_entry, above_floor_watts, len(pair_constraint))
    path_watts = np.stack((owed_watts, most_watts), axis=1)
    watts, pair = fill(
        Paths(path_watts, path_watts),
        Entries(grid.entry_gpu, of_entry, grid.entry_weight),
        room_watts,
        np.arange(len(owed_watts)),
    )
    return watts, np.where((pair != UNBOUND) & (watts < most_watts), pair_constraint[pair], UNBOUND)
