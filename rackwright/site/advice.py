"""What a site has not declared yet, with the lines that add it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from qual.profile import builtin_profiles
from rackwright.site.constraints import site_constraints
from rackwright.site.model import Group, Site
from rackwright.site.shares import Shares
from rackwright.words import listing


class Gap(NamedTuple):
    text: str
    lines: tuple[str, ...] = ()  # for group_vars/all.yml


def missing_control(site: Site) -> str:
    host = next(iter(site.nodes), "HOST")
    return (
        "group control has no host, and site.yml needs one to run the power controller. A GPU node will do.\n"
        f"Add these lines to the hosts file (to one in INI, `[control]` and below it `{host}`):\n"
        f"control:\n  hosts:\n    {host}:"
    )


def unprotected(site: Site, shares: Shares) -> Iterator[Gap]:
    if not site.nodes:
        return
    if not site.circuits:
        watts = _wall_watts(site, shares)
        supplies = next(iter(site.nodes.values())).profile.supplies
        yield Gap(
            f"No breaker is declared. The nodes can draw {watts} W at the wall: "
            f"{watts / 230:.1f} A at 230 V, or {watts / 120:.1f} A at 120 V.",
            (
                "power_circuits:",
                "  wall: {volts: 230, amps: 16}  # your breaker's rating",
                f"power_feeds: {{{', '.join(f'{supply}: wall' for supply in supplies)}}}",
            ),
        )
    if not site.groups:
        yield Gap(
            "No node is in a power group, which a shared budget, lending and emergencies need.",
            (
                "power_groups:",
                f"  rack1: {{budget_watts: {_wall_watts(site, shares)}}}  # the most that all may draw",
                "power_group: rack1",
            ),
        )
    builtin = builtin_profiles()
    assumed = {each.profile_name for each in site.nodes.values() if each.profile in builtin.values()}
    if assumed and not site.circuits:
        yield Gap(
            f"The power supplies are those that {listing(sorted(assumed))} assumes. "
            "`rackwright discover NODE` compares it with the machine."
        )


def _wall_watts(site: Site, shares: Shares) -> int:
    """The load on a group of all nodes."""
    nodes = {name: node.model_copy(update={"group": "all"}) for name, node in site.nodes.items()}
    together, *_ = site_constraints(Site(groups={"all": Group(budget_watts=1)}, nodes=nodes))
    return math.ceil(together.load_watts(shares.watts))
