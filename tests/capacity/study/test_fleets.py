from collections import Counter
from itertools import combinations
from random import Random

import pytest
import yaml

from qual.errors import InputError
from qual.profile import builtin_profiles
from rackwright.capacity.study.fitting import full_limits, static_nodes, uniform_limit, working_gpus
from rackwright.capacity.study.fleets import gpu_count
from rackwright.capacity.study.scope import choose_scope
from rackwright.capacity.study.sizes import Sizes
from rackwright.capacity.study.wiring import advise_wiring
from rackwright.site.model import Group, Site
from tests.capacity.study.studies import fleets_of, node, rack
from tests.site.sites import headrooms, random_site


def fits(site, watts, names=None):
    limits = {name: [watts] * site.nodes[name].profile.gpu_count for name in names or site.nodes}
    return all(left > -0.001 for left, _ in headrooms(site, limits).values())


def test_the_example_holds_seven_at_450_w_and_ten_at_329_w():
    fleets = fleets_of(rack(10))
    assert list(fleets.static.nodes) == list(rack(7).nodes)
    assert fleets.larger == rack(10)
    assert uniform_limit(fleets.larger).watts == 329
    assert fits(fleets.larger, 329)
    assert not fits(fleets.larger, 330)
    assert fits(fleets.sizes.site(fleets.most_at_floors), 150)
    assert not fits(fleets.sizes.site(fleets.most_at_floors + 1), 150)


def test_the_static_fleet_is_not_weakened_by_the_order_of_the_inventory():
    crowded = {f"n{at}": node("L1", "L1") for at in range(3)}
    assert len(fleets_of(rack(0, nodes=crowded | rack(7).nodes)).static.nodes) == 7


@pytest.mark.parametrize("seed", range(10))
def test_no_other_choice_of_nodes_brings_more_gpus_at_the_full_limit(seed):
    site = random_site(Random(seed), 7)
    full = full_limits(site)

    def holds(names):
        limits = {name: [watts for gpu, watts in full.items() if gpu.node == name] for name in names}
        shared = (
            left for key, (left, _) in headrooms(site, limits).items() if key[0] in ("circuit", "group")
        )
        return all(left > -0.001 for left in shared)

    def gpus(names):
        return sum(working_gpus(site.nodes[name]) for name in names)

    choices = (names for count in range(8) for names in combinations(site.nodes, count))
    assert holds(static_nodes(site))
    assert gpus(static_nodes(site)) == max(map(gpus, filter(holds, choices)))


def test_an_inventory_with_room_is_compared_at_the_most_that_fit_and_40_percent_more():
    fleets = fleets_of(rack(4))
    assert (len(fleets.static.nodes), len(fleets.larger.nodes)) == (7, 10)
    assert fits(fleets.static, 450)
    assert "larger fleet is taken as 10" in fleets.notes[0]


@pytest.mark.parametrize(("present", "asked", "static", "larger"), [
    (7, {"add": 3}, 7, 10), (4, {"add": 1}, 5, 5), (4, {"add": 0}, 4, 4),
    (10, {"nodes": 9}, 7, 9), (10, {"nodes": 7}, 7, 7), (10, {"nodes": 2}, 2, 2), (10, {"nodes": 12}, 7, 12),
])  # fmt: skip
def test_the_size_is_as_asked(present, asked, static, larger):
    fleets = fleets_of(rack(present), **asked)
    assert (len(fleets.static.nodes), len(fleets.larger.nodes)) == (static, larger)
    assert fits(fleets.static, 450)
    assert fleets.most_at_full_limit == 7


@pytest.mark.parametrize(("last", "following"), [
    ("node09.a.invalid", "node11.a.invalid"), ("gpu-9", "gpu-10"), ("127.0.0.9", "new1"), ("alpha", "new1"),
])  # fmt: skip
def test_new_nodes_carry_on_the_numbering_past_retired_names(last, following):
    site = rack(0, nodes={last: node()}, retired=("node10.a.invalid",))
    assert list(Sizes(choose_scope(site, None)).site(2).nodes) == [last, following]


def test_another_group_keeps_its_safe_shares():
    groups = {"rack1": Group(budget_watts=16_490), "rack2": Group()}
    site = rack(0, groups=groups, nodes=rack(3).nodes | {"other": node(group="rack2")})
    fleets = fleets_of(site, "rack1", add=6)
    whole = site.model_copy(update={"nodes": site.nodes | fleets.larger.nodes})

    def least_left(watts):
        limits = {name: [watts] * 4 for name in fleets.larger.nodes} | {"other": [450] * 4}
        return min(left for left, _ in headrooms(whole, limits).values())

    watts = uniform_limit(fleets.larger).watts
    assert least_left(watts) >= 0 > least_left(watts + 1)
    assert "other" in fleets.notes[0]


def test_mixed_profiles_and_disabled_cards_count_by_their_working_gpus():
    feeds = dict(zip("ABCD", ("L1", "L2", "L3", "L3"), strict=True))
    big = node(profile_name="rtx4090x8", profile=builtin_profiles()["rtx4090x8"], feeds=feeds)
    fleets = fleets_of(
        rack(0, nodes={"lame": node(disabled_gpus=(1,))} | rack(6).nodes | {"big": big}), add=1
    )
    assert (gpu_count(fleets.static), gpu_count(fleets.larger)) == (28, 3 + 24 + 8 + 4)
    assert "lame" not in fleets.static.nodes
    assert all(
        word in " ".join(fleets.notes) for word in ("Disabled", "profiles differ", "like node06.invalid")
    )


def test_a_node_with_a_small_budget_of_its_own_does_not_lower_the_others():
    fleets = fleets_of(rack(0, nodes=rack(8).nodes | {"small": node("L3", "L1", budget_watts=1200)}))
    uniform = uniform_limit(fleets.larger)
    assert uniform.limits_watts["small", 0] == 226
    assert uniform.watts > 350


def test_a_group_is_studied_as_dynamic_under_its_lowest_budget():
    schedule = {"periods": [{"start": "08:00", "end": "18:00", "budget_watts": 10_000}]}
    fleets = fleets_of(
        rack(7, groups={"rack1": Group(budget_watts=17_000, mode="observe", schedule=schedule)})
    )
    assert fleets.larger.groups == {"rack1": Group(budget_watts=10_000)}
    assert len(fleets.static.nodes) == 4
    assert "mode observe" in fleets.notes[0]


TWO_GROUPS = rack(
    0, groups={"a": Group(), "b": Group(), "c": Group()}, nodes={x: node(group=x) for x in "ab"}
)


@pytest.mark.parametrize(("site", "asked", "message"), [
    (Site(nodes={"n": node(feeds={}, group=None)}), {}, "no wiring and no budget"),
    (rack(10), {"add": 9}, "19 nodes do not fit, even .* floor. At most 18 do.* group rack1"),
    (rack(1, budget_watts=2000), {}, "Not even one node can serve at 450 W.* 2174 W, .* is 1940 W"),
    (TWO_GROUPS, {}, "several power groups: a, b. Name the one to study, as in .* simulate a`"),
    (TWO_GROUPS, {"group": "d"}, "no such power group. Groups: a, b, c"),
    (TWO_GROUPS, {"group": "c"}, "Group c has no GPU node"),
])  # fmt: skip
def test_a_question_with_no_comparison_says_why(site, asked, message):
    with pytest.raises(InputError, match=message):
        fleets_of(site, **asked)


def test_the_pasted_lines_balance_the_phases_and_give_the_loads_shown():
    wiring = advise_wiring(fleets_of(rack(7), add=3))
    pasted = yaml.safe_load("\n".join(each.inventory_line for each in wiring.nodes.values()))
    assert list(pasted) == ["node08.invalid", "node09.invalid", "node10.invalid"]
    site = rack(
        0, nodes=rack(7).nodes | {name: node(feeds=each["power_feeds"]) for name, each in pasted.items()}
    )
    assert Counter(c for each in site.nodes.values() for c in each.feeds.values()) == {
        "L1": 7,
        "L2": 7,
        "L3": 6,
    }
    left = headrooms(site, {name: [wiring.uniform_watts] * 4 for name in site.nodes})
    for load in wiring.loads:
        assert load.limit_watts - load.load_watts == pytest.approx(left[tuple(load.name.split())][0], abs=0.1)


def test_badly_wired_nodes_are_simulated_as_they_are_and_advised_to_move():
    fleets = fleets_of(rack(0, nodes=rack(7).nodes | {f"late{at}": node("L1", "L1") for at in range(3)}))
    wiring = advise_wiring(fleets)
    assert (
        fleets.larger.nodes["late0"].feeds == wiring.nodes["late0"].simulated_feeds == {"A": "L1", "B": "L1"}
    )
    assert uniform_limit(fleets.larger).watts < 250
    assert wiring.uniform_watts == 329


def test_wiring_that_is_as_even_as_can_be_is_left_alone():
    site = fleets_of(rack(7), add=3).larger
    nodes = advise_wiring(fleets_of(site)).nodes
    assert len(nodes) == 3
    assert all(each.feeds == site.nodes[name].feeds for name, each in nodes.items())
