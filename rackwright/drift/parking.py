"""The shares that parked nodes account for, worked out without the controller."""

from collections.abc import Mapping

from qual.errors import UnavailableError
from rackwright.drift.survey import Answer
from rackwright.power.controller.controls import Controls
from rackwright.power.controller.fleet import Fleet, Layout
from rackwright.site.model import Node, Site


def shares_with_parking(site: Site, answers: Mapping[str, Answer]) -> dict[str, tuple[int, ...]]:
    """By node. Empty if none of those that answered is parked."""
    parked = {name: "" for name, answer in answers.items() if _is_parked(answer, site.nodes[name])}
    if not parked:
        return {}
    fleet = Fleet(epoch=0, layout=Layout(site, controls=Controls(parked=parked)))
    return {name: fleet.target_of(name) for name in answers}


def _is_parked(answer: Answer, node: Node) -> bool:
    """Its agent is told the same as in maintenance, where it would keep its share."""
    try:
        share = answer.state().stored_share
    except UnavailableError:
        return False
    if share is None or share.stop != "maintenance" or node.group is None:
        return False
    return set(share.limits_watts) == {node.profile.power_floor_watts}
