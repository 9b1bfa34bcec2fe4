"""The `rackwright power` commands that only read. They import late, so that the others start fast."""

import json
from contextlib import suppress
from enum import StrEnum
from typing import Annotated, Any
from urllib.parse import urlencode

import typer

from rackwright.cli.options import InventoryOption, JsonOption

_NODE_HELP = "A node's name, with or without the domain."
_Gpu = Annotated[
    int | None, typer.Argument(metavar="GPU", help="A GPU's number, in PCI bus order; else all of them.")
]


class Kind(StrEnum):
    POLICY = "policy"
    ALERT = "alert"
    PROBLEM = "problem"
    SHARE = "share"
    LIMIT = "limit"
    WOULD = "would"


def why(
    node: Annotated[str, typer.Argument(metavar="NODE", help=_NODE_HELP)],
    gpu: _Gpu = None,
    inventory: InventoryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say why a GPU is at its limit, and what led there.

    Example: rackwright power why node01 2
    """
    from rackwright.power.display.answers import why_lines
    from rackwright.power.display.terminal import show

    answer, short = _ask(inventory, "why", node, gpu=gpu)
    if as_json:
        print(json.dumps(answer, indent=2))
    else:
        show(why_lines(answer, short))


def events(
    node: Annotated[
        str | None, typer.Argument(metavar="NODE", help=f"{_NODE_HELP} Else the whole site.")
    ] = None,
    gpu: _Gpu = None,
    kind: Annotated[
        list[Kind] | None,
        typer.Option(
            "--kind", metavar="KIND", help=f"Only events of this kind: {', '.join(Kind)}; may be repeated."
        ),
    ] = None,
    last: Annotated[
        int, typer.Option("--last", "-n", metavar="N", min=1, max=10_000, help="How many events to list.")
    ] = 50,
    inventory: InventoryOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the newest events, oldest first.

    Example: rackwright power events --kind policy --kind alert
    """
    from rackwright.power.display.sentences import Line, event_line
    from rackwright.power.display.terminal import show

    answer, short = _ask(inventory, "events", node, gpu=gpu, kind=kind, limit=last)
    if as_json:
        print(json.dumps(answer, indent=2))
    else:
        show([event_line(each, short) for each in answer["events"]] or [Line("There are no such events.")])


def page(
    port: Annotated[
        int,
        typer.Option(
            "--port", metavar="PORT", min=0, max=65535, help="Where to listen; 0 picks a free port."
        ),
    ] = 8470,
    inventory: InventoryOption = None,
) -> None:
    """Serve a live page of circuits, nodes and limits.

    It changes nothing, and listens on this machine's loopback only, until Ctrl-C.

    Example: rackwright power page --port 8470
    """
    from rackwright.cli.remote import connect_as_operator
    from rackwright.power.display.feed import TIMEOUT_SECONDS, Feed
    from rackwright.power.display.page_server import PageServer

    feed = Feed(connect_as_operator(inventory or [], TIMEOUT_SECONDS))
    with PageServer(feed, port) as server, suppress(KeyboardInterrupt):
        print(f"The page is at {server.url} until Ctrl-C.", flush=True)
        server.serve_forever()


def _ask(
    inventory: list[str] | None, route: str, node: str | None, **query: object
) -> tuple[dict[str, Any], dict[str, str]]:
    """The answer, and the nodes' short names."""
    from rackwright.cli.remote import connect_as_operator
    from rackwright.power.display.names import node_named, short_names

    connection = connect_as_operator(inventory or [])
    names = connection.ask_json("GET", "/v1/status")["nodes"]
    query["node"] = None if node is None else node_named(node, names)
    given = urlencode({key: each for key, each in query.items() if each is not None}, doseq=True)
    return connection.ask_json("GET", f"/v1/{route}?{given}"), short_names(names)
