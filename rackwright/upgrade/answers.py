"""The node's answer to each step that the machine that runs Ansible asks for."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

from .change import Change, Request
from .journal import Journal, Records
from .machine import Machine
from .offers import Offers
from .steps import Steps

OpenOffers = Callable[[Request], AbstractContextManager[Offers]]


def answer(
    given: Mapping[str, Any], records: Records, machine: Machine, open_offers: OpenOffers
) -> dict[str, Any]:
    steps = Steps(records, machine)

    def prepare() -> dict[str, Any]:
        request = Request(**given["request"])
        with open_offers(request) as offers:
            change = steps.plan(request, offers)
            if not change.is_empty and not given["check_mode"]:
                steps.prepare(change, offers)
        return {"change": None if change.is_empty else _of_change(change), "report": records.report()}

    def finish() -> dict[str, Any]:
        steps.finish(given["seconds"])
        return {"replicas": machine.replicas_json()}

    work: dict[str, Callable[[], dict[str, Any] | None]] = {
        "survey": lambda: {"ready_slots": machine.ready_slots()},
        "prepare": prepare,
        "begin": lambda: steps.begin(given["goal"]),
        "apply": lambda: {"reboot": steps.apply()},
        "confirm": steps.confirm,
        "reports": lambda: {"baseline": records.baseline(), "report": records.report()},
        "turn_back": lambda: steps.turn_back(given["failure"]),
        "finish": finish,
        "cancel": steps.cancel,
    }
    said = work[given["step"]]() or {}
    if journal := records.journal():
        return said | {"journal": _of_journal(journal), "change": _of_change(journal.change)}
    return said | {"journal": None}


def _of_change(change: Change) -> dict[str, Any]:
    return {"text": change.text, "needs_reboot": change.needs_reboot, "earlier": change.earlier_settings}


def _of_journal(journal: Journal) -> dict[str, Any]:
    return {
        "goal": journal.change.goal,
        "phase": journal.phase,
        "goes_back": journal.goes_back,
        "driver": journal.side.driver,
        "was_tested": journal.was_tested,
        "failure": journal.failure,
        "ready_slots": journal.ready_slots,
    }
