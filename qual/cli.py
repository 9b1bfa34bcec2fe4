"""The `qual` command."""

import sys

import typer

from qual.commands.fleet import fleet
from qual.commands.judge import judge
from qual.commands.logs import logs
from qual.commands.run import run
from qual.errors import InputError
from qual.words import printable

app = typer.Typer(
    help="Qualify a machine with NVIDIA GPUs.",
    epilog="Example: qual run --observe --out report",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command(epilog="Example: qual run --level quick --observe --out report")(run)
app.command(epilog="Example: qual judge reports/node01/report.json")(judge)
app.command(epilog="Example: journalctl -k -b -1 | qual logs -")(logs)
app.command(epilog="Example: qual fleet reports")(fleet)


def main() -> None:
    try:
        app(prog_name="qual")
    except InputError as error:
        print(printable(str(error)), file=sys.stderr)
        sys.exit(2)
