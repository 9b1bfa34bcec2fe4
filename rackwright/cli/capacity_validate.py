"""`rackwright capacity validate`: its options. Most are the fields of the validation's settings."""

from pathlib import Path
from typing import Annotated

import typer

from qual.errors import InputError
from rackwright.capacity.validation.settings import Method, Patience, Thresholds
from rackwright.cli.bench_endpoint import ServerOptions
from rackwright.cli.option_groups import with_option_groups
from rackwright.cli.options import InventoryOption, JsonOption
from rackwright.cli.workload_options import WorkloadOptions


@with_option_groups
def validate(
    *,
    group: Annotated[
        str | None,
        typer.Argument(metavar="GROUP", help="The power group. It may be left out if there is only one."),
    ] = None,
    inventory: InventoryOption = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Write validation.json and validation.html here.")
    ] = Path("reports/validation"),
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the boundary, show the plan, and change nothing.")
    ] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with the run in --out. Give the same options.")
    ] = False,
    release: Annotated[
        bool, typer.Option("--release", help="Only start the nodes that a refusal left parked.")
    ] = False,
    as_json: JsonOption = False,
    server: ServerOptions,
    workload: WorkloadOptions,
    method: Method,
    thresholds: Thresholds,
    patience: Patience,
) -> None:
    """Prove on the live fleet how many nodes a budget carries.

    It parks nodes, which stops their models, and puts load on the others. Then it adds them back step by
    step, and stops at the last step whose throughput, latency, reserve and fault drill all hold.
    Exits with 1 if it refuses a step: the nodes from there on stay parked. Exits with 3 if it could not
    measure, or was interrupted: the earlier policy is then restored.

    Example: rackwright capacity validate rack1 --trace sessions/ --dry-run
    """
    from rackwright.cli import capacity_validate_run as running  # it is slow to import

    if release:
        if resume or dry_run:
            raise InputError("--release only ends the parking. Give it without --resume and --dry-run.")
        raise typer.Exit(running.release(group, inventory or [], as_json=as_json))
    order = running.Order(group, inventory or [], out, server, workload, method, thresholds, patience)
    raise typer.Exit(running.run(order, resume=resume, dry_run=dry_run, yes=yes, as_json=as_json))
