"""`qual fleet`: compare the reports of many nodes."""

import contextlib
import json
from pathlib import Path
from typing import Annotated

import typer

from qual.commands import JsonFlag
from qual.errors import InputError
from qual.fleet import read_fleet, write_page
from qual.progress import progress
from qual.reports import terminal
from qual.verdicts.fleet import Fleet
from qual.words import printable

_CURE = "Give the folder above the nodes' folders."


def _summary(found: Fleet) -> dict[str, object]:
    nodes = found.nodes.items()
    return {
        "verdict": found.verdict,
        "simulated": found.simulated,
        "nodes": {name: node.verdict for name, node in nodes},
        "degraded": found.degraded,
        "unreadable": found.unreadable,
        "findings": [{"node": name, **each.model_dump()} for name, node in nodes for each in node.findings],
        "outliers": [
            {
                "node": name,
                "gpu": card.digest.index,
                "uuid": card.digest.uuid,
                "bus_id": card.digest.bus_id,
                "metric": metric,
                "verdict": card.standing[metric],
                **card.rates[metric].model_dump(
                    include={"value", "unit", "node_median", "fleet_median", "history_median"}
                ),
            }
            for name, node in nodes
            for card in node.cards
            for metric in card.outlying_metrics
        ],
        "changes": [{"node": name, **each._asdict()} for name, node in nodes for each in node.changes],
    }


def fleet(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Holds NODE/report.json for each node.")],
    as_json: JsonFlag = False,
) -> None:
    """Compare the nodes' reports, and write the fleet page.

    It judges every card against the other nodes and its own past, writes DIR/index.html, and exits as the
    worst node.
    """
    try:
        next(folder.iterdir(), None)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. {_CURE}") from None
    with progress(f"Reading the reports in {folder}"):
        found = read_fleet(folder)
    if not found.nodes and not found.unreadable:
        raise InputError(f"{folder}: no NODE/report.json in it. {_CURE}")
    try:
        with progress("Writing the fleet page"):
            changed = write_page(found, folder)
    except OSError as error:
        cause = f"index.html cannot be written: {error.strerror}"
        raise InputError(f"{folder}: {cause}. Check its permissions.") from error
    page = folder / "index.html"
    with contextlib.suppress(OSError):
        if as_json:
            print(json.dumps({"format": 1, **_summary(found), "page": str(page), "changed": changed}))
        else:
            terminal.show_fleet(found)
            print(printable(f"Fleet page: {page}"))
    raise typer.Exit(found.verdict.exit_code)
