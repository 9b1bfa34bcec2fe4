"""Qualification under a power agent: asking for full power, and judging a run whose limits moved."""

import json

import pytest

from qual import plan
from qual.measurements import PowerRequest, Sample, SweepPoint
from qual.report import Report
from qual.run import borrowing
from qual.run.agent import AgentError, Holdings
from qual.verdicts import judge
from qual.verdicts.digest import digest
from tests.qual.records import gpu, node


class ScriptedAgent:
    """Its cards have a share of 329 W. Each question about full power gets the next of `grants_watts`."""

    def __init__(self, seen, *grants_watts, stuck_watts=None):
        self.wants_full_power, self.ceilings_watts = False, {}
        self._cards = [each.bus_id for each in seen.gpus]
        self._grants_watts, self._stuck_watts = iter(grants_watts), stuck_watts

    def hold(self, ceilings_watts):
        self.ceilings_watts |= ceilings_watts

    def ask(self):
        watts = next(self._grants_watts) if self.wants_full_power else 329
        if isinstance(watts, AgentError):
            raise watts
        return Holdings(
            limits_watts=dict.fromkeys(self._cards, self._stuck_watts or watts),
            shares_watts=dict.fromkeys(self._cards, 329),
            granted_watts=dict.fromkeys(self._cards, watts),
        )


def ask(*grants_watts, profile="rtx4090x4", stuck_watts=None, **settings):
    seen = node(profile=profile)
    seen.settings = seen.settings.model_copy(update=settings)
    agent = ScriptedAgent(seen, *grants_watts, stuck_watts=stuck_watts)
    borrowing.borrow(seen, seen.gpus, agent, lambda: None)
    return seen, agent


def test_it_waits_for_its_turn_and_keeps_asking_for_the_watts():
    seen, agent = ask(200, 400, 450)
    assert seen.power_request.granted
    assert seen.power_request.waited_seconds > 0
    assert agent.wants_full_power
    assert {each.limit_wanted_watts for each in seen.gpus} == set(agent.ceilings_watts.values()) == {450}


@pytest.mark.parametrize("why", [{"power_wait_seconds": 0}, {"stuck_watts": 480}])
def test_it_gives_up_its_turn_and_holds_its_share(why):
    seen, agent = ask(200, **why)
    assert not seen.power_request.granted
    assert not agent.wants_full_power
    assert {each.limit_wanted_watts for each in seen.gpus} == set(agent.ceilings_watts.values()) == {329}
    seen.gpus[0].limit_range_watts, seen.gpus[0].limit_watts = (150, 600), 200  # it still lends
    assert plan.sweep_limits_watts(seen.settings, seen.gpus[0])[0] == 329


@pytest.mark.parametrize(("settings", "watts"), [({"profile": None}, 329), ({"power_limit_watts": 300}, 300)])
def test_it_waits_for_no_more_than_it_will_use(settings, watts):
    seen, agent = ask(329, **settings)
    assert seen.power_request.granted
    assert set(agent.ceilings_watts.values()) == {watts}


def test_an_agent_that_goes_away_leaves_no_word_to_rely_on():
    seen, _ = ask(200, AgentError("it went away"))
    assert seen.power_request.obstacle == "it went away"
    assert {(each.share_watts, each.limit_wanted_watts) for each in seen.gpus} == {(None, None)}


def run_under_agent(start_watts, *, request, wanted_watts=450, **limits_watts):
    """`limits_watts` gives each load's samples. A healthy card does 160 TFLOPS at 450 W, and 135 below."""
    seen = node(*(gpu(watts=start_watts) for _ in range(4)), profile="rtx4090x4")
    seen.agent_installed = seen.limits_held_by_agent = True
    seen.power_request = request
    seen.settings = seen.settings.model_copy(
        update={"observe": request is None, "expected_limits_watts": [329] * 4}
    )
    for card in seen.gpus:
        card.share_watts, card.limit_wanted_watts = request and 329, wanted_watts
        link, card.samples = card.samples[0].link, []
        for step, series in limits_watts.items():
            card.loads[step].tflops = 160 if series[-1] >= 450 else 135
            card.samples += [
                Sample(step=step, seconds=at, limit_watts=watts, power_watts=watts - 4, reasons=4, link=link)
                for at, watts in enumerate(series)
            ]
    return seen


def findings(seen):
    return [(each.verdict, each.check, each.gpu) for each in judge(seen).findings]


GRANTED = PowerRequest(granted=True, waited_seconds=12)
FULL, SHARE = [450] * 4, [329] * 4


def test_a_burn_on_borrowed_watts_passes_and_says_so():
    report = judge(run_under_agent(450, request=GRANTED, gemm=FULL, burn=FULL, cpu_burn=FULL))
    assert report.verdict == "pass"
    assert "run at 450 W, above the safe share of 329 W, after a wait of 12 s" in report.notes[0]


def test_a_burn_at_the_share_warns_and_a_loan_at_its_start_does_not_count():
    request = PowerRequest(waited_seconds=60)
    gemm = [200, *SHARE]
    seen = run_under_agent(200, request=request, wanted_watts=329, gemm=gemm, burn=SHARE, cpu_burn=SHARE)
    report = judge(seen)
    assert findings(seen) == [("warn", "full_power", None)]
    assert (
        "safe share of 329 W, not at 450 W, as the watts did not come within 60 s"
        in report.findings[0].message
    )
    assert report.gpus[0].limit_watts == report.gpus[0].rates["gemm"].limit_watts == 329


def test_a_lost_lease_blames_no_card_and_each_rate_keeps_its_own_limit():
    seen = run_under_agent(450, request=GRANTED, gemm=FULL, burn=[450, 450, 450, 329], cpu_burn=SHARE)
    seen.gpus[0].sweep = [SweepPoint(load="compute", asked_watts=450, limit_watts=450, limit_moved=True)]
    report = judge(seen)
    assert findings(seen) == [("warn", "full_power", None)]
    assert "from 450 W down to 329 W, and burnt at 329 to 450 W" in report.findings[0].message
    rates = report.gpus[0].rates
    assert [rates[each].limit_watts for each in ("gemm", "burn", "cpu_burn")] == [450, 329, 329]
    figures = digest(report).cards[0].figures
    assert figures["gemm"].power_share == 1 > figures["cpu_burn"].power_share
    assert "burn" not in figures, "no card is held to a rate that belongs to no one limit"


def test_a_slow_card_still_fails_when_the_lease_is_lost():
    seen = run_under_agent(450, request=GRANTED, gemm=FULL, burn=SHARE, cpu_burn=SHARE)
    seen.gpus[2].loads["burn"].tflops *= 0.8
    assert ("fail", "burn", 2) in findings(seen)


@pytest.mark.parametrize(
    ("start_watts", "burn", "verdicts"),
    [
        (200, [200, 329, 450, 450], set()),
        (200, [200, 480, 480, 480], {"fail"}),
        (400, FULL, {"incomplete"}),
        (480, FULL, {"fail"}),
    ],
)
def test_an_observer_fails_only_what_no_lease_explains(start_watts, burn, verdicts):
    seen = run_under_agent(start_watts, request=None, wanted_watts=329, burn=burn, cpu_burn=FULL)
    assert {verdict for verdict, _, _ in findings(seen)} == verdicts


def test_a_card_that_rises_above_its_ceiling_fails():
    seen = run_under_agent(329, request=PowerRequest(), wanted_watts=329, burn=[329, 450], cpu_burn=SHARE)
    assert ("fail", "limit", 0) in findings(seen)


def test_a_report_that_knows_nothing_of_borrowing_is_judged_as_it_was():
    report = judge(node(profile="rtx4090x4"))
    new = {"agent_installed", "power_request", "power_wait_seconds", "share_watts", "limit_moved"}
    stored = json.loads(
        report.model_dump_json(), object_hook=lambda fields: {k: v for k, v in fields.items() if k not in new}
    )
    assert judge(Report.model_validate(stored).measurements) == report
