"""A run of `rackwright capacity validate`, from the inventory to the exit code."""

import asyncio
import json
import math
import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from qual.errors import InputError, UnavailableError
from qual.progress import progress
from qual.words import printable
from rackwright.bench.endpoint import look
from rackwright.capacity.validation import storage, wording
from rackwright.capacity.validation.beginning import new_evidence, require_same
from rackwright.capacity.validation.boundary import draw_boundary
from rackwright.capacity.validation.clock import WallClock
from rackwright.capacity.validation.evidence import Evidence
from rackwright.capacity.validation.gateway import Gateway
from rackwright.capacity.validation.procedure import Procedure
from rackwright.capacity.validation.settings import Method, Patience, Thresholds
from rackwright.capacity.validation.trial import Trial
from rackwright.cli import bench_site
from rackwright.cli.bench_endpoint import ServerOptions, declared_contexts_tokens
from rackwright.cli.remote import connect_as_operator
from rackwright.cli.workload_options import WorkloadOptions
from rackwright.power.display.names import only_group
from rackwright.words import listing

_EXIT_CODES = {"approved": 0, "refused": 1}
_ANSWER_SECONDS = 5
_FIRST_LOOK_SECONDS = 30


@dataclass(frozen=True)
class Order:
    group: str | None
    sources: Sequence[str]
    out: Path
    server: ServerOptions
    workload: WorkloadOptions
    method: Method
    thresholds: Thresholds
    patience: Patience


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
        group, endpoint = order.group or only_group(site.groups), order.server.endpoint((site, entrance))
        controller = connect_as_operator(order.sources, _ANSWER_SECONDS)
        status = controller.ask_json("GET", "/v1/status")
        boundary = draw_boundary(site, status, group, endpoint.model)
        offer = asyncio.run(look(endpoint))  # it also finds a wrong address, certificate or key
        workload = order.workload.load(offer.context_tokens, *declared_contexts_tokens(site, endpoint.model))
        evidence = new_evidence(site, status, boundary, workload, order.method, order.thresholds)
        if earlier:
            require_same(earlier, evidence, folder.json)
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
                Procedure(
                    evidence, trial, gateway, order.patience.ready_seconds, folder.write, _tell, progress
                ).run()
            except InputError as error:  # the evidence could not be stored, so this is its only copy
                _tell(*wording.conclusion(evidence))
                if as_json:
                    _show(evidence, [], as_json)
                raise UnavailableError(str(error)) from None
            except BaseException:
                _tell(*wording.conclusion(evidence))
                raise
            lines = [*wording.conclusion(evidence), f"The evidence is {folder.page}"]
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


def _show(evidence: Evidence, lines: list[str], as_json: bool) -> None:
    with suppress(OSError):  # after SIGHUP there is no terminal
        print(evidence.model_dump_json(indent=2) if as_json else "\n".join(map(printable, lines)), flush=True)


def _tell(*lines: str) -> None:
    with suppress(OSError):
        print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)
