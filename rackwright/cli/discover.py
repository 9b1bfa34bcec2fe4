"""`rackwright discover`."""

import json
import sys
from typing import Annotated

import typer

from qual.errors import InputError
from qual.words import counted
from rackwright.cli import login
from rackwright.cli.options import InventoryOption, JsonOption


def command(
    hosts: Annotated[
        list[str],
        typer.Argument(metavar="HOST", help="[USER@]HOST[:PORT], an SSH alias, or a host of the inventory."),
    ],
    inventory: InventoryOption = None,
    as_json: JsonOption = False,
    as_csv: Annotated[
        bool,
        typer.Option("--csv", help="Print a sheet for `rackwright import`, and the rest on standard error."),
    ] = False,
    user: login.UserOption = None,
    ask_pass: login.AskPassOption = False,
    ask_become_pass: login.AskBecomePassOption = False,
    ask_vault_pass: login.AskVaultPassOption = False,
    vault_password_file: login.VaultFileOption = None,
    timeout_seconds: login.TimeoutOption = login.TIMEOUT_SECONDS,
) -> None:
    """Draft the profiles and inventory lines of running nodes.

    Reads them over SSH, and changes nothing. What cannot be read is marked FILL IN.

    Example: rackwright discover admin@node11.example.invalid node12.example.invalid
    """
    if as_json and as_csv:
        raise InputError("--json and --csv both take standard output. Give one of them.")
    with login.vault_opened(ask_vault_pass, vault_password_file):
        from rackwright.discovery import report
        from rackwright.discovery.fleet import discover
        from rackwright.discovery.hosts import parse_targets

        options = login.login_options(user, ask_pass, ask_become_pass)
        targets = parse_targets(hosts)
        with login.progress_unless_asked(f"Reading {counted(len(targets), 'host')}", options):
            found = discover(targets, inventory or [], options, timeout_seconds)
    if as_json:
        print(json.dumps(report.as_data(found), indent=2))
    elif as_csv:
        sys.stdout.write(report.as_csv(found))
        sys.stderr.write(report.as_yaml(found, beside_sheet=True))
    else:
        sys.stdout.write(report.as_yaml(found))
    sys.stderr.writelines(f"{line}\n" for line in report.problems(found))
    raise typer.Exit(found.exit_code)
