"""From a problem to a checked plan, by one of the four policies."""

import time
from dataclasses import replace

from qual.errors import RackwrightError
from rackwright.schedule import validator
from rackwright.schedule.plan import Plan, Policy
from rackwright.schedule.planners import jobs
from rackwright.schedule.planners.draft import Draft
from rackwright.schedule.planners.making_way import stays_making_way
from rackwright.schedule.planners.pools import Pools
from rackwright.schedule.planners.reasons import Reasons
from rackwright.schedule.planners.services import at_peak, place_services
from rackwright.schedule.problem import Problem
from rackwright.words import listing

DEFAULT_SECONDS = 10.0


def checked_plan(problem: Problem, policy: Policy, seconds: float = DEFAULT_SECONDS) -> Plan:
    plan = make_plan(problem, policy, seconds)
    if faults := validator.faults(problem, plan):
        raise RackwrightError(
            f"The plan of policy {policy} fails its check, and is not used: {listing(faults, 3)}. "
            "That is a fault of Rackwright's. Please report it, and try another --policy meanwhile."
        )
    return plan


def make_plan(problem: Problem, policy: Policy, seconds: float = DEFAULT_SECONDS) -> Plan:
    if policy == "optimal":  # OR-Tools is slow to import, and that must not use up the search's time
        from rackwright.schedule.solver.search import improve

    ends_at_seconds, pools = time.monotonic() + seconds, Pools(problem)
    board, stays = place_services(at_peak(problem) if policy == "fifo" else problem, pools)
    as_they_come = sorted(problem.jobs, key=lambda job: job.release)
    if policy == "fifo":
        placed = jobs.in_strict_order(board, as_they_come)
    elif policy == "backfill":
        placed = jobs.into_gaps(board, as_they_come)
    else:
        placed = jobs.by_priority(board, Draft(stays, {}))
        if moved := stays_making_way(problem, pools, Draft(stays, placed)):
            stays, board = moved, Draft(moved, {}).board(problem, pools)
            placed = jobs.by_priority(board, Draft(stays, {}))
    draft = Draft(stays, jobs.sped_up(board, placed))
    if policy != "optimal":
        return _plan(problem, pools, draft, policy)

    found = improve(problem, pools, draft, ends_at_seconds)
    plan = _plan(problem, pools, found.draft, policy)
    return replace(plan, job_value_bound=found.job_value_bound, is_proven=found.is_proven)


def bound_for(problem: Problem, plan: Plan) -> int:
    """On `job_value`, with demand met first. Only the policy optimal works it out by itself."""
    from rackwright.schedule.solver.search import bound_alone

    return bound_alone(problem) if plan.job_value_bound is None else plan.job_value_bound


def _plan(problem: Problem, pools: Pools, draft: Draft, policy: Policy) -> Plan:
    reasons = Reasons(problem, pools, draft, policy)
    return Plan(
        policy=policy,
        jobs={job.name: draft.jobs[job.name] for job in problem.jobs if job.name in draft.jobs},
        services=draft.replicas_by_step(problem),
        left_out={job.name: reasons.of(job) for job in problem.jobs if job.name not in draft.jobs},
    )
