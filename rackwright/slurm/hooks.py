"""What Slurm runs around a job on each of its nodes.

Slurm only counts a node's GPUs. The plan chooses a job's cards, and its tasks are given their UUIDs.
"""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from qual.errors import UnavailableError
from rackwright.power.job_marks import Mark, Marks
from rackwright.slurm import programs

_TRIES = 3


def prolog(root: Path, environment: Mapping[str, str]) -> None:
    from rackwright.serving.replicas.cards import read_cards
    from rackwright.serving.replicas.files import NodeFiles

    job, user, marks = environment["SLURM_JOB_ID"], environment["SLURM_JOB_USER"], Marks(root)
    slurm_numbers = _entries(environment.get("SLURM_JOB_GPUS", ""))
    marks.put(job, Mark(user))
    if slurm_numbers and (gpus := _granted(job, environment["SLURMD_NODENAME"])):
        files = NodeFiles(root)
        cards = read_cards(gpus, files.agent.binding(), files.ledger().policy, ())
        marks.put(job, Mark(user, gpus, [card.uuid for card in cards], slurm_numbers))


def _granted(job: str, node: str) -> list[int]:
    from rackwright.slurm.grant import grant_in

    for tries_left in reversed(range(_TRIES)):
        try:
            rows = programs.table(["squeue", f"--jobs={job}"], ["JobID", "RestartCnt", "admin_comment"])
            break
        except UnavailableError:
            if not tries_left:
                raise
            time.sleep(1)
    for row in rows:
        if (
            row["JobID"] == job
            and (grant := grant_in(row["admin_comment"]))
            and grant.restarts == row["RestartCnt"]
        ):
            return sorted(grant.cards.get(node, ()))
    return []


def task_prolog(root: Path, environment: Mapping[str, str]) -> Iterator[str]:
    """Lines for Slurm. A task that Slurm binds to some of the job's GPUs gets the same part of its cards."""
    mark = Marks(root).all().get(environment["SLURM_JOB_ID"], Mark(""))
    bound, uuids = _entries(environment.get("CUDA_VISIBLE_DEVICES", "")), mark.uuids
    if bound and not uuids:
        yield "print This job was started outside the plan, and gets no GPU. Submit it again."
    if len(bound) < len(mark.slurm_numbers):
        by_number = dict(zip(mark.slurm_numbers, uuids, strict=False))
        uuids = [by_number.get(each, each) for each in bound if each in by_number or each in uuids]
    # Slurm drops a variable with no value, and CUDA would then show every card.
    yield f"export CUDA_VISIBLE_DEVICES={','.join(uuids) or -1}"


def _entries(text: str) -> list[str]:
    return [each for each in text.split(",") if each and each != "-1"]
