"""Where the limits that the GPUs may hold leave no room, and whose leases are the cause."""

from collections.abc import Callable

from rackwright.power.controller.fleet import Layout
from rackwright.power.controller.ledger import Ledger
from rackwright.power.controller.steering import Hour
from rackwright.site.constraints import Constraint


def exceeded(ledger: Ledger, hour: Hour, now_seconds: float) -> list[Constraint]:
    over = ledger.grid.overloaded(ledger.possible_watts(now_seconds), hour.limit_watts)
    # Loans end, so the shares must fit without them.
    over |= ledger.grid.overloaded(ledger.reserved_watts, ledger.grid.limit_watts)
    return [each for each, is_over in zip(ledger.grid.constraints, over.tolist(), strict=True) if is_over]


def borrowers_in_the_way(
    layout: Layout, ledger: Ledger, hour: Hour, now_seconds: float
) -> Callable[[str], set[str]]:
    """For a node, those whose leases may overload something that it is on."""
    crowded = ledger.crowded(hour.limit_watts, now_seconds)
    borrowers = ledger.grid.nodes_with(ledger.borrowing()) if crowded.any() else set()
    by_constraint = {
        each: each.nodes & borrowers
        for each, full in zip(ledger.grid.constraints, crowded.tolist(), strict=True)
        if full
    }
    constraints_of = layout.constraints_of
    return lambda name: {node for each in constraints_of[name] for node in by_constraint.get(each, ())}
