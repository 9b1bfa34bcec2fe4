"""A node's report, on the machine that runs Ansible."""

import hashlib
import json
from pathlib import Path

from qual.baseline import adopt
from qual.errors import RackwrightError
from qual.report import Report
from rackwright.power.allocation.curves import curves_of


def collect(content: bytes, reports_dir: Path, node: str, stale_sha256: str | None) -> tuple[bool, str]:
    """Store it. Returns whether it was new here, and its hash.

    `stale_sha256` is of the report that lay on the node before this run's test.
    """
    sha256 = hashlib.sha256(content).hexdigest()
    if sha256 == stale_sha256:
        raise RackwrightError("qual wrote no report, and the one on the node is an earlier run's.")
    return adopt(content, reports_dir, node), sha256


def curves_json(content: bytes) -> str:
    """For `rackwright-controller enroll --curves`, from a report that `collect` has accepted."""
    return json.dumps(curves_of(json.loads(content)))


def verdict_text(report: Report) -> str:
    """The first of the findings that decided a report's verdict, and what to do about it."""
    deciding = [finding for finding in report.findings if finding.verdict == report.verdict]
    if not deciding:
        return f"Its verdict is {report.verdict}."
    more = f" ({len(deciding) - 1} more in the report.)" if len(deciding) > 1 else ""
    return f"{deciding[0].message} {deciding[0].action}{more}"
