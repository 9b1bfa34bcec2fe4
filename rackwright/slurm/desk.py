"""Moves jobs between Slurm's two partitions. Each move is one command, so a kill leaves none half done."""

import errno
import logging
import os
import time
from functools import lru_cache

from qual.errors import RackwrightError, UnavailableError
from rackwright.slurm import listing, programs
from rackwright.slurm.grant import Grant, grant_in
from rackwright.slurm.listing import Row
from rackwright.slurm.queue import RUNNING_PARTITION, WAITING_PARTITION, Queue, QueuedJob, Start

log = logging.getLogger(__name__)

START_PATIENCE_SECONDS = 45
_TRIES = 20


class Desk:
    """For one thread at a time."""

    def __init__(self) -> None:
        self._expand = lru_cache(maxsize=1024)(programs.host_names)

    def queue(self) -> Queue:
        return self._read()[0]

    def start(self, asked: Start) -> None:
        """Raises RackwrightError if the queue has changed so that the job may not start there."""
        queue, rows = self._read()
        job = next((each for each in queue.jobs if each.id == asked.job), None)
        if job is None or job.state != "waiting":
            raise RackwrightError(f"job {asked.job} no longer waits.")
        _require_room(queue, job, asked)
        self._hand_over(rows[job.id], asked)

    def tend(self) -> None:
        """It goes on while no scheduler runs, so that no job starts later on cards that it was once given."""
        queue, rows = self._read()
        for job in queue.jobs:
            row, grant = rows[job.id], grant_in(rows[job.id]["admin_comment"])
            try:
                if job.state == "waiting" and not job.gpus:
                    _move(row, RUNNING_PARTITION)
                elif job.state == "starting" and job.gpus and not job.cards:
                    self._take_back(row, grant or Grant(), "")
                elif (
                    job.state == "starting"
                    and grant
                    and abs(queue.now - grant.at_seconds) > START_PATIENCE_SECONDS
                ):
                    self._take_back(row, grant, f"Slurm did not start it ({row['Reason']})")
            except UnavailableError as error:  # as when it has started or ended meanwhile
                log.warning("job %s: %s", job.id, error)

    def _read(self) -> tuple[Queue, dict[str, Row]]:
        jobs = programs.table(["squeue", "--array"], listing.JOB_FIELDS)
        nodes = programs.table(["sinfo", "--Node", f"--partition={RUNNING_PARTITION}"], listing.NODE_FIELDS)
        return listing.queue_of(jobs, nodes, time.time(), self._expand), {
            row["JobArrayID"]: row for row in jobs
        }

    def _hand_over(self, row: Row, asked: Start) -> None:
        before = grant_in(row["admin_comment"])
        grant = Grant(
            cards=asked.cards,
            at_seconds=time.time(),
            restarts=row["RestartCnt"],
            asked_nodes=row["ReqNodes"],
            asked_node_count=before.asked_node_count if before else row["NumNodes"],
        )
        count = len(asked.cards)
        _update(row, RUNNING_PARTITION, ",".join(asked.cards), f"{count}-{count}", grant)
        log.info("job %s starts on %s", asked.job, asked.cards)

    def _take_back(self, row: Row, grant: Grant, setback: str) -> None:
        note = Grant(at_seconds=time.time(), asked_node_count=grant.asked_node_count, setback=setback)
        _update(row, WAITING_PARTITION, grant.asked_nodes, grant.asked_node_count, note)
        log.info("job %s waits again. %s", row["JobArrayID"], setback)


def _require_room(queue: Queue, job: QueuedJob, asked: Start) -> None:
    if sum(len(set(numbers)) for numbers in asked.cards.values()) < job.gpus:
        raise RackwrightError(f"job {job.id} asks for more GPUs by now.")
    for name, numbers in asked.cards.items():
        if name not in queue.nodes or queue.nodes[name].bar or not (job.nodes is None or name in job.nodes):
            raise RackwrightError(f"{name} does not take job {job.id} now.")
        for other in queue.jobs:
            if set(other.cards.get(name, ())) & set(numbers):
                raise RackwrightError(f"job {other.id} has one of these cards of {name}.")


def _update(row: Row, partition: str, nodes: str, node_count: str, grant: Grant) -> None:
    _move(
        row,
        partition,
        f"ReqNodeList={nodes}",
        f"NumNodes={node_count}",
        f"AdminComment={grant.model_dump_json()}",
    )


def _move(row: Row, partition: str, *settings: str) -> None:
    """With no accounting, Slurm 24.11 at times refuses for a stale errno, before it changes anything."""
    for tries_left in reversed(range(_TRIES)):
        try:
            programs.run(
                "scontrol", "update", f"JobId={row['JobArrayID']}", f"Partition={partition}", *settings
            )
            return
        except UnavailableError as error:
            if not tries_left or os.strerror(errno.EAGAIN) not in str(error):
                raise
