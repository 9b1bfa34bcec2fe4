"""What every supply, node, group and circuit should draw at the wall, from the agents' readings. No I/O."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from rackwright.power.controller.controller import Controller
from rackwright.power.controller.fleet import Layout
from rackwright.power.messages import Report
from rackwright.site.wall import supply_wall_watts

SupplyId = tuple[str, str]  # node, and the supply's label
_Key = TypeVar("_Key")


@dataclass(frozen=True, slots=True)
class Load:
    model_watts: float = 0  # a card with no fresh reading counts at the most that it may hold
    reported_watts: float = 0  # without such cards, and without the hosts of silent nodes
    cards_watts: float = 0  # only what cards have reported: the least that a meter can show

    def __add__(self, other: "Load") -> "Load":
        return Load(
            self.model_watts + other.model_watts,
            self.reported_watts + other.reported_watts,
            self.cards_watts + other.cards_watts,
        )

    @property
    def is_complete(self) -> bool:
        return self.model_watts == self.reported_watts


@dataclass(frozen=True)
class Draw:
    supplies: Mapping[SupplyId, Load]
    nodes: Mapping[str, Load]
    groups: Mapping[str, Load]
    circuits: Mapping[str, Load]  # with other loads and the circuits below, and without any tightening


def _readings_watts(report: Report) -> dict[int | None, float | None]:
    """A disabled card that is known to be gone draws nothing."""
    cards = report.cards or ()
    all_are_known = report.unanswered == 0 and all(card.number is not None for card in cards)
    gone = report.share.disabled_gpus if report.share and all_are_known else ()
    return {**dict.fromkeys(gone, 0.0), **{card.number: card.draw_watts for card in cards}}


def modelled_draw(controller: Controller) -> Draw:
    layout, ledger = controller.fleet.layout, controller.ledger
    limits_watts = ledger.possible_watts(controller.clocks.seconds()).tolist()
    readings_watts = {
        name: _readings_watts(report) for name in layout.gpus if (report := controller.fresh_report(name))
    }
    return draw_at_the_wall(layout, readings_watts, lambda name: limits_watts[ledger.grid.slices[name]])


def floors_draw(layout: Layout) -> Draw:
    """With every card at its floor."""
    profiles = {name: node.profile for name, node in layout.whole_site.nodes.items()}
    return draw_at_the_wall(
        layout, {}, lambda name: [profiles[name].power_floor_watts] * profiles[name].gpu_count
    )


def draw_at_the_wall(
    layout: Layout,
    readings_watts: Mapping[str, Mapping[int | None, float | None]],
    otherwise_watts: Callable[[str], Sequence[float]],
) -> Draw:
    """`readings_watts` is by node and GPU number, and leaves out the nodes that are silent."""
    site = layout.site
    supplies: dict[SupplyId, Load] = {}
    nodes: dict[str, Load] = {}
    groups = dict.fromkeys(site.groups, Load())
    fed = {name: Load(each.other_load_watts, each.other_load_watts) for name, each in site.circuits.items()}
    for name, node in layout.whole_site.nodes.items():
        profile, readings, limits_watts = node.profile, readings_watts.get(name, {}), otherwise_watts(name)
        for label, supply in profile.supplies.items():
            cards_watts = sum(readings.get(number) or 0 for number in supply.gpus)
            unread_watts = sum(limits_watts[number] for number in supply.gpus if readings.get(number) is None)
            load = supplies[name, label] = Load(
                supply_wall_watts(profile, cards_watts + unread_watts, hosts=supply.host),
                supply_wall_watts(profile, cards_watts, hosts=supply.host and name in readings_watts),
                supply_wall_watts(profile, cards_watts, hosts=0),
            )
            _charge(nodes, name, load)
            if label in node.feeds:
                _charge(fed, node.feeds[label], load)
        if node.group:
            _charge(groups, node.group, nodes[name])
    circuits = dict.fromkeys(site.circuits, Load())
    for name, load in fed.items():
        for upstream in site.path_to_source(name):
            _charge(circuits, upstream, load)
    return Draw(supplies, nodes, groups, circuits)


def _charge(loads: dict[_Key, Load], key: _Key, load: Load) -> None:
    loads[key] = loads[key] + load if key in loads else load
