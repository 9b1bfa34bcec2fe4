"""`rackwright drift`."""

import json
from typing import Annotated

import typer

from rackwright.cli import login
from rackwright.cli.options import InventoryOption, JsonOption


def command(
    inventory: InventoryOption = None,
    limit: Annotated[
        str | None,
        typer.Option("--limit", "-l", metavar="PATTERN", help="Only these nodes, as for ansible-playbook."),
    ] = None,
    as_json: JsonOption = False,
    user: login.UserOption = None,
    ask_pass: login.AskPassOption = False,
    ask_become_pass: login.AskBecomePassOption = False,
    ask_vault_pass: login.AskVaultPassOption = False,
    vault_password_file: login.VaultFileOption = None,
    timeout_seconds: login.TimeoutOption = login.TIMEOUT_SECONDS,
) -> None:
    """Show how each node differs from the inventory, and the cure.

    Changes nothing. The exit code is 1 for any drift, else 3 if something could not be read.

    Example: rackwright drift -i inventory --limit 'node0*' -K
    """
    with login.vault_opened(ask_vault_pass, vault_password_file):
        from rackwright.drift import report
        from rackwright.drift.fleet import fleet_drift

        options = login.login_options(user, ask_pass, ask_become_pass)
        with login.progress_unless_asked("Reading the nodes", options):
            nodes = fleet_drift(inventory or [], limit, options, timeout_seconds)
    print(json.dumps(report.as_data(nodes), indent=2) if as_json else report.as_text(nodes))
    raise typer.Exit(report.exit_code(nodes))
