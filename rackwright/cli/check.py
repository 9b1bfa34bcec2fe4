"""`rackwright check`."""

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from qual.progress import progress
from rackwright.cli import login
from rackwright.cli.options import InventoryOption, JsonOption
from rackwright.words import listing

if TYPE_CHECKING:
    from rackwright.site.model import Site


def check(
    inventory: InventoryOption = None,
    as_json: JsonOption = False,
    ask_vault_pass: login.AskVaultPassOption = False,
    vault_password_file: login.VaultFileOption = None,
) -> None:
    """Validate the inventory, and show each GPU's safe share.

    It draws each circuit's headroom, says what is not protected, and contacts no node.

    Example: rackwright check -i inventory
    """
    with login.vault_opened(ask_vault_pass, vault_password_file):
        # Ansible is slow to import, and other commands do not need it.
        from rackwright.site.inventory import load_checked_site
        from rackwright.site.summary import draw, summarize

        with progress("Reading the inventory"):
            site, warnings = load_checked_site(inventory or [])
    emergencies = {name: _emergency(site, name) for name in site.groups}
    if as_json:
        summary = summarize(site, warnings)
        for name, emergency in emergencies.items():
            summary["groups"][name]["emergency"] = emergency
        print(json.dumps(summary, indent=2))
    else:
        print(
            draw(site, {name: list(_emergency_lines(each)) for name, each in emergencies.items()}, warnings)
        )


def _emergency(site: "Site", name: str) -> dict[str, Any] | None:
    """What one in this group alone would do, by the controller's own arithmetic."""
    from rackwright.power.controller.controls import Controls
    from rackwright.power.controller.shedding import least_important_first, plan_shedding
    from rackwright.power.messages import Emergency

    budget_watts = site.groups[name].emergency_budget_watts
    if site.groups[name].mode == "observe":
        return None
    if budget_watts is None:
        return {"budget_watts": None, "stopped": [], "power_off": []}
    controls = Controls(emergencies={name: Emergency(budget_watts=budget_watts, cause="operator")})
    shed = plan_shedding(controls.applied_to(site), controls)
    return {
        "budget_watts": budget_watts,
        "stopped": [node for node in least_important_first(site, name) if node in shed.stopped],
        "power_off": list(shed.power_off),
    }


def _emergency_lines(emergency: Mapping[str, Any] | None) -> Iterator[str]:
    if emergency is None:
        return
    if emergency["budget_watts"] is None:
        yield "In an emergency every card goes to its floor, and no work stops."
        return
    stops = f"work stops on {listing(emergency['stopped'])}" if emergency["stopped"] else "no work stops"
    yield f"In an emergency its budget is {emergency['budget_watts']:.0f} W, and {stops}."
    if emergency["power_off"]:
        yield f"That is not enough: someone would have to power off {listing(emergency['power_off'])}."
