"""A run of `rackwright bench`, from its options to its exit code."""

import asyncio
import sys
from collections.abc import Sequence
from pathlib import Path

from qual.errors import InputError, UnavailableError
from qual.words import printable
from rackwright.bench.boundary import boundary_of
from rackwright.bench.endpoint import Offer, look
from rackwright.bench.load import Load
from rackwright.bench.report import Terms
from rackwright.bench.running import Runner, Target
from rackwright.bench.storage import ResultFolder
from rackwright.cli.bench_endpoint import ServerOptions, declared_contexts_tokens
from rackwright.cli.bench_stored import show
from rackwright.cli.workload_options import WorkloadOptions
from rackwright.power.display.feed import TIMEOUT_SECONDS


def find_target(server: ServerOptions, sources: Sequence[str] | None) -> Target:
    if server.url is not None and not sources:
        return Target(server.endpoint(None))
    from rackwright.cli.bench_site import read_site
    from rackwright.cli.remote import connect_as_operator

    try:
        site, gateway = read_site(sources or [])
    except InputError as error:
        raise (
            error if sources else InputError(f"{error}\nOr name any server with --url and --model.")
        ) from None
    endpoint = server.endpoint((site, gateway))
    return Target(
        endpoint,
        connect_as_operator(sources or [], TIMEOUT_SECONDS),
        boundary_of(site, endpoint.model),
        declared_contexts_tokens(site, endpoint.model),
    )


def run(
    target: Target,
    chosen: WorkloadOptions,
    loads: Sequence[Load],
    terms: Terms,
    out: Path | None,
    *,
    as_json: bool,
) -> int:
    """Returns the exit code."""
    _refuse_prices_in_vain(target, terms)
    folder = ResultFolder(out) if out else None
    try:
        offer, absence = asyncio.run(look(target.endpoint)), None
    except UnavailableError as error:
        offer, absence = Offer(), str(error)
    workload = chosen.load(offer.context_tokens, *target.contexts_tokens)
    runner = Runner(target, workload, loads, terms, folder, _tell)
    result = runner.unmeasured(absence) if absence else asyncio.run(runner.measure(offer))
    code = show(result, as_json=as_json)
    if runner.unsaved:
        raise runner.unsaved
    if folder and not absence:
        _tell(f"The report is {folder.page}")
    return code


def _refuse_prices_in_vain(target: Target, terms: Terms) -> None:
    if target.boundary is None and terms.prices.per_kwh is not None:
        raise InputError("--price-per-kwh needs the controller's readings of power. Name the site with -i.")
    if target.boundary is None and terms.prices.per_gpu_hour is not None and terms.prices.gpus is None:
        raise InputError("--price-per-gpu-hour needs a count. Give --paid-gpus, or name the site with -i.")


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr)
