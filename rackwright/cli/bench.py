"""`rackwright bench`: its options, and its subcommands."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from qual.errors import InputError
from rackwright.bench.load import Load
from rackwright.cli import bench_endpoint as server
from rackwright.cli import bench_options as options
from rackwright.cli import workload_options as workload
from rackwright.cli.options import JsonOption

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
_STORED = "A folder from --out, or its bench.json."


@command.callback(invoke_without_command=True)
def bench(
    context: typer.Context,
    url: server.UrlOption = None,
    model: server.ModelOption = None,
    key_file: server.KeyFileOption = None,
    ca_file: server.CaOption = None,
    inventory: _InventoryOption = None,
    traces: workload.TraceOption = None,
    seed: workload.SeedOption = 0,
    sessions: workload.SessionsOption = None,
    context_tokens: workload.ContextOption = None,
    max_pause: workload.MaxPauseOption = None,
    max_output: workload.MaxOutputOption = None,
    concurrency: options.ConcurrencyOption = None,
    seconds: options.SecondsOption = None,
    warm_up: options.WarmUpOption = Load.warm_up_seconds,
    requests: options.RequestsOption = None,
    speed: options.SpeedOption = Load.speed,
    max_in_flight: options.InFlightOption = None,
    timeout: options.TimeoutOption = Load.timeout_seconds,
    ttft_ms: options.TtftOption = None,
    tpot_ms: options.TpotOption = None,
    e2e_ms: options.E2eOption = None,
    attainment: options.AttainmentOption = None,
    per_kwh: options.KwhPriceOption = None,
    per_gpu_hour: options.GpuPriceOption = None,
    gpus: options.GpusOption = None,
    out: options.OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Replay a workload against an OpenAI-compatible server, and measure latency, throughput and energy.

    Exits with 1 if a request fails or the objectives are missed, 2 on bad input, and 3 if nothing could be
    measured or the run was interrupted. With 1 and 3, --json still prints its object.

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
    from rackwright.cli import bench_run, bench_stored

    concurrencies = options.parse_concurrencies(concurrency)
    if not traces:
        concurrencies = concurrencies or [options.GENERATED_USERS]
        seconds = options.GENERATED_SECONDS if seconds is None and requests is None else seconds
    load = partial(
        Load,
        speed=speed,
        most_in_flight=max_in_flight,
        seconds=seconds,
        warm_up_seconds=warm_up,
        most_requests=requests,
        timeout_seconds=timeout,
    )
    order = bench_run.Order(
        loads=[load(users=users) for users in concurrencies] or [load()],
        workload_for=partial(
            workload.load_workload,
            traces,
            seed=seed,
            sessions=sessions,
            max_pause_seconds=max_pause,
            max_output_tokens=max_output,
        ),
        context_tokens=context_tokens,
        terms=bench_stored.TermOptions(
            ttft_ms, tpot_ms, e2e_ms, attainment, per_kwh, per_gpu_hour, gpus
        ).applied(),
    )
    target = bench_run.find_target(url, model, key_file, ca_file, inventory)
    raise typer.Exit(bench_run.run(target, order, out, as_json=as_json))


@command.command()
def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help=_STORED)],
    b: Annotated[Path, typer.Argument(metavar="B", help="The same, for the run to set against it.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write compare.html here.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Set two stored runs, or sweeps, side by side.

    Example: rackwright bench compare before after
    """
    from rackwright.cli.bench_stored import show_comparison

    show_comparison(a, b, out, as_json=as_json)


@command.command()
def report(
    path: Annotated[Path, typer.Argument(metavar="RUN", help=_STORED)],
    ttft_ms: options.TtftOption = None,
    tpot_ms: options.TpotOption = None,
    e2e_ms: options.E2eOption = None,
    attainment: options.AttainmentOption = None,
    per_kwh: options.KwhPriceOption = None,
    per_gpu_hour: options.GpuPriceOption = None,
    gpus: options.GpusOption = None,
    out: options.OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Judge a stored run again. Objectives and prices that are not given stay as they were.

    Example: rackwright bench report run1 --ttft-ms 2000 --price-per-kwh 0.25
    """
    from rackwright.cli.bench_stored import TermOptions, judge_again

    given = TermOptions(ttft_ms, tpot_ms, e2e_ms, attainment, per_kwh, per_gpu_hour, gpus)
    raise typer.Exit(judge_again(path, given, out, as_json=as_json))
