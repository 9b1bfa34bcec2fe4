import pytest

from rackwright.power.controller.admission import believable, objection
from rackwright.power.controller.agents import Agents
from rackwright.power.controller.gate import BURST_MESSAGES, MESSAGES_PER_SECOND, Allowance
from rackwright.power.messages import Asker, CardReport, Receipt, Report, Share
from tests.power.rack import Rack
from tests.site.sites import REFERENCE, one_circuit_site

ISSUED = Share(epoch=1_800_000_000_000, version=7, limits_watts=(329,) * 4)


def cards(count=4, **fields):
    healthy = {"number": None, "name": "RTX 4090", "limit_watts": 329, "min_watts": 150, "max_watts": 600}
    return tuple(CardReport(**{"bus_id": str(index), **healthy, **fields}) for index in range(count))


def share(**fields):
    return ISSUED.model_copy(update=fields)


def judge(issued=ISSUED, profile=REFERENCE, **fields):
    return objection(Report(**{"share": ISSUED, "cards": cards(), **fields}), profile, issued)


FAULTY = {
    "stuck at 600 W": {"cards": cards(limit_watts=600, draw_watts=680)},
    "unlocked firmware": {"cards": cards(max_watts=1000)},
    "unreadable": {"cards": cards(limit_watts=None, min_watts=None, max_watts=None)},
    "ten cards": {"cards": cards(10)},
    "all missing": {"cards": (), "unanswered": 4},
    "no driver": {"cards": None, "share": None},
    "a share from a lost register": {"issued": None},
    "a large card in a small profile": {
        "cards": cards(max_watts=700),
        "profile": REFERENCE.model_copy(update={"gpu": "unlisted", "power_limit_watts": 72}),
    },
    "a share issued at the bound": {"share": share(version=2**40 + 1), "issued": share(version=2**40 + 1)},
}
ABSURD = {
    "many cards": ({"cards": cards(13)}, "13 cards"),
    "many unanswered": ({"unanswered": 60}, "64 cards"),
    "one bus ID": ({"cards": cards(bus_id="x")}, "bus ID"),
    "last version": ({"share": share(version=2**63 - 1)}, "no controller issued"),
    "far epoch": ({"share": share(epoch=2**62), "issued": None}, "no controller issued"),
    "huge share": ({"share": share(version=8, limits_watts=(9000,))}, "9000 W"),
    "unasked grant": ({"receipt": Receipt(life=1, serial=1)}, "cannot have asked"),
    "far clock": ({"asker": Asker(nonce=1, at_seconds=1e300)}, "centuries"),
}


@pytest.mark.parametrize("case", FAULTY)
def test_a_faulty_node_is_heard(case):
    assert judge(**FAULTY[case]) is None
    report = Report(share=ISSUED, cards=FAULTY[case].get("cards"))
    assert believable(report, FAULTY[case].get("profile", REFERENCE)) is report


@pytest.mark.parametrize(
    "readings",
    [
        *({f"{each}_watts": 5000} for each in ("limit", "min", "max", "draw", "share", "granted", "ceiling")),
        {"min_watts": 601, "max_watts": 600},
    ],
)
def test_an_impossible_reading_is_unknown_and_spoils_no_other(readings):
    report = Report(share=ISSUED, cards=cards(1, **readings) + cards()[1:])
    assert objection(report, REFERENCE, ISSUED) is None
    assert believable(report, REFERENCE).cards == cards(1, **dict.fromkeys(readings)) + cards()[1:]


def test_a_card_with_an_impossible_limit_counts_at_its_maximum():
    rack = Rack(one_circuit_site("a", "b"))
    card = rack.nodes["a"].cards[1]
    card.limit_watts, card.ignores_limit = 5000, True
    assert Agents(rack.controller, lambda: None).take("a", rack.nodes["a"].round().model_dump_json())
    rack.controller.step()
    assert (rack.fleet.accounts["a"].counted_watts[1], rack.fleet.accounts["a"].stuck) == (600, {1})


@pytest.mark.parametrize("case", ABSURD)
def test_an_absurd_report_is_refused(case):
    fields, phrase = ABSURD[case]
    assert phrase in judge(**fields)


def test_an_allowance_refills_to_a_burst_and_no_further():
    now_seconds = 0
    allowance = Allowance(lambda: now_seconds)

    def passed(length=1000):
        return sum(allowance.spend_on(length) for _ in range(1000))

    now_seconds = 3600
    assert passed() == BURST_MESSAGES
    now_seconds += 1
    allowance.expect_answer()
    assert passed() == MESSAGES_PER_SECOND + 1
    now_seconds += 1
    assert passed(100_000) == 1
