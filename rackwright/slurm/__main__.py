"""The `rackwright-slurm` command."""

import os
from argparse import Namespace
from pathlib import Path

from qual.errors import UnavailableError
from rackwright.power.job_marks import Marks
from rackwright.power.service import CommandLine, print_json
from rackwright.slurm import hooks


def serve(_: Namespace) -> None:
    """On the control host: show the queue to the scheduler, and start the jobs that it names."""
    import asyncio

    from rackwright.power.controller.routes.schedule import QUEUE_SOCKET
    from rackwright.slurm import server

    asyncio.run(server.serve(QUEUE_SOCKET))


def watch(arguments: Namespace) -> None:
    """Drain this node in Slurm whenever it may take no work, and end its jobs in an emergency."""
    from rackwright.serving.replicas.files import NodeFiles
    from rackwright.slurm.watch import watch_for_ever

    watch_for_ever(_node_name(arguments.root), NodeFiles(arguments.root))


def jobs(arguments: Namespace) -> None:
    """List this node's jobs. Without Slurm's answer, those whose epilog has not run."""
    from rackwright.serving.replicas.files import NodeFiles
    from rackwright.slurm import watch

    try:
        owners = watch.jobs_on(_node_name(arguments.root), NodeFiles(arguments.root))
    except UnavailableError:
        owners = {job: mark.user for job, mark in Marks(arguments.root).all().items()}
    if arguments.cancel and owners:
        watch.cancel(list(owners))
    print_json({"format": 1, "jobs": owners})


def prolog(arguments: Namespace) -> None:
    """Note which cards the plan gives a job. Slurm runs this and the next two."""
    hooks.prolog(arguments.root, os.environ)


def task_prolog(arguments: Namespace) -> None:
    """Give a task those cards."""
    print(*hooks.task_prolog(arguments.root, os.environ), sep="\n")


def epilog(arguments: Namespace) -> None:
    """Free them."""
    Marks(arguments.root).remove(os.environ["SLURM_JOB_ID"])


def _node_name(root: Path) -> str:
    from rackwright.power.agent.store import read_config

    return read_config(root / "etc/rackwright/agent").node


def main() -> None:
    commands = CommandLine("rackwright-slurm", "Joins Slurm to the fleet.", "jobs", {"--root": "/"})
    commands.add("jobs", jobs).add_argument("--cancel", action="store_true", help="end them too")
    for handler in (serve, watch, prolog, task_prolog, epilog):
        commands.add(handler.__name__.replace("_", "-"), handler)
    commands.run()


if __name__ == "__main__":
    main()
