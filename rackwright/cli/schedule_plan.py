"""`rackwright schedule plan` and `compare`."""

import json
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from qual.errors import InputError, UnavailableError
from qual.files import prepare_folder
from qual.progress import progress
from rackwright.cli.options import JsonOption
from rackwright.cli.schedule_options import (
    FileArgument,
    PolicyOption,
    ReportsOption,
    SecondsOption,
    policy_named,
)
from rackwright.schedule.plan import POLICIES, Policy
from rackwright.schedule.problem import Problem

_Inventory = Annotated[
    list[str] | None,
    typer.Option(
        "--inventory", "-i", metavar="INVENTORY", help="Plan on this fleet, in place of the file's nodes."
    ),
]
_Offline = Annotated[
    bool, typer.Option("--offline", help="Do not ask the controller: every node counts as enrolled and free.")
]
_OUT_HELP = "Write schedule.html and schedule.json here."


def plan(
    file: FileArgument,
    policy: PolicyOption = "optimal",
    seconds: SecondsOption = 10,
    inventory: _Inventory = None,
    offline: _Offline = False,
    reports: ReportsOption = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help=_OUT_HELP)] = None,
    as_json: JsonOption = False,
) -> None:
    """Plan which GPUs each job and service holds, and when.

    Starts nothing. A job that can never run, or demand that cannot be met, is a warning.

    Example: rackwright schedule plan schedule.yml --policy greedy
    """
    policies = [policy_named(policy)]
    _report(*_read(file, inventory, reports, offline=offline), policies, seconds, out, as_json=as_json)


def compare(
    file: FileArgument,
    seconds: SecondsOption = 10,
    inventory: _Inventory = None,
    offline: _Offline = False,
    reports: ReportsOption = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help=_OUT_HELP)] = Path("reports/schedule"),
    as_json: JsonOption = False,
) -> None:
    """Show the plans of all four policies side by side.

    Also writes a page with a chart of each. Starts nothing.

    Example: rackwright schedule compare schedule.yml --out plans
    """
    _report(*_read(file, inventory, reports, offline=offline), POLICIES, seconds, out, as_json=as_json)


@progress("Reading the file and the fleet")
def _read(
    file: Path, inventory: list[str] | None, reports: Path | None, *, offline: bool
) -> tuple[Problem, list[str]]:
    """The problem, and notes on how it was made."""
    # These are slow to import, and other commands do not need them.
    from rackwright.cli.remote import connect_as_operator
    from rackwright.schedule.file.assembly import problem_of
    from rackwright.schedule.file.reading import read_schedule
    from rackwright.schedule.fleet.controller import Remote
    from rackwright.schedule.fleet.view import view_of
    from rackwright.schedule.forecast.demand import Forecaster

    schedule = read_schedule(file)
    forecast = [each for each in schedule.services if not isinstance(each.demand, tuple)]
    if forecast and (offline or not inventory):
        raise InputError(
            f"{schedule.place_of(forecast[0].name)}: service {forecast[0].name}: a forecast needs "
            "the fleet's history. Give -i INVENTORY without --offline, or a demand curve."
        )
    if not inventory:
        if not schedule.nodes:
            raise InputError(
                f"{file}: it has no nodes. Add `nodes: {{node01: {{gpus: 4}}}}`, or give -i INVENTORY."
            )
        if reports:
            raise InputError("--reports gives the slowdown of an inventory's nodes. Give -i INVENTORY too.")
        return problem_of(schedule), []

    from rackwright.schedule.fleet.sources import read_fleet

    fleet, now, status = read_fleet(inventory, reports), datetime.now(UTC), None
    forecasters = {each.name: Forecaster(schedule, each, fleet.site) for each in forecast}
    if not offline:
        try:
            remote = Remote(connect_as_operator(inventory, 60 if forecast else 10), fleet.prometheus_port)
            status = remote.status()
        except (UnavailableError, InputError) as error:
            raise type(error)(
                f"{error}\nWith --offline, it plans as if every node were enrolled and free."
            ) from None
        for forecaster in forecasters.values():
            forecaster.learn(remote.history, now)
    forecasts = {name: each.forecast(now) for name, each in forecasters.items()}
    running = [gpu for job in schedule.running for gpu in job.gpus]
    view = view_of(fleet.site, status, [each.name for each in schedule.services], running, fleet.curves)
    problem = problem_of(schedule, view, {name: each.gpus for name, each in forecasts.items()})
    return problem, [*view.notes, *(each.note for each in forecasts.values())]


def _report(
    problem: Problem,
    notes: Sequence[str],
    policies: Sequence[Policy],
    seconds: float,
    out: Path | None,
    *,
    as_json: bool,
) -> None:
    from rackwright.schedule.policies import bound_for, checked_plan
    from rackwright.schedule.report import page, terminal
    from rackwright.schedule.report.document import document
    from rackwright.schedule.report.words import Result

    if out:
        prepare_folder(out)
    plans = []
    with progress("Planning") as say:
        for policy in policies:
            say(f"Planning by {policy}" + f", which searches for up to {seconds:g} s" * (policy == "optimal"))
            plans.append(checked_plan(problem, policy, seconds))
        result = Result(problem, plans, bound_for(problem, plans[-1]), notes)
    print(json.dumps(document(result)) if as_json else terminal.draw(result))
    if out:
        print(f"The page is {page.save(result, out)}", file=sys.stderr)
