"""`rackwright power what-if`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from rackwright.cli.options import InventoryOption, JsonOption


def what_if(
    demand: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            help='JSON: the watts that each GPU wants, as {"node01": [450, 450, 200, 0], "node02": 450}. '
            "A node that is left out is idle.",
        ),
    ],
    inventory: InventoryOption = None,
    budget: Annotated[
        list[str] | None,
        typer.Option(metavar="GROUP=WATTS", help="Try this budget for a group; may be repeated."),
    ] = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="HH:MM", help="The time of day to try, in each schedule's zone. Default: now."),
    ] = None,
    reports: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Use the curves in DIR/NODE/report.json.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the limits that the controller would choose.

    Contacts nothing. Every node counts as enrolled.

    Example: rackwright power what-if -i inventory --demand demand.json
    """
    # These are slow to import, and other commands do not need them.
    from rackwright.power.allocation.reported import read_curves
    from rackwright.power.what_if.answer import answer
    from rackwright.power.what_if.inputs import parse_budgets, parse_moment, read_demand
    from rackwright.power.what_if.text import draw
    from rackwright.site.inventory import load_site

    site = load_site(inventory or [])
    answered = answer(
        site,
        read_demand(demand, site),
        parse_budgets(budget or [], site),
        parse_moment(at),
        read_curves(reports, site) if reports else None,
    )
    print(json.dumps(answered, indent=2) if as_json else draw(answered))
