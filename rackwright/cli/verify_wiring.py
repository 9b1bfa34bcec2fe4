"""`rackwright power verify-wiring`."""

import json
import math
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import typer

from qual.errors import RackwrightError
from qual.progress import progress
from rackwright.cli.options import InventoryOption, JsonOption
from rackwright.power.client import Connection

_PATH = "/v1/verify-wiring"
_HEADINGS = {"confirmed": "ok", "miswired": "MISWIRED", "undecided": "could not tell"}
_EXIT_CODES = {"miswired": 1, "undecided": 3, "confirmed": 0}  # the worst first
_SPARE_SECONDS = 60


def verify_wiring(
    nodes: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NODE]...", help="With or without the domain. Default: every node.", show_default=False
        ),
    ] = None,
    inventory: InventoryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check each supply's circuit against the meters.

    It steps one supply's GPUs at a time between their floor and their share, for a minute or two.
    That slows the work on busy GPUs, and puts a load on idle ones.
    Exits with 1 if a supply is on another circuit, and with 3 if it could not tell for some.

    Example: rackwright power verify-wiring node07 -i inventory
    """
    # Ansible is slow to import, and other commands do not need it.
    from rackwright.cli.remote import connect_as_operator
    from rackwright.power.display.names import node_named

    connection = connect_as_operator(inventory or [])
    if nodes:
        known = connection.ask_json("GET", "/v1/status")["nodes"]
        nodes = [node_named(each, known) for each in nodes]
    plan = connection.ask_json("POST", _PATH, json.dumps({"nodes": nodes or []}).encode())
    count = len(plan["supplies"])
    print(
        f"Stepping {count} supplies in turn, for about {math.ceil(count * plan['usual_seconds'] / 60)} min. "
        "This slows busy GPUs and puts a load on idle ones. Ctrl-C ends it.",
        file=sys.stderr,
    )
    results = []
    for each in _results(connection, plan):
        results.append(each)
        line = f"{each['node']} supply {each['supply']}: {_HEADINGS[each['verdict']]}: {each['message']}"
        print(f"[{len(results)}/{count}] {line}", file=sys.stderr if as_json else sys.stdout, flush=True)
    verdicts = Counter(each["verdict"] for each in results)
    verdict = next((each for each in _EXIT_CODES if verdicts[each]), "undecided")
    lines = inventory_lines(results)
    if as_json:
        answer = {"format": 1, "verdict": verdict, "supplies": results, "inventory_lines": lines}
        print(json.dumps(answer, indent=2))
    else:
        print(
            f"\n{verdicts['confirmed']} as in the inventory, {verdicts['miswired']} on another circuit, "
            f"{verdicts['undecided']} could not be told."
        )
        if lines:
            print("Move those cables, or change these lines of the inventory and run site.yml:")
            print(*(f"  {node}: {line}" for node, line in lines.items()), sep="\n")
    raise typer.Exit(_EXIT_CODES[verdict])


def inventory_lines(results: list[dict[str, Any]]) -> dict[str, str]:
    """One for each miswired node: two cables that are swapped make one line."""
    feeds: dict[str, dict[str, str]] = {each["node"]: {} for each in results if each["verdict"] == "miswired"}
    for each in results:
        if each["node"] in feeds:
            feeds[each["node"]][each["supply"]] = each["found_circuit"] or each["circuit"]
    # JSON is YAML, with the quotes that keep any name text.
    return {node: f"power_feeds: {json.dumps(each, ensure_ascii=False)}" for node, each in feeds.items()}


def _results(connection: Connection, plan: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """After a refusal or a lost connection, what was found still stands, and the rest is undecided."""
    connection.close()  # a timeout holds from the next connection
    connection.timeout = plan["longest_seconds"] + _SPARE_SECONDS
    problem = None
    for each in plan["supplies"]:
        if problem is None:
            request = json.dumps({"step": [each["node"], each["supply"]]}).encode()
            try:
                with progress(f"Stepping {each['node']} supply {each['supply']}"):
                    result = connection.ask_json("POST", _PATH, request)
                yield result
                continue
            except RackwrightError as error:
                problem = str(error)
        yield {**each, "verdict": "undecided", "message": problem, "found_circuit": None}
