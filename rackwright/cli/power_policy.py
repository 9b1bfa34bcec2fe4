"""The `rackwright power` commands that change policy. They import late, so that the others start fast."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from qual.errors import InputError, RackwrightError
from rackwright.cli.options import InventoryOption, JsonOption
from rackwright.power.watts import parse_watts

_ANSWER_SECONDS = 10

_Group = Annotated[str | None, typer.Argument(metavar="GROUP", help="A power group. Default: the only one.")]
_Wait = Annotated[
    int, typer.Option("--wait", metavar="SECONDS", min=0, max=60, help="How long the nodes have to confirm.")
]


def budget(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[GROUP] WATTS", help="A power group, unless there is only one, and 15000 or 15kW."
        ),
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Return to the inventory's budget.")] = False,
    wait: _Wait = 2,
    inventory: InventoryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Set a group's budget, in place of the inventory's.

    It holds at every hour, until --clear. Exits 1 if the cut is still pending.

    Example: rackwright power budget rack1 15000
    """
    words = list(words or [])
    if words[1:] and words[-1].lower() in ("w", "kw") and not clear:
        words[-2:] = [" ".join(words[-2:])]
    groups = words if clear else words[:-1]
    if len(groups) > 1 or not (clear or words):
        raise InputError("Give either WATTS or --clear, as in `rackwright power budget rack1 15000`.")
    asked = {"group": groups[0] if groups else None, "watts": None if clear else parse_watts(words[-1])}
    _command("budget", asked, wait, inventory, as_json)


def maintenance(
    node: Annotated[str, typer.Argument(metavar="NODE", help="A node's name, with or without the domain.")],
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Shown by `rackwright status`.")] = None,
    end: Annotated[bool, typer.Option("--end", help="Let it work again.")] = False,
    wait: _Wait = 2,
    inventory: InventoryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Stop a node's workloads, and keep them stopped.

    It keeps its share, and lends but does not borrow. Exits 1 until the node has confirmed.

    Example: rackwright power maintenance node03 --reason "new fan"
    """
    if end and reason is not None:
        raise InputError("Give either --reason or --end.")
    asked = {"node": node, "reason": None if end else (reason or "").strip() or "no reason given"}
    _command("maintenance", asked, wait, inventory, as_json)


def enter(
    group: _Group = None,
    watts: Annotated[
        str | None,
        typer.Option(
            "--watts",
            metavar="WATTS",
            help="The budget. Default: the group's emergency_budget_watts, else its floors.",
        ),
    ] = None,
    wait: _Wait = 2,
    inventory: InventoryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Cut a group to its emergency budget.

    Work stops if the cards' floors do not fit it.
    Exits 1 if the cut is still pending, or nodes have to be powered off.

    Example: rackwright power emergency enter rack1 --watts 6000
    """
    budget_watts = {} if watts is None else {"watts": parse_watts(watts)}
    _command("emergency", {"group": group, "active": True, **budget_watts}, wait, inventory, as_json)


def leave(
    group: _Group = None, wait: _Wait = 2, inventory: InventoryOption = None, as_json: JsonOption = False
) -> None:
    """End a group's emergency.

    Stopped nodes start again, one at a time.

    Example: rackwright power emergency leave rack1
    """
    _command("emergency", {"group": group, "active": False}, wait, inventory, as_json)


def _command(
    route: str, asked: dict[str, Any], wait_seconds: int, inventory: Sequence[str] | None, as_json: bool
) -> None:
    from rackwright.cli.remote import connect_as_operator
    from rackwright.power.display.names import node_named, only_group

    connection = connect_as_operator(inventory or [], wait_seconds + _ANSWER_SECONDS)
    if "node" in asked:
        asked["node"] = node_named(asked["node"], connection.ask_json("GET", "/v1/status")["nodes"])
    elif asked["group"] is None:
        asked["group"] = only_group(connection.ask_json("GET", "/v1/status")["groups"])
    body = json.dumps({**asked, "wait_seconds": wait_seconds}).encode()
    answer = connection.ask_json("POST", f"/v1/{route}", body)
    if as_json:
        print(json.dumps(answer, indent=2))
    else:
        from rackwright.power.display.answers import outcome_lines
        from rackwright.power.display.terminal import show

        show(outcome_lines(answer))
    if asked.get("active") is False and answer["emergency"]:
        raise RackwrightError(f"{answer['group']}: the emergency lasts until its UPS is back on mains.")
    if answer["pending"] if "node" in answer else answer["cut"] or answer["power_off"]:
        raise typer.Exit(1)
