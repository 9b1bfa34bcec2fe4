"""`qual judge`."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from qual import verdicts
from qual.commands import JsonFlag
from qual.commands.outcome import finish
from qual.errors import InputError
from qual.measurements import Measurements
from qual.reports.files import read_report, write_report
from qual.reports.history import keep_earlier


def _holds(folder: Path, seen: Measurements) -> bool:
    with contextlib.suppress(InputError):
        return read_report(folder / "report.json").measurements == seen
    return False


def judge(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", readable=False, help="A report.json, or the folder that holds it."),
    ],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the new report here.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Judge a stored run by today's thresholds.

    It needs no GPU, and exits as `qual run` does.
    """
    stored = read_report(file / "report.json" if file.is_dir() else file)
    report = verdicts.judge(stored.measurements)
    report.served = stored.served
    if out:
        if not _holds(out, report.measurements):
            keep_earlier(out)
        write_report(report, out)
    finish(report, out, as_json)
