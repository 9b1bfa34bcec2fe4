"""What `schedule run` tells: why it planned again, and what has changed in the plan."""

from collections.abc import Callable, Collection, Iterator

from qual.words import counted, printable
from rackwright.schedule.live.situation import Situation
from rackwright.schedule.measures import measure
from rackwright.schedule.plan import Plan
from rackwright.schedule.report.words import shortfalls, unused
from rackwright.words import listing


class Log:
    """Says a topic's line when it differs from the last."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._said: dict[str, str] = {}

    def event(self, line: str) -> None:
        self._write(printable(line))

    def say(self, topic: str, line: str) -> None:
        if line and self._said.get(topic) != line:
            self.event(line)
        self._said[topic] = line

    def keep_only(self, prefix: str, topics: Collection[str]) -> None:
        self._said = {
            key: line for key, line in self._said.items() if key in topics or not key.startswith(prefix)
        }


def causes(before: Situation, now: Situation) -> Iterator[str]:
    """Those worth telling. That time has passed is none."""
    if new := now.jobs.keys() - before.jobs.keys():
        yield f"new in the queue: {listing(sorted(new), 4)}"
    if gone := before.jobs.keys() - now.jobs.keys():
        yield f"ended: {listing(sorted(gone), 4)}"
    if now.problem.left_out != before.problem.left_out or now.jobless_nodes != before.jobless_nodes:
        yield "other GPUs may be used"
    for old, new_service in zip(before.problem.services, now.problem.services, strict=True):
        if old.demand[0] != new_service.demand[0]:
            yield f"{old.name} now wants {counted(new_service.demand[0], 'GPU')}"


def standing(situation: Situation, plan: Plan) -> Iterator[tuple[str, str]]:
    """Topics, each with its line."""
    problem = situation.problem
    for name, why in situation.jobless_nodes.items():
        yield f"jobless {name}", f"{name} takes no job, because {why}."
    for note in (*unused(problem), *situation.view.notes):
        yield note, note
    measures = measure(problem, plan)
    for name, line in shortfalls(problem, measures).items():
        if any(measures.shortfall[name][1:]):  # step 0 also lacks what is only now loading
            yield f"short {name}", line
    yield from _of_jobs(situation, plan)


def _of_jobs(situation: Situation, plan: Plan) -> Iterator[tuple[str, str]]:
    for name, job in situation.jobs.items():
        if job.started_at and job.limit_seconds and situation.grid.now > job.started_at + job.limit_seconds:
            yield name, f"Job {name} is past its time limit. Its cards count as taken until it has ended."
        elif job.reason:
            yield name, f"Job {name} is not planned yet: {job.reason}."
        elif reason := plan.left_out.get(name):
            yield (
                name,
                f"Job {name} {'cannot run' if reason.code == 'impossible' else 'waits'}: {reason.text}",
            )
        elif name in plan.jobs and plan.jobs[name].start:
            yield name, f"Job {name} is planned for later."
