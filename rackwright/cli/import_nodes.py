"""`rackwright import`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from qual.progress import progress
from rackwright.cli.options import InventoryOption, JsonOption


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV with a header, and a row for each node.")],
    inventory: InventoryOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the change, and write nothing.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Add nodes from a spreadsheet to the inventory.

    The columns are name, address, profile, group, feed_a and feed_b. Blank feeds get the wiring that
    balances the phases. If any row is wrong, nothing is written. Contacts no node.

    Example: rackwright import nodes.csv -i inventory
    """
    # Ansible is slow to import, and other commands do not need it.
    from rackwright.arrival.hosts_file import write_drafts
    from rackwright.arrival.outcome import describe, outcome
    from rackwright.arrival.plan import plan_import
    from rackwright.arrival.sheet import read_sheet

    with progress(f"Checking {file} against the inventory"):
        sheet = read_sheet(file)
        plan = plan_import(sheet, str(file), inventory or [])
        result = outcome(plan, sheet.ignored_columns, written=bool(plan.drafts) and not dry_run)
    if result["written"]:
        write_drafts(plan.drafts)
    print(json.dumps(result, indent=2) if as_json else describe(result))
