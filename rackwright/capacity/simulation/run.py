"""One fleet, under one way of setting limits, on one load."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from qual.errors import InputError
from rackwright.bench.workloads.model import Workload
from rackwright.capacity.model.replica import Replica
from rackwright.capacity.simulation.clock import Clock
from rackwright.capacity.simulation.control import TICK_SECONDS, Control
from rackwright.capacity.simulation.engine import Request
from rackwright.capacity.simulation.load import Load, visits
from rackwright.capacity.simulation.outcome import Requests, Run
from rackwright.capacity.simulation.rack import Rack
from rackwright.capacity.simulation.scripts import Scripts
from rackwright.capacity.simulation.users import BETWEEN_SESSIONS_SECONDS, User
from rackwright.power.allocation.grid import Floats
from rackwright.power.allocation.plan import Curve, Planner
from rackwright.power.allocation.planner import DemandPlanner
from rackwright.site.constraints import GpuId
from rackwright.site.model import Site
from rackwright.site.shares import safe_shares
from rackwright.site.wall import supply_wall_watts

WARM_UP_SECONDS = 120

ASSUMPTIONS = (
    "The timing of the load is assumed, since no trace records it for each node. Users wait for each answer, "
    f"keep a session's pauses, and take {BETWEEN_SESSIONS_SECONDS:g} s between sessions. One who arrives "
    "starts at a random turn, with a cold cache.",
    "A session stays on its replica, and shares no prefix with another. A request waits until the cache has "
    "room for its whole answer, and is never preempted.",
    f"Agents read a card's present draw, and see every press against its limit within {TICK_SECONDS:g} s. "
    f"A new limit is in force {TICK_SECONDS:g} s after it is ordered, and a raise waits until others' cuts "
    "are. No real card has been timed, and a slower one would gain less from dynamic control.",
    "Every request is streamed through the gateway, so the controller learns which cards are in prefill.",
    "A card draws no more than its limit, on average. Spikes, heat, faults and lost messages are left out.",
)


@dataclass(frozen=True)
class Fixed:
    watts: Mapping[GpuId, int]  # a GPU that is left out holds its safe share


@dataclass(frozen=True)
class Dynamic:
    new_planner: Callable[[], Planner] = DemandPlanner


Limits = Fixed | Dynamic


def simulate(
    site: Site,
    replicas: Mapping[str, Replica],
    workload: Workload,
    load: Load,
    limits: Limits,
    *,
    seconds: float,
    seed: int,
    curves: Mapping[str, tuple[Curve, ...]] | None = None,
) -> Run:
    """The nodes in `replicas` serve. A node's users depend only on its name, the load and the seed."""
    clock, scripts = Clock(-WARM_UP_SECONDS), Scripts(workload)
    fixed_watts = limits.watts if isinstance(limits, Fixed) else {}
    rack = Rack(clock, site, replicas, {**safe_shares(site).watts, **fixed_watts})
    if not rack.seats or not len(scripts):
        raise InputError(
            "there is nothing to simulate: no node has the cards for a replica, or the workload is empty."
        )
    if isinstance(limits, Dynamic):
        Control(clock, rack, limits.new_planner(), curves or {})
    places = {name: place for place, name in enumerate(replicas)}
    rows: list[tuple[float, ...]] = []

    def record(place: int, period: int, request: Request) -> None:
        if 0 <= request.sent_seconds < seconds:
            times = (each - request.sent_seconds for each in (request.first_token_seconds, clock.now_seconds))
            rows.append(
                (place, period, *times, request.input_tokens, request.cached_tokens, request.output_tokens)
            )

    # The load goes on past the end, so that the last requests are not flattered.
    for name, numbers, engine in rack.seats:
        for visit in visits(load, replicas[name], seed, name, numbers[0], seconds + load.period_seconds):
            user = User(clock, engine, scripts, visit, partial(record, places[name], visit.period))
            # Those who are there already trickle in, so that they do not all start cold at once.
            earliest_seconds = clock.now_seconds + visit.random.random() * WARM_UP_SECONDS / 2
            clock.at(max(visit.start_seconds, earliest_seconds), user.arrive)

    clock.run_until(0)
    before, changes_before = _totals(rack), rack.limit_changes
    while clock.now_seconds < seconds:
        clock.run_until(min(clock.now_seconds + 1, seconds))
        rack.read_meters()
    card_joules, busy_seconds = (_totals(rack) - before).T
    limit_changes = rack.limit_changes - changes_before
    while any(seat.engine.oldest_sent_seconds() < seconds for seat in rack.seats):
        clock.run_until(clock.now_seconds + 1)

    node_of_seat = np.array([places[seat.node] for seat in rack.seats])
    seats = np.bincount(node_of_seat, minlength=len(places))
    return Run(
        nodes=tuple(replicas),
        seconds=seconds,
        requests=_requests(rows),
        mean_watts=_wall_watts(rack, rack.card_watts((card_joules / seconds).tolist()), tuple(replicas)),
        busy_share=np.bincount(node_of_seat, busy_seconds, len(places)) / np.maximum(seats, 1) / seconds,
        strains=rack.strains(),
        exceeded=rack.exceeded(),
        limit_changes=limit_changes,
    )


def _totals(rack: Rack) -> Floats:
    return np.array([seat.engine.totals() for seat in rack.seats])


def _requests(rows: list[tuple[float, ...]]) -> Requests:
    node, period, ttft_seconds, e2e_seconds, *tokens = np.reshape(rows, (-1, 7)).T
    counts = (each.astype(np.intp) for each in tokens)
    return Requests(node.astype(np.intp), period.astype(np.intp), ttft_seconds, e2e_seconds, *counts)


def _wall_watts(rack: Rack, card_watts: Floats, names: tuple[str, ...]) -> Floats:
    grid = rack.grid
    profiles = {name: grid.site.nodes[name].profile for name in names}
    return np.array(
        [
            supply_wall_watts(each, card_watts[grid.slices[name]].sum(), hosts=1)
            for name, each in profiles.items()
        ]
    )
