"""`rackwright schedule run` and `sbatch`."""

import math
import shlex
import signal
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from qual.errors import InputError
from qual.files import prepare_folder
from rackwright.cli.options import InventoryOption
from rackwright.cli.schedule_options import (
    FileArgument,
    PolicyOption,
    ReportsOption,
    SecondsOption,
    policy_named,
)
from rackwright.schedule.plan import Plan
from rackwright.slurm.names import slurm_gpu_type

_ANSWER_SECONDS = 60


def run(
    file: FileArgument,
    inventory: InventoryOption = None,
    policy: PolicyOption = "optimal",
    seconds: SecondsOption = 5,
    reports: ReportsOption = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the latest plan here, as schedule.html and .json."),
    ] = None,
) -> None:
    """Start Slurm's jobs by the plan, and rest and wake replicas.

    FILE gives the horizon and the services. It runs until it is stopped, and is safe to kill and start again.

    Example: rackwright schedule run schedule.yml --out reports/schedule
    """
    # These are slow to import, and other commands do not need them.
    from rackwright.cli.remote import connect_as_operator
    from rackwright.schedule.file.reading import read_schedule
    from rackwright.schedule.fleet.controller import Remote, TakenOverError
    from rackwright.schedule.fleet.sources import read_fleet
    from rackwright.schedule.live.news import Log
    from rackwright.schedule.live.scheduler import TERM_SECONDS, Scheduler
    from rackwright.schedule.live.situation import Situation
    from rackwright.schedule.policies import bound_for
    from rackwright.schedule.report import page
    from rackwright.schedule.report.words import Result

    named, schedule, fleet = policy_named(policy), read_schedule(file), read_fleet(inventory or [], reports)
    log = Log(lambda line: print(time.strftime("%Y-%m-%d %H:%M:%S"), line, flush=True))
    if out:
        prepare_folder(out)

    def publish(situation: Situation, plan: Plan) -> None:
        problem, began = situation.problem, time.localtime(situation.grid.began_at)
        try:
            if out:
                note = f"Step 0 began at {time.strftime('%Y-%m-%d %H:%M:%S %Z', began)}."
                page.save(Result(problem, [plan], bound_for(problem, plan), [note]), out)
        except InputError as error:  # a full disk must not stop the jobs
            log.say("page", str(error))

    remote = Remote(connect_as_operator(inventory or [], _ANSWER_SECONDS), fleet.prometheus_port)
    scheduler = Scheduler(schedule, fleet, remote, named, seconds, log, publish)
    if schedule.jobs or schedule.running:
        log.event(
            f"The jobs in {file} are not run: only Slurm's are. "
            "`rackwright schedule sbatch` prints their commands."
        )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        scheduler.run_for_ever()
    except TakenOverError as news:  # not a failure, or a unit that restarts it would take over in turn
        log.event(str(news))
    except KeyboardInterrupt:
        log.event(f"Stopped. Jobs go on. In {TERM_SECONDS + seconds:.0f} s, replicas wake where no job runs.")


def sbatch(file: FileArgument) -> None:
    """Print an sbatch line for each job that has a `command`.

    Example: rackwright schedule sbatch schedule.yml | ssh node01.invalid sh
    """
    from rackwright.schedule.file.reading import read_schedule

    schedule = read_schedule(file)
    for job in schedule.jobs:
        if job.command is None:
            print(f"Warning: {schedule.place_of(job.name)}: job {job.name} has no command.", file=sys.stderr)
            continue
        if job.needs.memory_gib or len(job.needs.gpu_types or ()) > 1:
            print(
                f"Warning: {schedule.place_of(job.name)}: job {job.name} is left out, since Slurm "
                "takes one type of GPU and no memory size. Give it one `gpu`, and no memory_gib.",
                file=sys.stderr,
            )
            continue
        minutes = {
            steps: math.ceil(steps * schedule.step_minutes)
            for steps in (job.steps, job.release, job.deadline or 0)
        }
        gpu_type = "".join(f"{slurm_gpu_type(each)}:" for each in job.needs.gpu_types or ())
        words = [f"--job-name={job.name}", f"--gpus={gpu_type}{job.gpus}", f"--time={minutes[job.steps]}"]
        words += [f"--begin=now+{minutes[job.release]}minutes"] * bool(job.release)
        words += [] if job.deadline is None else [f"--deadline=now+{minutes[job.deadline]}minutes"]
        print(shlex.join(["sbatch", *words, f"--comment=priority={job.priority}", f"--wrap={job.command}"]))
