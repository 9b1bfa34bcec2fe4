"""`rackwright capacity validate`: its options. Those that are settings bear their fields' names."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from pydantic import BaseModel, ValidationError

from qual.errors import InputError
from rackwright.capacity.validation.settings import Method, Patience, Thresholds
from rackwright.cli.bench_endpoint import CaOption, KeyFileOption, ModelOption, UrlOption, choose_endpoint
from rackwright.cli.options import InventoryOption, JsonOption
from rackwright.cli.workload_options import (
    ContextOption,
    MaxOutputOption,
    MaxPauseOption,
    SeedOption,
    SessionsOption,
    TraceOption,
    load_workload,
)

_Settings = TypeVar("_Settings", bound=BaseModel)
_METHOD, _LIMITS, _PATIENCE = Method(), Thresholds(), Patience()


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


def validate(
    context: typer.Context,
    group: Annotated[
        str | None, typer.Argument(metavar="GROUP", help="It may be left out if there is only one.")
    ] = None,
    inventory: InventoryOption = None,
    out: Annotated[Path, _option("DIR", "For validation.html and validation.json.")] = Path(
        "reports/validation"
    ),
    yes: Annotated[bool, _flag("--yes", "Do not ask first.")] = False,
    dry_run: Annotated[
        bool, _flag("--dry-run", "Check the boundary, show the plan, and change nothing.")
    ] = False,
    resume: Annotated[bool, _flag("--resume", "Go on with the run in --out. Give the same options.")] = False,
    release: Annotated[bool, _flag("--release", "Only start the nodes that a refusal left parked.")] = False,
    as_json: JsonOption = False,
    model: ModelOption = None,
    url: UrlOption = None,
    key_file: KeyFileOption = None,
    ca_file: CaOption = None,
    traces: TraceOption = None,
    seed: SeedOption = 0,
    sessions: SessionsOption = None,
    context_tokens: ContextOption = None,
    max_pause: MaxPauseOption = None,
    max_output: MaxOutputOption = None,
    users: Annotated[int, _option("N", "For each node, in every step.")] = _METHOD.users,
    step: Annotated[int, _option("N", "Nodes to add at a time.")] = _METHOD.step,
    warm_up_seconds: Annotated[float, _option("S", "Before each step and drill.")] = _METHOD.warm_up_seconds,
    step_seconds: Annotated[float, _option("S", "Measured in each step.")] = _METHOD.step_seconds,
    drill_seconds: Annotated[float, _option("S", "Each of a drill's three phases.")] = _METHOD.drill_seconds,
    extra_reserve_percent: Annotated[
        float, _option("P", "Of the budget, in the cautious policy.")
    ] = _METHOD.extra_reserve_percent,
    cut_percent: Annotated[
        float, _option("P", "What the drill takes of the cards' draw above their floors.")
    ] = _METHOD.cut_percent,
    min_throughput_percent: Annotated[
        float, _option("P", "Output for each node, of the baseline's.")
    ] = _LIMITS.min_throughput_percent,
    max_latency_rise_percent: Annotated[
        float, _option("P", "Of P50 and P75, to the first token and per output token.")
    ] = _LIMITS.max_latency_rise_percent,
    max_p99_rise_percent: Annotated[
        float, _option("P", "Of P99 to the first token.")
    ] = _LIMITS.max_p99_rise_percent,
    ttft_slack_ms: Annotated[
        float, _option("MS", "A rise to the first token that always passes.")
    ] = _LIMITS.ttft_slack_ms,
    max_ttft_ms: Annotated[float | None, _option("MS", "An objective for P99 to the first token.")] = None,
    max_tpot_ms: Annotated[float | None, _option("MS", "An objective for P99 per output token.")] = None,
    max_failed_percent: Annotated[float, _option("P", "Of a step's requests.")] = _LIMITS.max_failed_percent,
    min_requests: Annotated[
        int, _option("N", "In a step, for its percentiles to count.")
    ] = _LIMITS.min_requests,
    max_stray_percent: Annotated[
        float, _option("P", "Of a node's requests, answered by another.")
    ] = _LIMITS.max_stray_percent,
    min_headroom_percent: Annotated[
        float, _option("P", "Between the peak draw and each limit.")
    ] = _LIMITS.min_headroom_percent,
    min_draw_percent: Annotated[
        float, _option("P", "Mean draw of the model's cards, of their full limits.")
    ] = _LIMITS.min_draw_percent,
    max_gap_seconds: Annotated[float, _option("S", "Between complete readings.")] = _LIMITS.max_gap_seconds,
    max_cut_seconds: Annotated[float, _option("S", "Until the cut is confirmed.")] = _LIMITS.max_cut_seconds,
    min_cut_seen_percent: Annotated[
        float, _option("P", "Of the cut, that the draw must fall by.")
    ] = _LIMITS.min_cut_seen_percent,
    max_expiry_seconds: Annotated[
        float, _option("S", "Of silence, until every lease has ended.")
    ] = _LIMITS.max_expiry_seconds,
    max_recovery_seconds: Annotated[float, _option("S", "After each fault.")] = _LIMITS.max_recovery_seconds,
    ready_seconds: Annotated[
        float, _option("S", "How long a step waits for its policy and its models.")
    ] = _PATIENCE.ready_seconds,
    term_seconds: Annotated[
        float, _option("S", "If this is killed, the earlier policy returns after so long.")
    ] = _PATIENCE.term_seconds,
) -> None:
    """Prove on the live fleet how many nodes a group's budget carries.

    It parks nodes, which stops their models, and puts load on the others. Then it adds them back step by
    step, and stops at the last step whose throughput, latency, reserve and fault drill all hold.
    Exits with 1 if it refuses a step: the nodes from there on stay parked. Exits with 3 if it could not
    measure, or was interrupted: the earlier policy is then restored.

    Example: rackwright capacity validate rack1 --trace sessions/ --users 8 -i inventory
    """
    from rackwright.cli import capacity_validate_run as running  # it is slow to import

    if release:
        if resume or dry_run:
            raise InputError("--release only ends the parking. Give it without --resume and --dry-run.")
        raise typer.Exit(running.release(group, inventory or [], as_json=as_json))
    order = running.Order(
        group=group,
        sources=inventory or [],
        out=out,
        method=_settings(Method, context.params),
        thresholds=_settings(Thresholds, context.params),
        patience=_settings(Patience, context.params),
        endpoint_for=partial(choose_endpoint, url, model, key_file, ca_file),
        workload_for=partial(
            load_workload,
            traces,
            seed=seed,
            sessions=sessions,
            max_pause_seconds=max_pause,
            max_output_tokens=max_output,
        ),
        context_tokens=context_tokens,
    )
    raise typer.Exit(running.run(order, resume=resume, dry_run=dry_run, yes=yes, as_json=as_json))


def _settings(kind: type[_Settings], options: Mapping[str, Any]) -> _Settings:
    try:
        return kind.model_validate({name: options[name] for name in kind.model_fields})
    except ValidationError as error:
        first = error.errors()[0]
        flag, rule = str(first["loc"][0]).replace("_", "-"), first["msg"].replace("Input should", "It must")
        raise InputError(f"--{flag} is {first['input']}. {rule}.") from None
