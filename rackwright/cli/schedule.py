"""`rackwright schedule`: the list of its subcommands."""

import typer

from rackwright.cli.schedule_plan import compare, plan
from rackwright.cli.schedule_run import run, sbatch

command = typer.Typer(
    help="Plan jobs beside the models, and run the plan on Slurm.\n\n"
    "Example: rackwright schedule compare schedule.yml",
    no_args_is_help=True,
)
for each in (plan, compare, run, sbatch):
    command.command()(each)
