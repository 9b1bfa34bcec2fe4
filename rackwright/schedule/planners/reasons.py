"""Why a job is not in a plan."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from qual.words import counted
from rackwright.schedule.plan import Policy, Reason
from rackwright.schedule.planners import ageing, jobs
from rackwright.schedule.planners.board import Board
from rackwright.schedule.planners.draft import Draft
from rackwright.schedule.planners.pools import Pools, meets
from rackwright.schedule.problem import Job, Node, Problem
from rackwright.words import listing


def impossible(problem: Problem, pools: Pools, job: Job) -> str | None:
    """Cause and cure, for a job that could not run even with the fleet to itself."""
    steps = pools.fewest_steps(job, at_full_power=True)
    if steps is None:
        aside = " Some GPUs of the fleet are not in use." if problem.left_out else ""
        return _lacks_nodes(problem, job) + aside
    if job.deadline is not None and job.release + steps > job.deadline:
        slowed = " at these power limits" if steps > job.steps else ""
        return (
            f"it takes {counted(steps, 'step')}{slowed} from step {job.release}, and its deadline is step "
            f"{job.deadline}. Move the deadline, or shorten the job."
        )
    return None


def _lacks_nodes(problem: Problem, job: Job) -> str:
    if not problem.nodes:
        return "no node may be used."
    if not (nodes := [each for each in problem.nodes if meets(each, job.needs)]):
        if job.needs.nodes is not None:
            return "no node that takes jobs now has the GPUs, CPUs and memory that it asks for. See `sinfo`."
        have = listing(sorted({_card_of(each) for each in problem.nodes}))
        return f"it needs {' and '.join(_needs(job))}, and no node has that. The nodes have: {have}."
    if job.node_count == 1:
        most = max(len(each.gpus) for each in nodes)
        return f"it needs {job.gpus} GPUs in one node, and none has more than {most} that may be used."
    if job.node_count:
        if job.gpus % job.node_count:
            return (
                f"its GPUs ({job.gpus}) do not spread evenly over {job.node_count} nodes. Ask for a multiple."
            )
        each = job.gpus // job.node_count
        return (
            f"it needs {counted(job.node_count, 'node')} of one type with {counted(each, 'GPU')}, and there "
            "are not so many that suit it. Ask for fewer."
        )
    gpus_by_type = Counter(each.gpu_type for each in nodes for _ in each.gpus)
    most, of_one_type = max(gpus_by_type.values(), default=0), " of one type" * (len(gpus_by_type) > 1)
    which = "the nodes have" if len(nodes) == len(problem.nodes) else "the nodes that suit it have"
    return f"it needs {job.gpus:,} GPUs{of_one_type}, and {which} {most:,}. Ask for fewer, or add nodes."


def _needs(job: Job) -> Iterator[str]:
    if job.needs.gpu_types is not None:
        yield f"cards of type {' or '.join(sorted(job.needs.gpu_types))}"
    if job.needs.memory_gib:
        yield f"{job.needs.memory_gib:g} GiB on each card"


def _card_of(node: Node) -> str:
    memory = f"{node.memory_gib:g} GiB" if node.memory_gib else "no stated memory"
    return f"{node.gpu_type or 'no stated type'} with {memory}"


class Reasons:
    def __init__(self, problem: Problem, pools: Pools, draft: Draft, policy: Policy) -> None:
        self._problem, self._pools, self._draft, self._policy = problem, pools, draft, policy

    def of(self, job: Job) -> Reason:
        problem = self._problem
        if cause := impossible(problem, self._pools, job):
            return Reason("impossible", cause)
        if job.release >= problem.steps:
            return Reason("not_released", f"it is released in step {job.release}, past the horizon.")
        may_cross = ageing.is_overdue(problem, job) or jobs.is_late(problem, self._pools, job)
        by_then = "" if job.deadline is None else f" before its deadline in step {job.deadline}"
        gap = f"no room for its {counted(job.gpus, 'GPU')} and {counted(job.steps, 'step')}{by_then}"
        if jobs.earliest(self._without_new_jobs, job, may_cross=may_cross) is None:
            return Reason("deadline" if by_then else "no_room", f"{self._holders(job)} leave {gap}.")
        if self._policy == "fifo":
            return Reason("behind", f"the jobs that came before it leave {gap}.")
        if may_cross and self._an_overdue_job_waits and self._with_all_jobs.earliest(job, may_cross=True):
            return Reason(
                "behind", "it would end too late for an overdue job, which waits for the same nodes."
            )
        winners = {"backfill": "that came before it", "greedy": "that rank above it"}
        others = winners.get(self._policy, "that are together worth more")
        return Reason("deadline" if by_then else "no_room", f"jobs {others} leave {gap}.")

    @cached_property
    def _an_overdue_job_waits(self) -> bool:
        waiting = (job for job in self._problem.jobs if job.name not in self._draft.jobs)
        return self._policy != "backfill" and any(ageing.is_overdue(self._problem, job) for job in waiting)

    @cached_property
    def _without_new_jobs(self) -> Board:
        return replace(self._draft, jobs={}).board(self._problem, self._pools)

    @cached_property
    def _with_all_jobs(self) -> Board:
        return self._draft.board(self._problem, self._pools)

    def _holders(self, job: Job) -> str:
        problem = self._problem
        services = "the services' reservations" if self._policy == "fifo" else "the services"
        holders = {
            services: problem.services,
            "running jobs": problem.running,
            "the power limits": self._pools.lends and not job.is_fixed_length,
        }
        return " and ".join(name for name, present in holders.items() if present) or "the nodes"
