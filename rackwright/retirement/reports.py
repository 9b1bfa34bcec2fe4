"""A retired node's reports, which are kept but no longer part of the fleet's."""

from datetime import datetime
from pathlib import Path

from qual.errors import InputError
from qual.fleet import write_fleet_page

FOLDER_NAME = "retired"


def archive_reports(reports_dir: Path, node: str, now: datetime) -> bool:
    """Each retirement gets a folder, since a name may serve more than one machine."""
    live, kept = reports_dir / node, reports_dir / FOLDER_NAME / node
    try:
        if moves := live.exists():
            kept.mkdir(parents=True, exist_ok=True)
            live.rename(kept / f"{now:%Y-%m-%dT%H%M%SZ}")
        if any(reports_dir.glob("*/report.json")):
            return write_fleet_page(reports_dir) or moves
        (reports_dir / "index.html").unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{live}: cannot move it to {kept} ({error.strerror}). Check both, and run again."
        ) from None
    return moves
