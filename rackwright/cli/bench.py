"""`rackwright bench`: its options, and its subcommands."""

from pathlib import Path
from typing import Annotated

import typer

from qual.errors import InputError
from rackwright.cli.bench_endpoint import ServerOptions
from rackwright.cli.bench_options import LoadOptions, TermOptions
from rackwright.cli.option_groups import with_option_groups
from rackwright.cli.options import JsonOption
from rackwright.cli.workload_options import WorkloadOptions

command = typer.Typer(subcommand_metavar="[COMMAND]")

_InventoryOption = Annotated[
    list[str] | None,
    typer.Option(
        "--inventory",
        "-i",
        metavar="INVENTORY",
        help="Measure this site's gateway, and its power. Default: with --url none, or else Ansible's.",
    ),
]
_OutOption = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Write bench.json and bench.html here.")
]
_STORED = "A folder from --out, or its bench.json."


@command.callback(invoke_without_command=True)
@with_option_groups
def bench(
    *,
    context: typer.Context,
    server: ServerOptions,
    inventory: _InventoryOption = None,
    workload: WorkloadOptions,
    load: LoadOptions,
    terms: TermOptions,
    out: _OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure a server's latency, throughput and energy.

    It replays a workload against any OpenAI-compatible server. Exits with 1 if a request fails or the
    objectives are missed, and with 3 if nothing could be measured or the run was interrupted. Even then,
    --json prints its object.

    Example: rackwright bench --url http://localhost:8000/v1 --model NAME --trace FILE --out run1
    """
    if context.invoked_subcommand:
        if any(
            context.params[each.name] not in (each.default, (), [])
            for each in context.command.params
            if each.name
        ):
            raise InputError(f"Options go after `{context.invoked_subcommand}`; its --help lists them.")
        return
    from rackwright.cli import bench_run

    loads, applied = load.loads(is_generated=not workload.traces), terms.applied()
    target = bench_run.find_target(server, inventory)
    raise typer.Exit(bench_run.run(target, workload, loads, applied, out, as_json=as_json))


@command.command()
def compare(
    a: Annotated[Path, typer.Argument(metavar="RUN_A", help=_STORED)],
    b: Annotated[Path, typer.Argument(metavar="RUN_B", help="The same, for the run to set against it.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write compare.html here.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Set two stored runs, or sweeps, side by side.

    Example: rackwright bench compare before after
    """
    from rackwright.cli.bench_stored import show_comparison

    show_comparison(a, b, out, as_json=as_json)


@command.command()
@with_option_groups
def report(
    path: Annotated[Path, typer.Argument(metavar="RUN", help=_STORED)],
    terms: TermOptions,
    out: _OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Judge and price a stored run again.

    Objectives and prices that are not given stay as they were.

    Example: rackwright bench report run1 --max-ttft-ms 2000 --price-per-kwh 0.25
    """
    from rackwright.cli.bench_stored import judge_again

    raise typer.Exit(judge_again(path, terms, out, as_json=as_json))
