import random

import pytest

from qual.errors import InputError
from rackwright.upgrade.rollout import Member, batch_size, foresee, lost, next_batch, plan_text
from rackwright.upgrade.settings import read_settings


def member(name, standing="due", models=("chat",), goal="595", **more):
    return Member(name, standing, goal, frozenset(models), **more)


def order(members, size=2, canary=""):
    return ["".join(batch.nodes) for batch in foresee(members, size, canary)]


def test_one_canary_goes_first_and_then_batches():
    fleet = [member(name) for name in "abcdef"]
    assert order(fleet) == ["a", "bc", "de", "f"]
    assert order(fleet, canary="d") == ["d", "ab", "ce", "f"]


def test_neither_a_skipped_node_nor_one_that_was_there_counts_as_a_canary():
    assert order([member("a", "skipped"), member("b", "current"), *map(member, "cde")]) == ["c", "de"]


def test_no_other_node_takes_the_place_of_a_named_canary():
    batch = next_batch([member("a", "skipped"), member("b")], 2, "a")
    assert (batch.nodes, "canary a was left out" in batch.halt) == ([], True)


def test_other_versions_get_a_canary_of_their_own():
    assert order([*map(member, "ab"), member("c", goal="600"), member("d", goal="600")]) == ["a", "c", "bd"]


def test_the_canary_is_free_and_not_a_models_only_replica():
    assert order([member("a", is_busy=True), member("b", models=["solo"]), member("c")])[0] == "c"


def test_a_node_that_must_be_rebooted_by_hand_goes_last_and_the_plan_says_so():
    fleet = [member("a", reboots_by_hand=True), *map(member, "bcd")]
    assert order(fleet, size=9) == ["b", "cd", "a"]
    assert "stops with a out of service" in plan_text(fleet, 9, "", "control")


def test_a_models_replicas_do_not_go_together_and_an_only_one_is_told_of():
    fleet = [
        member("a"),
        member("b", models=["code"]),
        member("c", models=["code"]),
        member("d", models=["solo"]),
    ]
    fleet.append(member("e", "current"))
    assert order(fleet, size=9) == ["a", "bd", "c"]
    assert plan_text(fleet, 9, "", "control").count("nobody serves") == 1
    assert "batch: b, d\n    Meanwhile nobody serves solo" in plan_text(fleet, 9, "", "control")


@pytest.mark.parametrize("standing", ["begun", "going back", "unprepared"])
def test_one_node_in_trouble_holds_up_the_rest(standing):
    batch = next_batch([member("a", "upgraded"), member("bad", standing), member("c")], 2)
    assert (batch.nodes, "bad" in batch.halt) == ([], True)


def test_half_done_nodes_are_finished_even_if_another_is_not_prepared():
    assert order([member("a", "unprepared"), member("b"), member("c", "resumable")]) == ["c", ""]


def test_every_node_has_one_turn_and_no_batch_takes_a_model_that_one_node_would_not():
    dice = random.Random(1)
    for _ in range(200):
        fleet = [
            member(str(n), models=dice.sample("wxyz", dice.randint(0, 2))) for n in range(dice.randint(1, 9))
        ]
        size = dice.randint(1, 9)
        batches = [batch.nodes for batch in foresee(fleet, size)]
        assert sorted(name for names in batches for name in names) == [each.name for each in fleet]
        for names in batches:
            assert len(names) <= size
            for model in lost([each for each in fleet if each.name in names], fleet):
                assert sum(model in each.models for each in fleet) == 1


@pytest.mark.parametrize(("setting", "size"), [(3, 3), ("3", 3), ("25%", 2), (" 50 %", 5), ("1%", 1)])
def test_a_batch_is_a_number_or_a_share(setting, size):
    assert batch_size(setting, 10) == size


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("upgrade_batch_size", each) for each in (0, -1, "many", "101%", 1.5, None)),
        *(("upgrade_tolerance_percent", each) for each in (0.07, 100, "nan", "some")),
        ("upgrade_canary", "node1"),
    ],
)
def test_a_bad_setting_is_named(name, value):
    good = {"upgrade_canary": None, "upgrade_batch_size": "25%", "upgrade_tolerance_percent": "7%"}
    assert read_settings(good, ["node01"]).tolerance == 0.07
    with pytest.raises(InputError, match=name):
        read_settings(good | {name: value}, ["node01"])
