"""`rackwright capacity`: the list of its subcommands."""

import typer

from rackwright.cli.capacity_maxlps import maxlps
from rackwright.cli.capacity_simulate import simulate
from rackwright.cli.capacity_validate import validate

command = typer.Typer(
    help="Find how many nodes a power budget carries.\n\nExample: rackwright capacity simulate --add 3",
    no_args_is_help=True,
)
command.command()(simulate)
command.command()(validate)
command.command()(maxlps)
