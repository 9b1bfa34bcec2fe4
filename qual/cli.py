"""The `qual` command."""

from qual.command_line import new_program, run_program
from qual.commands.fleet import fleet
from qual.commands.judge import judge
from qual.commands.logs import logs
from qual.commands.run import run

app = new_program("Qualify a machine with NVIDIA GPUs.", "qual run --observe --out report")
app.command(epilog="Example: qual run --level quick --observe --out report")(run)
app.command(epilog="Example: qual judge reports/node01/report.json")(judge)
app.command(epilog="Example: journalctl -k -b -1 | qual logs -")(logs)
app.command(epilog="Example: qual fleet reports")(fleet)


def main() -> None:
    run_program(app, "qual")
