"""A problem's jobs and services, fitted to the fleet. No I/O."""

from collections.abc import Collection
from dataclasses import replace

from qual.errors import InputError
from rackwright.schedule.fleet.models import ServedModel
from rackwright.schedule.fleet.view import FleetView
from rackwright.schedule.planners.pools import meets
from rackwright.schedule.problem import Held, Problem, Service
from rackwright.site.constraints import GpuId


def in_fleet(problem: Problem, view: FleetView) -> Problem:
    """A running job keeps only its usable cards. The others are outside the problem already."""
    usable = {GpuId(node.name, number) for node in view.nodes for number in node.gpus}
    running = (replace(job, gpus=tuple(gpu for gpu in job.gpus if gpu in usable)) for job in problem.running)
    busy = {gpu for job in problem.running for gpu in job.gpus}
    suitable = {
        each.name: {node.name for node in view.nodes if meets(node, each.needs)} for each in problem.services
    }
    services = (_in_its_slots(each, view.models.get(each.name)) for each in problem.services)
    return replace(
        problem,
        nodes=view.nodes,
        power_limits=view.power_limits,
        left_out=view.left_out,
        jobs=tuple(map(view.kept_in_one_node, problem.jobs)),
        services=tuple(_without_lost(each, busy, suitable[each.name]) for each in services),
        running=tuple(job for job in running if job.gpus),
    )


def _without_lost(service: Service, busy: set[GpuId], nodes: Collection[str]) -> Service:
    """Replicas that are up where the plan cannot keep them."""
    kept = (each for each in service.held or () if busy.isdisjoint(each.gpus) and each.gpus[0].node in nodes)
    return service if service.held is None else replace(service, held=tuple(kept))


def _in_its_slots(service: Service, model: ServedModel | None) -> Service:
    if model is None:
        return service
    if service.gpus_per_replica != model.gpus_per_replica:
        raise InputError(
            f"service {service.name}: gpus_per_replica is {service.gpus_per_replica}, but a replica of that "
            f"model has {model.gpus_per_replica} in serving_models. Leave it out, or correct it."
        )
    if model.ready is None:
        return replace(service, slots=model.slots)
    # How far a load has come is not known, so all of the warm-up is still ahead.
    loading = (Held(each, service.warm_up_steps) for each in model.loading or ())
    return replace(service, slots=model.slots, held=(*map(Held, model.ready), *loading))
