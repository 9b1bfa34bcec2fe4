"""A schedule file, and perhaps the fleet, as a problem."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from qual.catalog import pci_ids_of
from qual.errors import InputError
from rackwright.schedule.file.contents import ScheduleFile, ServiceEntry
from rackwright.schedule.file.schema import MAX_GPU_STEPS
from rackwright.schedule.fleet.fitting import in_fleet
from rackwright.schedule.fleet.view import FleetView
from rackwright.schedule.plan import gpu_name
from rackwright.schedule.problem import Needs, Node, Problem, Service
from rackwright.words import listing


def problem_of(
    schedule: ScheduleFile, fleet: FleetView | None = None, demands: Mapping[str, Sequence[int]] | None = None
) -> Problem:
    """`demands` take the place of the file's curves. A service that is forecast needs one."""
    problem = unfitted_problem(schedule, fleet, demands or {})
    return in_fleet(problem, fleet) if fleet else problem


def unfitted_problem(
    schedule: ScheduleFile, fleet: FleetView | None, demands: Mapping[str, Sequence[int]]
) -> Problem:
    """With a fleet, it is for `in_fleet` to finish."""
    nodes = fleet.nodes if fleet else _spelt_alike(schedule.nodes)
    if mistakes := list(_mistakes(schedule, nodes, fleet.left_out if fleet else {})):
        raise InputError("\n".join(mistakes))
    types = {node.gpu_type for node in nodes if node.gpu_type}
    return Problem(
        steps=schedule.steps,
        step_minutes=schedule.step_minutes,
        nodes=nodes,
        services=tuple(_service(each, fleet, demands, types) for each in schedule.services),
        jobs=tuple(replace(job, needs=_as_nodes_spell(job.needs, types)) for job in schedule.jobs),
        running=schedule.running,
        patience_steps=schedule.patience_steps,
    )


def _mistakes(schedule: ScheduleFile, nodes: Sequence[Node], left_out: Collection[str]) -> Iterator[str]:
    usable = {(node.name, number) for node in nodes for number in node.gpus}
    if len(usable) * schedule.steps > MAX_GPU_STEPS:
        yield (
            f"{schedule.path}: {len(usable):,} GPUs for {schedule.steps:,} steps are more than "
            f"{MAX_GPU_STEPS:,} GPU-steps. Plan fewer steps, each with more step_minutes."
        )
    known = listing(f"{node.name} ({len(node.gpus)})" for node in nodes)
    for job in schedule.running:
        unknown = [
            gpu_name(gpu)
            for gpu in job.gpus
            if gpu not in usable and gpu.node not in left_out and gpu_name(gpu) not in left_out
        ]
        if unknown:
            yield (
                f"{schedule.place_of(job.name)}: running job {job.name}: there is no GPU {listing(unknown)}. "
                f"GPUs are numbered from 0. Nodes, and how many each has: {known}."
            )


def _service(
    entry: ServiceEntry, fleet: FleetView | None, demands: Mapping[str, Sequence[int]], types: Collection[str]
) -> Service:
    model = fleet.models.get(entry.name) if fleet else None
    demand = demands.get(entry.name, entry.demand) if isinstance(entry.demand, tuple) else demands[entry.name]
    return Service(
        name=entry.name,
        priority=entry.priority,
        gpus_per_replica=entry.gpus_per_replica or (model.gpus_per_replica if model else 1),
        demand=tuple(demand),
        max_change=entry.max_change,
        warm_up_steps=entry.warm_up_steps or 0,
        needs=_as_nodes_spell(entry.needs, types),
    )


def _spelt_alike(nodes: Sequence[Node]) -> tuple[Node, ...]:
    """A job that takes several nodes wants one type, so `RTX 4090` and `rtx4090` must be one."""
    first: dict[str, str] = {}
    return tuple(
        replace(node, gpu_type=node.gpu_type and first.setdefault(_plain(node.gpu_type), node.gpu_type))
        for node in nodes
    )


def _as_nodes_spell(needs: Needs, types: Collection[str]) -> Needs:
    if needs.gpu_types is None:
        return needs
    meant = [[each for each in types if _means(wanted, each)] or [wanted] for wanted in needs.gpu_types]
    return replace(needs, gpu_types=frozenset().union(*meant))


@cache
def _means(wanted: str, node_type: str) -> bool:
    """`a100` takes in a node of `A100 80GB`, but not the other way round."""
    cards = set(pci_ids_of(node_type))
    return _plain(wanted) == _plain(node_type) or bool(cards and cards <= set(pci_ids_of(wanted)))


def _plain(gpu_type: str) -> str:
    return "".join(filter(str.isalnum, gpu_type))
