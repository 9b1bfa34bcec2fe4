"""What the owner of a trial can tell the controller. Each returns whether the policy changed."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from qual.errors import InputError, RackwrightError
from rackwright.power.controller import decisions
from rackwright.power.controller.commands import require_group
from rackwright.power.controller.controller import Controller
from rackwright.power.controller.events import Event
from rackwright.power.controller.tenures import Tenure
from rackwright.power.controller.trial_policy import Trial
from rackwright.words import listing


def begin(
    controller: Controller,
    group: str,
    owner: str,
    trial: Trial,
    term_seconds: float,
    operator: str | None = None,
) -> bool:
    """For the owner of the running trial it is a change, so a request may be repeated."""
    require_group(controller, group, acts=False)
    running = _running(controller, group)
    if running and running.owner != owner:
        raise _taken(controller, group, running)
    _require_members(controller, group, trial.parked)
    layout = controller.fleet.layout
    if reason := layout.bar_to_trials(group):
        raise RackwrightError(f"{group}: no trial can begin, because {reason}. Change that first.")
    if reason := layout.shortfall(group, trial):
        raise InputError(f"{group}: the trial is refused, because {reason}. Ask for a smaller cut.")
    before = controller.fleet
    tenure = Tenure(owner, operator, term_seconds, controller.clocks.seconds() + term_seconds)
    controls = replace(layout.controls, trials={**layout.controls.trials, group: trial})
    try:
        return controller.change(decisions.set_controls(before, controls), f"A trial of {group}: {trial}.")
    finally:
        # The trial may be stored even though the shares that follow from it are not.
        if controller.fleet.layout.controls.trials.get(group) == trial:
            controller.tenures.running[group] = tenure


def change(controller: Controller, group: str, owner: str, trial: Trial, term_seconds: float) -> bool:
    return begin(controller, group, owner, trial, term_seconds, _owned(controller, group, owner).operator)


def renew(controller: Controller, group: str, owner: str) -> bool:
    tenure = _owned(controller, group, owner)
    tenure.ends_at_seconds = controller.clocks.seconds() + tenure.term_seconds
    return False


def silence(controller: Controller, group: str, owner: str, seconds: float) -> bool:
    """A drill: the group gets no grant for so long, and its agents must end their leases themselves."""
    tenure, now_seconds = _owned(controller, group, owner), controller.clocks.seconds()
    if seconds and (reason := controller.need_for_grants(group)):
        raise RackwrightError(f"{group}: no drill can begin, because {reason}. Try again when that is over.")
    renew(controller, group, owner)
    was_silent, tenure.silent_until_seconds = now_seconds < tenure.silent_until_seconds, now_seconds + seconds
    if seconds:
        controller.record(Event("policy", f"A drill: {group} gets no leases or loans for {seconds:g} s."))
    elif was_silent:
        controller.record(Event("policy", f"The drill in {group} is over."))
    return bool(seconds) or was_silent


def end(controller: Controller, group: str, owner: str, keep_parked: Mapping[str, str] | None = None) -> bool:
    """`keep_parked`, from node to reason, takes the place of those that were kept parked in the group."""
    require_group(controller, group, acts=False)
    running = _running(controller, group)
    if keep_parked is None and (running is None or running.owner != owner):
        return False
    _owned(controller, group, owner)
    fleet, said = controller.fleet, f"The trial of {group} has ended."
    if keep_parked is not None:
        _require_members(controller, group, keep_parked)
        # Before the trial ends, or those that stay parked would join the queue for a restart.
        fleet = decisions.keep_parked(fleet, group, keep_parked)
        said += f" Kept parked: {listing(keep_parked) or 'none'}."
    return controller.change(decisions.end_trial(fleet, group), said)


def release(controller: Controller, group: str) -> bool:
    """The nodes that a trial left parked start again, one at a time."""
    require_group(controller, group, acts=False)
    if running := _running(controller, group):
        raise _taken(controller, group, running)
    fleet = decisions.keep_parked(controller.fleet, group, {})
    return controller.change(fleet, f"The parked nodes of {group} are released.")


def _running(controller: Controller, group: str) -> Tenure | None:
    controller.end_lapsed_trials()
    return controller.tenures.running.get(group)


def _owned(controller: Controller, group: str, owner: str) -> Tenure:
    require_group(controller, group, acts=False)
    running = _running(controller, group)
    if running is None or running.owner != owner:
        reason = controller.tenures.why_gone(group, owner)
        raise RackwrightError(f"{group}: the trial is over, because {reason}. Begin it again.")
    return running


def _taken(controller: Controller, group: str, running: Tenure) -> RackwrightError:
    left_seconds = running.ends_at_seconds - controller.clocks.seconds()
    return RackwrightError(
        f"{group}: {running.operator or 'someone else'} is running a trial of it. Wait for that to end. "
        f"If its command was killed, it ends by itself in {left_seconds:.0f} s."
    )


def _require_members(controller: Controller, group: str, names: Collection[str]) -> None:
    members = controller.fleet.layout.nodes_of(group)
    if strangers := sorted(set(names).difference(members)):
        raise InputError(f"{listing(strangers)}: not in group {group}. Its nodes: {listing(members)}.")
