"""`rackwright capacity simulate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from qual.errors import InputError
from rackwright.cli.options import InventoryOption, JsonOption, number_option
from rackwright.cli.workload_options import (
    ContextOption,
    MaxOutputOption,
    MaxPauseOption,
    SeedOption,
    SessionsOption,
    TraceOption,
    load_workload,
)

_INTERRUPTED = 130


def simulate(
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
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="The power group to study, if there are several.")
    ] = None,
    trace: TraceOption = None,
    sessions: SessionsOption = None,
    context: ContextOption = None,
    max_pause: MaxPauseOption = None,
    max_output: MaxOutputOption = None,
    users: Annotated[
        int | None,
        number_option(
            "--users",
            "N",
            1,
            256,
            "Users of a replica at its peak. Default: as many as its cache holds, up to 16.",
        ),
    ] = None,
    hours: Annotated[
        float | None,
        number_option(
            "--hours", "H", 0.01, 240, "Simulated time of each case. Longer gives narrower intervals."
        ),
    ] = None,
    seed: SeedOption = 0,
    model_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The config.json of the model that is served.")
    ] = None,
    gpus_per_replica: Annotated[
        int | None,
        number_option(
            "--gpus-per-replica", "N", 1, 64, "Default: as in the inventory's serving_models, or else 4."
        ),
    ] = None,
    quantization: Annotated[
        str | None, typer.Option(metavar="METHOD", help="Of --model-config, such as awq_marlin or fp8.")
    ] = None,
    reports: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Use the qualifications in DIR/NODE/report.json.")
    ] = None,
    bench: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Calibrate on a bench.json; may be repeated.")
    ] = None,
    min_gain: Annotated[
        float, number_option("--min-gain", "PERCENT", 0, 1000, "Goal: more GPUs, and more tokens/s.")
    ] = 40,
    max_slowdown: Annotated[
        float, number_option("--max-slowdown", "PERCENT", 0, 1000, "Goal: longer P50 and P75 times.")
    ] = 5,
    max_tail_slowdown: Annotated[
        float,
        number_option("--max-tail-slowdown", "PERCENT", 0, 1000, "Goal: a longer P99 time to first token."),
    ] = 10,
    jobs: Annotated[
        int | None, number_option("--jobs", "N", 1, 256, "Processes. Default: one for each core.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write capacity.json and capacity.html there.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Simulate how many nodes the budget carries, and what that costs the users.

    Compares the nodes that fit at the full limit with a larger fleet, under one uniform limit and under
    dynamic control. Contacts nothing. It exits with 1 only if a limit was exceeded, not for a missed goal.

    Example: rackwright capacity simulate -i inventory/example --add 1 --out capacity
    """
    # These are slow to import, and other commands do not need them.
    from rackwright.bench.storage import prepare_folder
    from rackwright.capacity.model.deployment import Serving
    from rackwright.capacity.simulation.load import Load
    from rackwright.capacity.study import running
    from rackwright.capacity.study.fleets import plan_fleets
    from rackwright.capacity.study.question import Question, hours_for, replicas_in
    from rackwright.capacity.study.report import Goals
    from rackwright.capacity.study.scope import choose_scope
    from rackwright.capacity.study.terminal import draw
    from rackwright.power.allocation.reported import read_curves
    from rackwright.site.inventory import load_site

    if add is not None and nodes is not None:
        raise InputError("--add and --nodes both set the size of the larger fleet. Give one of them.")
    site = load_site(inventory or [])
    fleets = plan_fleets(choose_scope(site, group), add=add, nodes=nodes, gain_percent=min_gain)
    hours = hours_for(len(fleets.larger.nodes), hours)
    serving = Serving(model_config, gpus_per_replica, context, quantization)
    replicas, new_replica = replicas_in(fleets, serving, reports, bench or [])
    workload = load_workload(
        trace,
        seed=seed,
        sessions=sessions,
        context_tokens=min(each.context_tokens for each in (*replicas.values(), new_replica)),
        max_pause_seconds=max_pause,
        max_output_tokens=max_output,
    )
    goals = Goals(
        gain_percent=min_gain, slowdown_percent=max_slowdown, tail_slowdown_percent=max_tail_slowdown
    )
    curves = read_curves(reports, site) if reports else {}
    question = Question(
        fleets, replicas, new_replica, workload, hours, seed, Load(peak_users=users), goals, curves
    )
    if out:
        prepare_folder(out)

    report = running.run_study(question, jobs)
    if report is None:
        print("Interrupted before the first result. Nothing was written.", file=sys.stderr)
        raise typer.Exit(_INTERRUPTED)
    try:
        if out:
            print(f"The page is {running.save(report, out)}", file=sys.stderr)
    finally:
        print(report.model_dump_json(indent=2) if as_json else draw(report))
    raise typer.Exit(1 if report.exceeded else 0 if report.complete else _INTERRUPTED)
