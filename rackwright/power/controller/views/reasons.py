"""Why a GPU is at its limit: the reason now, and the events that led there."""

import re
from collections.abc import Iterator
from typing import Any

from qual.errors import InputError
from rackwright.power.controller.clearance import PARKED
from rackwright.power.controller.controller import Controller
from rackwright.power.controller.event_log import EventLog
from rackwright.power.controller.views.nodes import card_status, throttles
from rackwright.power.messages import CardReport
from rackwright.words import listing

_LIMIT_EVENTS, _NODE_EVENTS, _SITE_EVENTS = 10, 5, 5


def why(controller: Controller, log: EventLog, node: str, gpu: int | None) -> dict[str, Any]:
    controller.require_known(node)
    numbers = range(len(controller.fleet.layout.gpus[node]))
    if gpu is not None and gpu not in numbers:
        raise InputError(f"{node}: it has no GPU {gpu}. Its GPUs are numbered 0 to {numbers[-1]}.")
    return {
        "format": 1,
        "node": node,
        "gpus": [_gpu(controller, node, number) for number in (numbers if gpu is None else [gpu])],
        "notes": list(_node_notes(controller, node)),
        "events": _history(controller, log, node, gpu),
    }


def _gpu(controller: Controller, name: str, number: int) -> dict[str, Any]:
    report, account = controller.fresh_report(name), controller.fleet.accounts.get(name)
    card, would_watts = report.card(number) if report else None, controller.would_watts(name)
    ledger = controller.ledger
    at = ledger.grid.slices[name].start + number
    gpu = ledger.grid.gpus[at]
    share_watts = account.share.limits_watts[number] if account else None
    counted_watts = float(ledger.possible_watts(controller.clocks.seconds())[at])
    told_watts = float(ledger.ordered_watts[at]) or share_watts
    because = controller.reason(name, number)
    if card and told_watts:
        sentences = list(_card_sentences(card, told_watts, counted_watts, because))
    else:
        unknown = "The node's report has no card of this number" if report else "Its node is silent"
        planned_watts = controller.fleet.target_of(name)[number]
        told = f"It was told {told_watts:g} W" if told_watts else f"It is to get {planned_watts} W"
        sentences = [
            f"{unknown}, so its limit is not known, and it counts at {counted_watts:g} W.",
            f"{told}, because {because}.",
        ]
    if not ledger.grid.enabled[at]:
        sentences.append("It is disabled, so it neither lends nor borrows.")
    if share_watts and share_watts < (safe_watts := controller.fleet.layout.safe_shares.watts[gpu]):
        makes_room = controller.fleet.target_watts[gpu] < safe_watts
        cause = (
            "makes room for a card out of hand" if makes_room else "waits for its neighbours to be lowered"
        )
        sentences.append(f"Its share is {share_watts} W and not {safe_watts} W, since it {cause}.")
    if would_watts:
        sentences.append(
            f"Its group is only observed. In mode dynamic it would have {would_watts[number]:g} W."
        )
    readings = card_status(card, would_watts, fresh=True) if card else {}
    return {
        "number": number,
        **{key: readings.get(key) for key in ("name", "limit_watts", "draw_watts", "utilization_percent")},
        "share_watts": share_watts,
        "counted_watts": counted_watts,
        "reason": " ".join(sentences),
    }


def _card_sentences(card: CardReport, told_watts: float, counted_watts: float, because: str) -> Iterator[str]:
    limit_watts = card.limit_watts
    cause = _cause_on_the_node(card, told_watts, counted_watts)
    if cause is None:
        yield f"It is at {limit_watts:g} W, because {because}."
    else:
        yield f"It is at {limit_watts:g} W, because {cause}." if limit_watts else f"{cause}."
        yield f"It was told {told_watts:g} W, because {because}."
    if held_back_by := throttles(card.reasons or 0):
        yield f"Its clocks are held down by {' and '.join(held_back_by)}."


def _cause_on_the_node(card: CardReport, told_watts: float, counted_watts: float) -> str | None:
    """None if it is where the controller put it."""
    limit_watts, granted_watts = card.limit_watts, card.granted_watts or told_watts
    if not limit_watts:
        return f"Its limit cannot be read, so it is out of hand and counts at {counted_watts:g} W"
    if limit_watts > granted_watts:
        return "it is out of hand: the agent cannot lower it, so it counts as it is"
    if limit_watts == told_watts:
        return None
    if card.ceiling_watts and limit_watts < granted_watts:
        return f"a test on the node asks for no more than {card.ceiling_watts:g} W"
    if limit_watts == card.min_watts and limit_watts > told_watts:
        return "the card goes no lower"
    if limit_watts == card.max_watts and limit_watts < told_watts:
        return "the card goes no higher"
    if limit_watts < granted_watts:
        return "the card does not take a higher limit from its agent"
    return "its agent has not confirmed the newest order yet"


def _node_notes(controller: Controller, name: str) -> Iterator[str]:
    layout, heard = controller.fleet.layout, controller.heard(name)
    group = layout.whole_site.nodes[name].group or ""
    if (reason := layout.controls.maintenance.get(name)) is not None:
        yield f"It is in maintenance, so it runs no work and borrows nothing: {reason}"
    if (reason := layout.shed.parked.get(name)) is not None:
        yield f"It is parked, so it runs no work and its neighbours have its watts: {reason}"
    elif parked := [each for each in layout.nodes_of(group) if each in layout.shed.parked]:
        yield f"Parked in its group, and so counted at idle draw once stopped: {listing(parked)}."
    if name in layout.controls.awaiting_restart - layout.shed.halted:
        yield "Its work was stopped for an emergency or a trial, and waits for its turn to start again."
    if group in controller.tenures.silent(controller.clocks.seconds()):
        yield "Its group is in a drill and gets no leases or loans, so those that it holds run out."
    if heard and not controller.fresh_report(name):
        yield f"Its last report came {heard.age_seconds:.0f} s ago."
    if (problem := controller.clearance(name).problem) and problem != PARKED:
        yield problem


def _history(controller: Controller, log: EventLog, name: str, gpu: int | None) -> list[dict[str, Any]]:
    """Each sort has its own room, so that many small changes hide no large one."""
    site = controller.fleet.layout.whole_site
    node = site.nodes[name]
    above = {circuit for feed in node.feeds.values() for circuit in site.path_to_source(feed)}
    words = "|".join(map(re.escape, ["The inventory", *above, *filter(None, [node.group])]))
    about_the_node = re.compile(rf"(?<![\w-])({words})(?![\w-])")
    events = [
        *log.recent(name, gpu, _LIMIT_EVENTS, ["limit", "would"]),
        *log.recent(name, gpu, _NODE_EVENTS, ["share", "policy", "alert"]),
        *log.recent(name, gpu, _NODE_EVENTS, ["problem"]),
        *[each for each in log.about_no_node() if about_the_node.search(each["text"])][-_SITE_EVENTS:],
    ]
    return sorted(events, key=lambda each: each["id"])
