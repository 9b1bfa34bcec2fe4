"""Reports on disk."""

import codecs
import contextlib
import re
from pathlib import Path

from pydantic import ValidationError

from qual.errors import InputError, describe_invalid
from qual.files import write_if_changed, writing_to
from qual.report import Report
from qual.reports.junit import junit_xml
from qual.reports.node_page import node_page
from qual.user_files import read_limited

_MAX_REPORT_BYTES = 64 << 20
_CURE = "It should be a report.json written by this version's `qual run`."
_SAMPLES = re.compile(rb'"s(?:amples|weep)": *\[')


def write_report(report: Report, folder: Path) -> None:
    """The JSON goes first, as the others can be made again from it."""
    with writing_to(folder):
        write_if_changed(folder / "report.json", report.model_dump_json(indent=1).encode() + b"\n")
        write_if_changed(folder / "report.html", node_page(report).encode())
        write_if_changed(folder / "report.xml", junit_xml(report))


def _without_samples(content: bytes) -> bytes:
    """With the sweep, they are most of a report. Neither holds a list or free text, so `]` ends them."""
    kept, start = [], 0
    while (found := _SAMPLES.search(content, start)) and (end := content.find(b"]", found.end())) >= 0:
        kept.append(content[start : found.end()])
        start = end
    return b"".join([*kept, content[start:]])


def parse_report(content: bytes, source: object, *, samples: bool = True) -> Report:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.decode("utf-16", errors="replace").encode()
    content = content.removeprefix(codecs.BOM_UTF8)
    if not samples:
        with contextlib.suppress(ValidationError):  # the whole file gives the right place of the fault
            return Report.model_validate_json(_without_samples(content))
    try:
        return Report.model_validate_json(content)
    except ValidationError as error:
        raise InputError(f"{source}: {describe_invalid(error)}. {_CURE}") from error


def read_report(path: Path, *, samples: bool = True) -> Report:
    content = read_limited(path, _MAX_REPORT_BYTES, if_unreadable=_CURE, if_larger=_CURE)
    return parse_report(content, path, samples=samples)
