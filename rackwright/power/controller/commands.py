"""What operators, the playbook and the watchers can tell the controller. Each returns whether it changed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from qual.errors import InputError, RackwrightError
from rackwright.power.allocation.plan import Curve
from rackwright.power.controller import decisions
from rackwright.power.controller.controller import Controller
from rackwright.power.controller.fleet import Membership
from rackwright.power.messages import Emergency
from rackwright.site.model import Site
from rackwright.site.problems import find_problems
from rackwright.words import listing

_Value = TypeVar("_Value")


def check_site(site: Site) -> None:
    if not (site.nodes or site.control):  # one whose last node is retired still names its control host
        raise InputError("the site has no nodes. Pass the one that site.yml builds from the inventory.")
    if problems := find_problems(site):
        raise InputError("\n".join(f"{each.node or 'the site'}: {each.message}" for each in problems))


def load_site(controller: Controller, site: Site) -> bool:
    check_site(site)
    if site == controller.fleet.layout.site:
        return False
    return controller.change(decisions.load_site(controller.fleet, site), "The inventory changed.")


def enroll(controller: Controller, name: str, verdict: str, curves: tuple[Curve, ...] | None = None) -> bool:
    """With no `curves`, those that the node had stay."""
    controller.require_known(name)
    if reason := controller.fatal_event(name):
        raise RackwrightError(
            f"{name}: not enrolled. It is out of service, because {reason}. "
            "Run site.yml, which tests it again."
        )
    member = controller.fleet.members.get(name)
    if (member is None or member.state != "enrolled") and not (
        clearance := controller.clearance(name)
    ).cleared:
        waiting = f"It waits for {listing(clearance.waiting_for)} to confirm lower limits."
        raise RackwrightError(f"{name}: not cleared, so not enrolled. {clearance.problem or waiting}")
    if curves is None:
        curves = member.curves if member else ()
    fleet = decisions.set_membership(controller.fleet, name, Membership("enrolled", verdict, curves))
    return controller.change(fleet, "Enrolled.", name)


def withdraw(controller: Controller, name: str, reason: str) -> bool:
    controller.require_known(name)
    return controller.change(decisions.withdraw(controller.fleet, name, reason), f"Withdrawn: {reason}", name)


def forget(controller: Controller, name: str) -> bool:
    controller.require_known(name)
    if controller.fresh_report(name):
        raise RackwrightError(f"{name}: its agent is still reporting. Power the node off first.")
    controller.drop_reports(name)
    fleet = decisions.forget(controller.fleet, name)
    return controller.change(fleet, "An operator confirmed that it is off.", name)


def release(controller: Controller, name: str) -> bool:
    """A retired node is off. It leaves the inventory and the books in one change."""
    fleet = controller.fleet
    if controller.fresh_report(name):
        raise RackwrightError(f"{name}: its agent is still reporting. Power the node off first.")
    controller.drop_reports(name)
    if name not in fleet.layout.gpus:
        return False
    return controller.change(decisions.release(fleet, name), "Retired and off, so its watts are free.", name)


def set_budget(controller: Controller, group: str, budget_watts: float | None) -> bool:
    """For every hour, in place of the inventory's. None returns to that."""
    require_group(controller, group, acts=budget_watts is not None)
    layout = controller.fleet.layout
    if budget_watts is not None and budget_watts < (least_watts := layout.least_budget_watts(group)):
        raise InputError(
            f"{group}: with every card at its floor it takes a budget of {least_watts} W. "
            f"For {budget_watts:g} W work has to stop: "
            f"`rackwright power emergency enter {group} --watts {budget_watts:g}`."
        )
    said = f"{budget_watts:g} W" if budget_watts else "the inventory's again"
    budgets_watts = _with(layout.controls.budgets_watts, group, budget_watts)
    return _control(controller, f"The budget of {group} is {said}.", budgets_watts=budgets_watts)


def set_maintenance(controller: Controller, name: str, reason: str | None) -> bool:
    """Its workloads stop, and it lends but does not borrow. None ends that."""
    controller.require_known(name)
    maintenance = _with(controller.fleet.layout.controls.maintenance, name, reason)
    said = "Out of maintenance." if reason is None else f"In maintenance: {reason}"
    return _control(controller, said, name, maintenance=maintenance)


def set_emergency(controller: Controller, group: str, emergency: Emergency | None) -> bool:
    """None leaves it. Stopped work then starts again, one node at a time."""
    require_group(controller, group, acts=emergency is not None)
    said = f"{group} has left its emergency."
    if emergency:
        budget = f"{emergency.budget_watts:g} W" if emergency.budget_watts else "its floors"
        stop = ", and all work stops" if emergency.stops_everything else ""
        said = f"{group} is in an emergency ({emergency.cause}), at {budget}{stop}."
    emergencies = _with(controller.fleet.layout.controls.emergencies, group, emergency)
    return _control(controller, said, emergencies=emergencies)


def tighten(controller: Controller, circuit: str, unexplained_watts: float | None) -> bool:
    """Count a load on the circuit that the inventory does not explain. None ends that."""
    layout = controller.fleet.layout
    if circuit not in layout.site.circuits:
        raise InputError(f"{circuit}: there is no such circuit. Circuits: {listing(layout.site.circuits)}.")
    said = f"Circuit {circuit} " + (
        f"is tightened by {unexplained_watts:g} W." if unexplained_watts else "is no longer tightened."
    )
    tightened_watts = _with(layout.controls.tightened_watts, circuit, unexplained_watts or None)
    return _control(controller, said, tightened_watts=tightened_watts)


def require_group(controller: Controller, name: str, *, acts: bool) -> None:
    groups = controller.fleet.layout.site.groups
    if name not in groups:
        raise InputError(f"{name}: there is no such power group. Groups: {listing(groups) or 'none'}.")
    if acts and groups[name].mode == "observe":
        raise RackwrightError(
            f"{name}: it is in mode observe, so nothing was changed. Set `mode: static` or `dynamic` "
            "and run site.yml, or try the change with `rackwright power what-if`."
        )


def _control(controller: Controller, said: str, node: str | None = None, **fields: Any) -> bool:
    fleet = controller.fleet
    controls = replace(fleet.layout.controls, **fields)
    return controller.change(decisions.set_controls(fleet, controls), said, node)


def _with(mapping: Mapping[str, _Value], key: str, value: _Value | None) -> dict[str, _Value]:
    return {each: held for each, held in {**mapping, key: value}.items() if held is not None}
