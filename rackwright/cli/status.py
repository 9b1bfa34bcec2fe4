"""`rackwright status`."""

import json
from typing import Annotated

import typer

from rackwright.cli.options import InventoryOption, JsonOption


def status(
    inventory: InventoryOption = None,
    watch: Annotated[
        bool,
        typer.Option("--watch", help="Redraw each second, until Ctrl-C. With --json, one object a line."),
    ] = False,
    each_gpu: Annotated[
        bool, typer.Option("--each-gpu", help="A row for each GPU, in place of each node.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show the fleet: its nodes, circuits and power limits.

    Example: rackwright status -i inventory --watch
    """
    # Ansible is slow to import, and other commands do not need it.
    from rackwright.cli.remote import connect_as_operator

    if watch:
        from rackwright.power.display.feed import TIMEOUT_SECONDS, Feed
        from rackwright.power.display.watch import keep_showing

        feed = Feed(connect_as_operator(inventory or [], TIMEOUT_SECONDS))
        keep_showing(feed, each_gpu=each_gpu, as_json=as_json)
        return
    fleet = connect_as_operator(inventory or []).ask_json("GET", "/v1/status")
    if as_json:
        print(json.dumps(fleet, indent=2))
        return
    from rackwright.power.display.terminal import show, status_lines

    show(status_lines(fleet, each_gpu=each_gpu))
