"""`rackwright capacity simulate`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from qual.errors import InputError, UnavailableError
from qual.files import prepare_folder
from qual.progress import progress
from rackwright.capacity.study.goals import Goals
from rackwright.cli.option_groups import with_option_groups
from rackwright.cli.options import InventoryOption, JsonOption, number_option
from rackwright.cli.workload_options import WorkloadOptions


@with_option_groups
def simulate(
    *,
    group: Annotated[
        str | None,
        typer.Argument(metavar="GROUP", help="The power group. It may be left out if there is only one."),
    ] = None,
    inventory: InventoryOption = None,
    add: Annotated[
        int | None, number_option("--add", "N", 0, 1000, "Add N nodes that are like the inventory's.")
    ] = None,
    nodes: Annotated[
        int | None,
        number_option(
            "--nodes", "N", 1, 1000, "The size of the larger fleet. Default: the inventory's nodes."
        ),
    ] = None,
    workload: WorkloadOptions,
    users: Annotated[
        int | None,
        number_option(
            "--users-per-replica",
            "N",
            1,
            256,
            "Users of a replica at its peak. Default: as many as its cache holds, up to 16.",
        ),
    ] = None,
    hours: Annotated[
        float | None,
        number_option(
            "--hours", "HOURS", 0.01, 240, "Simulated time of each case. Longer gives narrower intervals."
        ),
    ] = None,
    model_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The config.json of the model that is served.")
    ] = None,
    gpus_per_replica: Annotated[
        int | None,
        number_option(
            "--gpus-per-replica", "N", 1, 64, "Cards of a replica. Default: as in serving_models, or else 4."
        ),
    ] = None,
    quantization: Annotated[
        str | None, typer.Option(metavar="NAME", help="That model's quantization, such as awq_marlin or fp8.")
    ] = None,
    reports: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Use the qualifications in DIR/NODE/report.json.")
    ] = None,
    bench: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Calibrate on a stored bench run; may be repeated."),
    ] = None,
    goals: Goals,
    processes: Annotated[
        int | None,
        number_option("--processes", "N", 1, 256, "Simulations side by side. Default: one for each core."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write capacity.json and capacity.html there.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Simulate how many nodes a power budget carries.

    It compares the nodes that fit at the full limit with a larger fleet, under one uniform limit and under
    dynamic control, and says what that costs the users. It contacts nothing. Exits with 1 only if a limit
    was exceeded, not for a missed goal, and with 3 if it was interrupted.

    Example: rackwright capacity simulate --add 1 --out capacity
    """
    # These are slow to import, and other commands do not need them.
    from rackwright.capacity.model.deployment import Serving
    from rackwright.capacity.simulation.load import Load
    from rackwright.capacity.study import running
    from rackwright.capacity.study.fleets import plan_fleets
    from rackwright.capacity.study.question import Question, hours_for, replicas_in
    from rackwright.capacity.study.scope import choose_scope
    from rackwright.capacity.study.terminal import draw
    from rackwright.power.allocation.reported import read_curves
    from rackwright.site.inventory import load_site

    if add is not None and nodes is not None:
        raise InputError("--add and --nodes both set the size of the larger fleet. Give one of them.")
    site = load_site(inventory or [])
    with progress("Choosing the fleets, and fitting the model"):
        fleets = plan_fleets(
            choose_scope(site, group), add=add, nodes=nodes, gain_percent=goals.min_gain_percent
        )
        hours = hours_for(len(fleets.larger.nodes), hours)
        serving = Serving(model_config, gpus_per_replica, workload.context_tokens, quantization)
        replicas, new_replica = replicas_in(fleets, serving, reports, bench or [])
    context_tokens = min(each.context_tokens for each in (*replicas.values(), new_replica))
    sessions = replace(workload, context_tokens=context_tokens).load()
    curves = read_curves(reports, site) if reports else {}
    question = Question(
        fleets, replicas, new_replica, sessions, hours, workload.seed, Load(peak_users=users), goals, curves
    )
    if out:
        prepare_folder(out)

    report = running.run_study(question, processes)
    if report is None:
        raise UnavailableError("Interrupted before the first result. Nothing was written.")
    try:
        if out:
            print(f"The page is {running.save(report, out)}", file=sys.stderr)
    finally:
        print(report.model_dump_json(indent=2) if as_json else draw(report))
    raise typer.Exit(1 if report.exceeded else 0 if report.complete else UnavailableError.exit_code)
