"""Reading what a view of the fleet is made from: the inventory and the reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ansible import constants

from rackwright.power.allocation.reported import read_curves
from rackwright.role_variables import RoleVariables
from rackwright.schedule.fleet.view import Curves
from rackwright.site.inventory import load_site_and_inventory
from rackwright.site.model import Site


@dataclass(frozen=True)
class Fleet:
    site: Site
    curves: Curves
    prometheus_port: int


def read_fleet(inventory: Sequence[str], reports: Path | None = None) -> Fleet:
    """Without `reports`, curves come from the folder that site.yml writes, as far as it has them."""
    site, read = load_site_and_inventory(inventory)
    # As the roles read them: on a node.
    variables = RoleVariables(read.hostvars, next(iter(site.nodes), None) or next(iter(read.hostvars)))
    if reports is None:
        own = variables.with_more(ansible_config_file=constants.CONFIG_FILE or "").read(
            "site_reports_dir", Path
        )
        reports = own if any((own / name / "report.json").exists() for name in site.nodes) else None
    curves = read_curves(reports, site) if reports else {}
    return Fleet(site, curves, variables.read("monitoring_prometheus_port", int))
