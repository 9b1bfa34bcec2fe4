"""Keeps a node's state in Slurm true to its own files, with no help from the controller or the scheduler."""

import logging
import os
import re
import signal
import time
from contextlib import suppress

from qual.errors import UnavailableError
from rackwright.power.agent.trouble import Trouble
from rackwright.power.job_marks import Marks
from rackwright.serving.replicas.files import NodeFiles
from rackwright.slurm import programs

log = logging.getLogger(__name__)

OUR_REASON = "rackwright: "
_LOOK_SECONDS = 1
_ASK_SECONDS = 30  # also when nothing has changed here
_CANCEL_SECONDS = 3


def bar_of(files: NodeFiles) -> str | None:
    if reason := files.drained_for:
        return f"drained for {reason}"
    if not files.is_in_service:
        return "not qualified"
    if files.is_stopped_by_agent:
        return "stopped for an emergency" if _is_emergency(files) else "in maintenance"
    return None


def _is_emergency(files: NodeFiles) -> bool:
    share = files.agent.share() if files.is_stopped_by_agent else None
    return share is not None and share.stop == "emergency"


def tell_slurm(name: str, bar: str | None) -> None:
    """Someone else's drain is left alone."""
    rows = programs.table(["sinfo", "--Node", f"--nodes={name}"], ["StateComplete", "Reason"])
    if not rows:
        raise UnavailableError(f"Slurm does not know {name}. See `journalctl -u rackwright-slurmd`.")
    is_drained, reason = "drain" in rows[0]["StateComplete"].lower(), rows[0]["Reason"]
    is_ours, update = reason.startswith(OUR_REASON), ("scontrol", "update", f"NodeName={name}")
    if bar and (not is_drained or (is_ours and reason != OUR_REASON + bar)):
        programs.run(*update, "State=DRAIN", f"Reason={OUR_REASON}{bar}")
        log.info("drained in Slurm: %s", bar)
    elif not bar and is_drained and is_ours:
        programs.run(*update, "State=UNDRAIN", "Reason=none")  # or sinfo goes on showing ours
        log.info("it takes jobs again")


def jobs_on(name: str, files: NodeFiles) -> dict[str, str]:
    """Their owners, by ID. A node with a bar is drained first, so that no other job can follow."""
    marks = Marks(files.root)
    marked = {job: mark.user for job, mark in marks.all().items()}
    tell_slurm(name, bar_of(files))
    rows = programs.table(["squeue", f"--nodelist={name}"], ["JobID", "UserName"])
    jobs = {row["JobID"]: row["UserName"] for row in rows}
    for job in marked.keys() - jobs.keys():
        if not _pids_of(job):  # its epilog was lost
            marks.remove(job)
    return {job: mark.user for job, mark in marks.all().items()} | jobs


def cancel(jobs: list[str]) -> None:
    """The control host may be down, as in a power cut."""
    try:
        programs.run("scancel", *jobs, seconds=_CANCEL_SECONDS)
    except UnavailableError:
        for pid in (pid for job in jobs for pid in _pids_of(job)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def _pids_of(job: str) -> list[int]:
    with suppress(UnavailableError):  # it has no step here
        return [
            int(pid) for pid in re.findall(r"^([1-9]\d*)\s", programs.run("scontrol", "listpids", job), re.M)
        ]
    return []


def watch_for_ever(name: str, files: NodeFiles) -> None:
    trouble, told, told_at_seconds = Trouble(log, "Slurm answers again"), None, -float(_ASK_SECONDS)
    while True:
        if _is_emergency(files) and (
            jobs := [job for job, mark in Marks(files.root).all().items() if mark.gpus]
        ):
            log.warning("ending job %s for the emergency", ", ".join(jobs))
            cancel(jobs)
        if (bar := bar_of(files)) != told or time.monotonic() - told_at_seconds >= _ASK_SECONDS:
            try:
                jobs_on(name, files)
            except UnavailableError as error:
                trouble.warn(str(error))
            else:
                trouble.end()
                told, told_at_seconds = bar, time.monotonic()
        time.sleep(_LOOK_SECONDS)
