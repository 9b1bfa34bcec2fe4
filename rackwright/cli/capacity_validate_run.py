"""A run of `rackwright capacity validate`, from the inventory to the exit code."""

import asyncio
import json
import math
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from qual.errors import InputError, UnavailableError
from qual.words import printable
from rackwright.bench.endpoint import Endpoint, look
from rackwright.bench.telemetry import Telemetry
from rackwright.bench.workloads.model import Workload
from rackwright.bench.workloads.scaling import MIN_CONTEXT_TOKENS
from rackwright.bench.workloads.tracefile import MAX_TOKENS
from rackwright.capacity.validation import storage, wording
from rackwright.capacity.validation.boundary import Boundary, draw_boundary
from rackwright.capacity.validation.clock import WallClock
from rackwright.capacity.validation.evidence import Evidence
from rackwright.capacity.validation.gateway import Gateway
from rackwright.capacity.validation.ports import Status
from rackwright.capacity.validation.procedure import Procedure
from rackwright.capacity.validation.settings import Method, Patience, Thresholds
from rackwright.capacity.validation.trial import Trial
from rackwright.cli import bench_site
from rackwright.cli.remote import connect_as_operator
from rackwright.power.display.names import only_group
from rackwright.site.model import Site
from rackwright.words import listing

_EXIT_CODES = {"approved": 0, "refused": 1}
_ANSWER_SECONDS = 5
_FIRST_LOOK_SECONDS = 30


@dataclass(frozen=True)
class Order:
    group: str | None
    sources: Sequence[str]
    out: Path
    method: Method
    thresholds: Thresholds
    patience: Patience
    endpoint_for: Callable[[tuple[Site, bench_site.Gateway]], Endpoint]
    workload_for: Callable[..., Workload]  # takes context_tokens
    context_tokens: int | None


def run(order: Order, *, resume: bool, dry_run: bool, yes: bool, as_json: bool) -> int:
    """Returns the exit code."""
    if not (yes or dry_run or sys.stdin.isatty()):
        raise InputError(
            "It stops models, and there is no terminal to ask on. See --dry-run, then give --yes."
        )
    folder, clock = storage.Folder(order.out), WallClock()
    with nullcontext() if dry_run else folder.held():
        earlier = folder.read_unfinished() if resume else None
        site, entrance = bench_site.read_site(order.sources)
        group, endpoint = order.group or only_group(site.groups), order.endpoint_for((site, entrance))
        controller = connect_as_operator(order.sources, _ANSWER_SECONDS)
        status = controller.ask_json("GET", "/v1/status")
        boundary = draw_boundary(site, status, group, endpoint.model)
        workload = order.workload_for(context_tokens=_context_tokens(order, site, endpoint))
        evidence = _new_evidence(order, site, status, boundary, workload)
        if earlier:
            storage.require_same(earlier, evidence, folder.json)
            evidence = earlier
        gateway = Gateway(endpoint, workload, boundary)
        replicas = sum(each.name == endpoint.model for node in site.nodes.values() for each in node.replicas)
        # The models that an interrupted run had stopped may still be loading.
        patience_seconds = min(order.patience.ready_seconds, math.inf if resume else _FIRST_LOOK_SECONDS)
        gateway.find_keys(replicas, clock, patience_seconds, _tell)
        if dry_run:
            _show(
                evidence.model_copy(update={"outcome": "planned"}),
                list(wording.plan_lines(evidence)),
                as_json,
            )
            return 0
        _agree_on(evidence, folder, resume=resume, yes=yes)
        trial = Trial(controller, clock, boundary, order.patience.term_seconds)
        with clock.hearing_signals():
            try:
                Procedure(evidence, trial, gateway, order.patience.ready_seconds, folder.write, _tell).run()
            except InputError as error:  # the evidence could not be stored, so this is its only copy
                _tell(*_conclusion(evidence))
                if as_json:
                    _show(evidence, [], as_json)
                raise UnavailableError(str(error)) from None
            except BaseException:
                _tell(*_conclusion(evidence))
                raise
            lines = [*_conclusion(evidence), f"The evidence is {folder.page}"]
            if as_json:
                _tell(*lines)
            _show(evidence, lines, as_json)
    return _EXIT_CODES.get(evidence.outcome, UnavailableError.exit_code)


def release(group: str | None, sources: Sequence[str], *, as_json: bool) -> int:
    controller = connect_as_operator(sources)
    groups = controller.ask_json("GET", "/v1/status")["groups"]
    group = group or only_group(groups)
    names = list(groups.get(group, {}).get("kept_parked", ()))
    body = json.dumps({"group": group, "action": "release"}).encode()
    answer = controller.ask_json("POST", "/v1/trial", body)
    if as_json:
        print(json.dumps({**answer, "released": names}, indent=2))
    elif names:
        print(
            printable(
                f"Released: {listing(names)}. They start in turn, and the others' shares fall to make room."
            )
        )
    else:
        print(printable(f"No node of {group} is parked."))
    if answer["cut"]:
        _tell("The cut that makes room is still pending. `rackwright status` says whom it waits for.")
    return int(bool(answer["cut"]))


def _context_tokens(order: Order, site: Site, endpoint: Endpoint) -> int | None:
    """It also finds a wrong address, certificate or key."""
    offer = asyncio.run(look(endpoint))
    if order.context_tokens is not None:
        return order.context_tokens
    models = (node.models.get(endpoint.model) for node in site.nodes.values())
    declared = [offer.context_tokens, *(each.context_tokens for each in models if each)]
    found = min(filter(None, declared), default=0)
    return found if MIN_CONTEXT_TOKENS <= found <= MAX_TOKENS else None


def _new_evidence(
    order: Order, site: Site, status: Status, boundary: Boundary, workload: Workload
) -> Evidence:
    if order.method.users < (most := max(len(each.replicas) for each in boundary.members)):
        raise InputError(
            f"--users is {order.method.users}, and a node has {most} replicas. Give each one a user."
        )
    telemetry, now = Telemetry(), datetime.now(UTC)
    telemetry.record(status, now.timestamp())
    return Evidence(
        simulated=telemetry.simulated,
        started_at=now,
        updated_at=now,
        boundary=boundary,
        site_digest=storage.site_digest(site),
        workload=storage.workload_facts(workload),
        method=order.method,
        thresholds=order.thresholds,
    )


def _agree_on(evidence: Evidence, folder: storage.Folder, *, resume: bool, yes: bool) -> None:
    _tell(*wording.plan_lines(evidence))
    with suppress(InputError):
        if not resume and folder.read_unfinished():
            _tell(
                f"This begins again. With --resume it would go on with the unfinished run in {folder.path}."
            )
    if not yes:
        print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise UnavailableError("Nothing was changed, or measured.")
    if not resume and (kept := folder.set_aside()):
        _tell(f"The earlier run's evidence is now {kept}.")


def _conclusion(evidence: Evidence) -> list[str]:
    return [
        f"{wording.outcome_text(evidence).upper()}. {wording.headline(evidence)}",
        *wording.reasons(evidence),
        *wording.aftermath_lines(evidence),
        *[wording.SIMULATED] * evidence.simulated,
    ]


def _show(evidence: Evidence, lines: list[str], as_json: bool) -> None:
    with suppress(OSError):  # after SIGHUP there is no terminal
        print(evidence.model_dump_json(indent=2) if as_json else "\n".join(map(printable, lines)), flush=True)


def _tell(*lines: str) -> None:
    with suppress(OSError):
        print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)
