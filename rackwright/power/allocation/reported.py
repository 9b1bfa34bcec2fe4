"""The cards' curves, from the folder of reports that site.yml writes."""

from pathlib import Path

from qual.errors import InputError
from qual.reports.files import read_report
from rackwright.power.allocation.curves import curves_of
from rackwright.power.allocation.plan import Curve
from rackwright.site.model import Site


def read_curves(folder: Path, site: Site) -> dict[str, tuple[Curve, ...]]:
    paths = {name: path for name in site.nodes if (path := folder / name / "report.json").exists()}
    if not paths:
        raise InputError(
            f"{folder}: it has no NODE/report.json for any node of the inventory. "
            "Give --reports the folder that site.yml writes."
        )
    sweeps = {"measurements": {"gpus": {"__all__": {"sweep"}}}}
    return {name: curves_of(read_report(path).model_dump(include=sweeps)) for name, path in paths.items()}
