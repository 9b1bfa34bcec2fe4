"""`qual logs`: the errors in a saved kernel log, and what to do about them."""

import contextlib
import dataclasses
import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from qual.commands import JsonFlag
from qual.errors import InputError
from qual.logs import saved
from qual.logs.parser import Parser
from qual.logs.tally import Tally
from qual.measurements.health import KernelEvent
from qual.progress import progress
from qual.reports import log_summary


def _as_json(event: KernelEvent) -> str:
    fields = event.model_dump(exclude_none=True, exclude={"own_process", "after_kill"})
    verdict, meaning, action = log_summary.explain(event)
    return json.dumps(
        {**fields, "bus_id": event.bus_id, "verdict": verdict, "meaning": meaning, "action": action}
    )


def logs(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            readable=False,  # we give the cure
            help=f"From dmesg, journalctl or syslog, plain or gzip, up to {saved.MAX_MIB} MiB. - is stdin.",
        ),
    ],
    as_json: JsonFlag = False,
) -> None:
    """Explain the GPU and PCIe errors in a saved kernel log.

    It exits with 1 if the log shows a hardware fault.
    """
    counted: list[KernelEvent] = []
    each_as_json: list[tuple[int, str]] = []
    tally = Tally(counted)

    def keep(event: KernelEvent) -> None:
        tally.add(event)
        if as_json:
            each_as_json.append((event.line or 0, _as_json(event)))

    parser, from_the_kernel = Parser(keep), False
    lines = saved.read_lines(file)  # first, or progress would hide the password prompt of `sudo dmesg |`
    with progress(f"Reading {saved.name_of(file)}"):
        for line in lines:
            parser.feed(line)
            from_the_kernel = from_the_kernel or saved.is_kernel_line(line)
    parser.flush()
    if not (counted or from_the_kernel):
        cause = "none of its lines is from a kernel log" if parser.lines else "it is empty"
        cause += ", so it says nothing of the GPUs"
        if parser.unread:
            cause = f"none of its lines is from a kernel log. {log_summary.describe_unread(parser.unread)}"
        raise InputError(f"{saved.name_of(file)}: {cause}. {saved.SAVE_CURE}")

    verdict, uuids = log_summary.verdict_of(counted, parser.unread), parser.identities.latest
    with contextlib.suppress(BrokenPipeError):  # as into `head`
        if as_json:
            each_as_json.sort(key=lambda pair: pair[0])
            unread = dataclasses.asdict(parser.unread) if parser.unread else None
            head = json.dumps(
                {"format": 1, "verdict": verdict, "lines": parser.lines, "uuids": uuids, "unread": unread}
            )
            print(head.removesuffix("}"), '"events": [', sep=", ", end="")
            print(*(text for _, text in each_as_json), sep=", ", end="]}\n")
        else:
            print(*log_summary.lines(counted, uuids, parser.unread, parser.lines), sep="\n")
        sys.stdout.flush()
    raise typer.Exit(verdict.exit_code)
