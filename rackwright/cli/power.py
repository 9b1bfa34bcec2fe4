"""`rackwright power`: the list of its subcommands."""

import typer

from rackwright.cli import power_policy, power_views
from rackwright.cli.verify_wiring import verify_wiring
from rackwright.cli.what_if import what_if

app = typer.Typer(
    help="Steer and watch the power groups.\n\nExample: rackwright power why node01 2", no_args_is_help=True
)
emergency = typer.Typer(
    help="Shed load at once, or end that.\n\nExample: rackwright power emergency enter rack1",
    no_args_is_help=True,
)
emergency.command()(power_policy.enter)
emergency.command()(power_policy.leave)

app.command()(power_policy.budget)
app.command()(power_policy.maintenance)
app.add_typer(emergency, name="emergency")
app.command()(power_views.why)
app.command()(power_views.events)
app.command()(power_views.page)
app.command()(what_if)
app.command()(verify_wiring)
