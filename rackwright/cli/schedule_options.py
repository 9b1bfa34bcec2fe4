"""The options of `rackwright schedule`."""

from pathlib import Path
from typing import Annotated

import typer

from qual.errors import InputError
from rackwright.cli.options import number_option
from rackwright.schedule.plan import POLICIES, Policy

FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A schedule file, in YAML or JSON.")]
PolicyOption = Annotated[
    str,
    typer.Option(
        "--policy",
        metavar="NAME",
        help=f"One of {', '.join(POLICIES)}.",
        autocompletion=lambda: list(POLICIES),
    ),
]
SecondsOption = Annotated[
    float,
    number_option("--seconds", "SECONDS", 0, 3000, "How long the policy optimal may search for each plan."),
]
ReportsOption = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Take jobs' slowdown from DIR/NODE/report.json. Default: site.yml's reports."
    ),
]


def policy_named(text: str) -> Policy:
    for policy in POLICIES:
        if policy == text.strip().lower():
            return policy
    raise InputError(f"--policy {text!r}: there is no such policy. Give one of {', '.join(POLICIES)}.")
