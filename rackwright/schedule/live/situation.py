"""From Slurm's queue and the controller's status to a problem. No I/O."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rackwright.schedule.file.assembly import unfitted_problem
from rackwright.schedule.file.contents import ScheduleFile
from rackwright.schedule.fleet.fitting import in_fleet
from rackwright.schedule.fleet.sources import Fleet
from rackwright.schedule.fleet.view import FleetView, view_of
from rackwright.schedule.live.grid import Grid
from rackwright.schedule.problem import Job, Needs, Problem, Running
from rackwright.site.constraints import GpuId
from rackwright.slurm.queue import Queue, QueuedJob

_PRIORITY = re.compile(r"(?<![\w-])priority\s*[=:]\s*([0-9]{1,6})(?![0-9])", re.IGNORECASE)


@dataclass(frozen=True)
class Situation:
    problem: Problem
    view: FleetView
    jobs: Mapping[str, QueuedJob]  # by their names in the problem; blocked ones too
    jobless_nodes: Mapping[str, str]  # that may serve but take no job, with why
    grid: Grid


def situation_of(
    schedule: ScheduleFile,
    fleet: Fleet,
    status: Mapping[str, Any],
    queue: Queue,
    demands: Mapping[str, Sequence[int]],
    grid: Grid,
) -> Situation:
    jobs = {f"{job.id} {job.name[:40]}": job for job in queue.jobs if job.gpus}
    running = tuple(_running(name, job, grid) for name, job in jobs.items() if job.cards)
    view = view_of(fleet.site, status, [each.name for each in schedule.services], None, fleet.curves)
    # A node tells of a job's end a little later than Slurm.
    ending = view.job_gpus.difference(*(job.gpus for job in running))
    running += (Running("jobs that are ending", tuple(sorted(ending)), 1),)
    jobless = dict(_jobless_nodes(fleet, view, queue))
    takers = frozenset(node.name for node in view.nodes).difference(jobless)
    waiting = sorted(
        (each for each in jobs.items() if each[1].state == "waiting"), key=lambda each: each[1].submitted_at
    )
    # A replica always takes time to load. With none planned, one could go before its successor is up.
    services = tuple(replace(each, warm_up_steps=each.warm_up_steps or 1) for each in schedule.services)
    problem = replace(
        unfitted_problem(replace(schedule, services=services, jobs=(), running=()), view, demands),
        jobs=tuple(_on(takers, view.kept_in_one_node(_waiting(name, job, grid))) for name, job in waiting),
        running=running,
    )
    return Situation(in_fleet(problem, view), view, jobs, jobless, grid)


def priority_of(job: QueuedJob) -> int:
    return int(found[1]) if (found := _PRIORITY.search(job.comment)) else 1


def _jobless_nodes(fleet: Fleet, view: FleetView, queue: Queue) -> Iterator[tuple[str, str]]:
    for name in (node.name for node in view.nodes):
        if (known := queue.nodes.get(name)) is None:
            yield name, "it is not in Slurm"
        elif known.bar:
            yield name, known.bar
        elif known.gpus != fleet.site.nodes[name].profile.gpu_count:
            yield name, f"Slurm knows it with {known.gpus} GPUs. Run site.yml"


def _end_step(job: QueuedJob, grid: Grid) -> int:
    """A waiting job's if it started now. One past its limit holds its cards until Slurm has ended it."""
    limit_seconds = math.inf if job.limit_seconds is None else job.limit_seconds
    return max(grid.steps_until((job.started_at or grid.now) + limit_seconds), 1)


def _running(name: str, job: QueuedJob, grid: Grid) -> Running:
    gpus = tuple(GpuId(node, number) for node, numbers in sorted(job.cards.items()) for number in numbers)
    return Running(name, gpus, _end_step(job, grid), priority_of(job))


def _waiting(name: str, job: QueuedJob, grid: Grid) -> Job:
    eligible_at, steps = max(job.submitted_at, job.begin_at or 0), _end_step(job, grid)
    release_at, deadline = max(eligible_at, job.retry_at or 0), None
    if job.deadline_at is not None and job.limit_seconds is not None:
        # By its last start, so that rounding its length up cannot make it miss a deadline that it would meet.
        last_start_at = job.deadline_at - job.limit_seconds
        deadline = grid.step_at(last_start_at) + steps if last_start_at >= grid.now else 0
    return Job(
        name,
        "batch",
        job.gpus,
        steps,
        priority_of(job),
        release=grid.steps_until(release_at) if release_at > grid.now else 0,
        deadline=deadline,
        waited_steps=max(-grid.steps_until(eligible_at), 0),
        needs=Needs(nodes=None if job.nodes is None else frozenset(job.nodes)),
        node_count=job.node_count,
        is_fixed_length=True,
    )


def _on(nodes: frozenset[str], job: Job) -> Job:
    return replace(job, needs=Needs(nodes=nodes if job.needs.nodes is None else nodes & job.needs.nodes))
