import pytest

from rackwright.provision.summary import Outcome, Setback, limit_changes, setbacks_of, summary_text
from rackwright.serving.replicas.records import Shown
from tests.provision.nodes import gpu, node


def test_a_node_that_got_no_limits_is_pointed_out():
    stopped = Setback(kind="failed", stage="check", detail="No.")
    outcomes = [
        Outcome("high", node(driver="590.48.01"), [stopped], share_watts=[450]),
        Outcome("fine", node(driver="590.48.01"), [], share_watts=[500]),
    ]
    text = summary_text(outcomes, check_mode=False)
    assert "high is above its share of 450 W" in text
    assert "fine is above" not in text
    assert "1 of 2 nodes passed" in text


@pytest.mark.parametrize(
    ("highest_lease_watts", "setbacks", "exceeds"),
    [
        (500, [], False),
        (450, [], True),
        (500, [Setback(kind="failed", stage="limit", detail="Stuck.")], True),
    ],
)
def test_a_lease_is_no_excess(highest_lease_watts, setbacks, exceeds):
    state = node(driver="590.48.01", share_watts=[329])
    assert Outcome("a", state, setbacks, [329], highest_lease_watts).exceeds_its_share == exceeds


@pytest.mark.parametrize(
    ("shares_watts", "known", "exceeds"),
    [
        ([300, 450], {"bound_bus_ids": ["a", "b"]}, False),
        ([450, 300], {"bound_bus_ids": ["a", "b"]}, True),
        ([450, 300], {}, True),
        ([450, 450], {}, False),
    ],
)
def test_the_card_after_a_lost_one_is_held_to_its_own_share(shares_watts, known, exceeds):
    state = node(
        driver="590.48.01", gpus=[gpu().model_copy(update={"bus_id": "b", "limit_watts": 450})], **known
    )
    assert Outcome("a", state, [], shares_watts).exceeds_its_share == exceeds


def test_a_change_of_limits_is_told_from_the_share_and_not_from_a_lease():
    def told(**fields):
        return limit_changes(
            node(driver="590.48.01", **fields), {"safe_limits_watts": [329], "reason": "why"}
        )

    assert told() == "500 W to 329 W (why)"
    assert told(share_watts=[450]) == "450 W to 329 W (why)"
    assert told(share_watts=[329]) == told(share_watts=[200], under_operators_budget=True) == ""


def test_the_table_shows_what_a_node_serves_and_that_it_is_degraded():
    sizes = {"engine": "vllm", "tensor_parallel": 1, "pipeline_parallel": 1, "context_tokens": 16}
    replicas = [
        Shown(model="chat", slot=0, gpus=(0, 1), ready=True, figures=None, **sizes),
        Shown(model="code", slot=2, gpus=(2,), ready=False, figures=None, **sizes),
    ]
    state = node(driver="590.48.01", in_service=True)
    outcome = Outcome("a", state, [], [500], disabled_gpus=[3], replicas=replicas, left_out=["No room."])
    text = summary_text([outcome], check_mode=False)
    assert "yes, degraded  chat (0+1), code (2, down)" in text
    assert "a is degraded: GPU 3 is disabled.\na: No room.\n1 of 1 nodes passed" in text


@pytest.mark.parametrize(("facts", "stage"), [({}, "check"), ({"site_stage_reached": "limit"}, "limit")])
def test_a_lost_connection_is_the_last_setback(facts, stage):
    known = facts | {"site_setbacks": [{"kind": "deferred", "stage": "check", "detail": "Busy."}]}
    assert [each.line("a") for each in setbacks_of(known, connected=True)] == ["a deferred at check: Busy."]
    assert [each.line("a") for each in setbacks_of(known, connected=False)] == [
        "a deferred at check: Busy.",
        f"a unreachable at {stage}: The connection was lost. "
        "Check the node's power and network, and run again.",
    ]
