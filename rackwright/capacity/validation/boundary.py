"""The first step: what is to be validated, and whether it is fit to be. No I/O."""

from qual.errors import InputError, UnavailableError
from rackwright.capacity.study.fitting import full_limits
from rackwright.capacity.validation import ladder, refusals
from rackwright.capacity.validation.ports import Status
from rackwright.capacity.validation.settings import Record
from rackwright.power.controller.controls import Controls
from rackwright.power.controller.fleet import Layout
from rackwright.site.model import Site
from rackwright.site.wall import wall_watts
from rackwright.words import listing


class Member(Record):
    name: str
    feeds: dict[str, str]
    replicas: tuple[str, ...]  # of the model, as X-Rackwright-Replica names them
    model_gpus: tuple[int, ...]
    full_limits_watts: tuple[int, ...]  # by GPU number
    floor_watts: int
    # The whole node at the wall, as the budget counts it.
    at_floors_watts: float
    parked_watts: float
    supply_efficiency: float
    models: tuple[str, ...]  # all that stop while it is parked


class Feed(Record):
    """A circuit that one of the group's nodes draws through. Its figures are those at the breaker."""

    name: str
    limit_watts: float
    metered: bool
    other_load_watts: float
    tightened_watts: float
    other_nodes: tuple[str, ...]


class Boundary(Record):
    group: str
    model: str
    mode: str
    budget_watts: float | None
    budget_source: str | None
    reserve_percent: float
    circuits: tuple[Feed, ...]
    members: tuple[Member, ...]  # in the order in which they are put to work
    baseline_count: int

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.members]

    def gpu_count(self, node_count: int) -> int:
        return sum(len(each.full_limits_watts) for each in self.members[:node_count])


def draw_boundary(site: Site, status: Status, group: str, model: str) -> Boundary:
    """Raises with every reason why the group cannot be validated now, and the cures."""
    if group not in site.groups:
        raise InputError(f"{group}: there is no such power group. Groups: {listing(site.groups) or 'none'}.")
    names = [name for name, node in site.nodes.items() if node.group == group]
    refusals.refuse(InputError, refusals.unsuitable(site, group, names, model))
    refusals.refuse(InputError, refusals.other_inventory(site, status, group, names))
    layout = _layout_in_force(site, status)
    circuits = _feeds(layout, status, names)
    refusals.refuse(UnavailableError, refusals.unready_group(status, group))
    refusals.refuse(UnavailableError, refusals.unready_nodes(status, names))
    refusals.refuse(UnavailableError, refusals.unready_circuits(status, [each.name for each in circuits]))
    refusals.refuse(InputError, refusals.other_shares(layout, status, names))
    order = ladder.balanced_order(layout, names)
    baseline_count = ladder.baseline_count(layout, order)
    refusals.refuse(InputError, refusals.nothing_to_compare(group, baseline_count, len(order)))
    own, shown = layout.whole_site.groups[group], status["groups"][group]
    full_watts = full_limits(layout.whole_site)
    return Boundary(
        group=group,
        model=model,
        mode=own.mode,
        # Safe shares rest on the lowest budget of the day, and no step may span two budgets.
        budget_watts=own.limit_watts and round(own.plus_reserve_watts(own.limit_watts), 1),
        budget_source="lowest of the schedule" if own.schedule else shown["budget_source"],
        reserve_percent=own.reserve_percent,
        circuits=circuits,
        members=tuple(
            _member(site, name, model, [full_watts[gpu] for gpu in layout.gpus[name]]) for name in order
        ),
        baseline_count=baseline_count,
    )


def _member(site: Site, name: str, model: str, full_limits_watts: list[int]) -> Member:
    node = site.nodes[name]
    replicas = [each for each in node.replicas if each.name == model and each.gpus]
    return Member(
        name=name,
        feeds=node.feeds,
        replicas=tuple(f"{name}/{each.slot}" for each in replicas),
        model_gpus=tuple(sorted({gpu for each in replicas for gpu in each.gpus})),
        full_limits_watts=tuple(full_limits_watts),
        floor_watts=node.profile.power_floor_watts,
        at_floors_watts=wall_watts(node.profile, node.profile.gpu_count * node.profile.power_floor_watts),
        parked_watts=wall_watts(node.profile, node.profile.gpu_count * node.card_idle_watts),
        supply_efficiency=node.profile.supply_efficiency,
        models=tuple(node.models),
    )


def _layout_in_force(site: Site, status: Status) -> Layout:
    groups, circuits = status["groups"].items(), status["circuits"].items()
    controls = Controls(
        budgets_watts={
            name: each["budget_watts"] for name, each in groups if each["budget_source"] == "operator"
        },
        tightened_watts={name: each["tightened_watts"] for name, each in circuits if each["tightened_watts"]},
        parked={name: each["parked"] for name, each in status["nodes"].items() if each["parked"]},
    )
    return Layout(site, controls=controls.within(site, frozenset(site.nodes)))


def _feeds(layout: Layout, status: Status, names: list[str]) -> tuple[Feed, ...]:
    nodes_on = {each.name: each.nodes for each in layout.constraints if each.kind == "circuit"}
    return tuple(
        Feed.model_validate({**shown, "name": name, "other_nodes": sorted(nodes_on[name].difference(names))})
        for name, shown in status["circuits"].items()
        if not nodes_on[name].isdisjoint(names)
    )
