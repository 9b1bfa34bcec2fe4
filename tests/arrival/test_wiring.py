"""The proposed wiring, against every wiring that there is."""

from collections import Counter
from itertools import product
from random import Random

import pytest

from qual.profile import builtin_profiles
from rackwright.arrival.wiring import propose_feeds
from rackwright.site.model import Circuit, Group, Node, Site
from rackwright.site.shares import safe_shares
from tests.site.sites import REFERENCE, headrooms, random_node

PHASES = {name: Circuit(volts=230, amps=32) for name in ("L1", "L2", "L3")}


def node(profile=REFERENCE, group=None, **feeds):
    return Node(profile_name="any", profile=profile, feeds=feeds, group=group)


def wired(site, feeds):
    nodes = {
        name: each.model_copy(update={"feeds": each.feeds | feeds.get(name, {})})
        for name, each in site.nodes.items()
    }
    return site.model_copy(update={"nodes": nodes})


def fullest_first(site):
    """By the tests' own arithmetic."""
    ceilings = {name: [n.profile.power_limit_watts] * n.profile.gpu_count for name, n in site.nodes.items()}
    left, fullness = headrooms(site, ceilings), []
    for name, circuit in site.circuits.items():
        left_watts = left["circuit", name][0]
        room_watts = circuit.limit_watts + (circuit.other_load_watts if left_watts > 0 else 0)
        fullness.append(1 - left_watts / room_watts)
    return sorted(fullness, reverse=True)


def every_wiring(site, outlets):
    def of(each):
        blank = [label for label in each.profile.supplies if label not in each.feeds]
        ways = [dict(zip(blank, way, strict=True)) for way in product(outlets, repeat=len(blank))]
        spreads = [len({*each.feeds.values(), *way.values()}) for way in ways]
        return [way for way, spread in zip(ways, spreads, strict=True) if spread == max(spreads)]

    for ways in product(*map(of, site.nodes.values())):
        yield dict(zip(site.nodes, ways, strict=True))


def small_site(random):
    outlets = [f"C{number}" for number in range(random.randint(1, 3))]
    circuits = {"pdu": Circuit(watts=random.choice([5000, 9000]))}
    for name in outlets:
        circuits[name] = Circuit(
            parent="pdu" if name == "C0" or random.random() < 0.5 else None,
            watts=random.choice([2500, 3680, 7360]),
            other_load_watts=random.choice([0, 0, 300, 1500]),
        )
    nodes = {}
    for number in range(random.randint(2, 4)):
        each = random_node(random, outlets)
        kept = random.choice(["", "", "", "A", "B", "AB"])
        nodes[f"n{number}"] = node(each.profile, **{label: each.feeds[label] for label in kept})
    if random.random() < 0.3:
        nodes = {"n0": nodes["n0"], "big": node(builtin_profiles()["rtx4090x8"])}
    return Site(circuits=circuits, nodes=nodes), outlets


@pytest.mark.parametrize("seed", range(60))
def test_no_wiring_is_more_even_than_the_proposed_one(seed):
    site, outlets = small_site(Random(seed))
    proposed, possible = propose_feeds(site), list(every_wiring(site, outlets))
    assert {name: proposed.get(name, {}) for name in site.nodes} in possible
    best = min([round(each, 6) for each in fullest_first(wired(site, feeds))] for feeds in possible)
    assert fullest_first(wired(site, proposed)) == pytest.approx(best, abs=1e-5)


def test_a_new_rack_rotates_through_the_phases():
    feeds = propose_feeds(Site(circuits=PHASES, nodes={f"n{number}": node() for number in range(6)}))
    for label in "AB":
        assert Counter(each[label] for each in feeds.values()) == {"L1": 2, "L2": 2, "L3": 2}


def test_a_thousand_nodes_leave_the_phases_within_one_supply_of_each_other():
    circuits = {name: Circuit(watts=1_000_000, derate=1) for name in PHASES}
    circuits["L3"] = Circuit(watts=1_000_000, derate=1, other_load_watts=50_000)
    site = Site(circuits=circuits, nodes={f"n{number}": node() for number in range(1000)})
    feeds = propose_feeds(site)
    fullest, _, emptiest = fullest_first(wired(site, feeds))
    assert (fullest - emptiest) * 1_000_000 < 980
    assert all(each["A"] != each["B"] for each in feeds.values())


def test_a_phase_that_other_load_has_filled_gets_nothing_however_full_the_rest_are():
    circuits = PHASES | {"L3": Circuit(volts=230, amps=32, other_load_watts=5800)}
    site = Site(circuits=circuits, nodes={f"n{number}": node() for number in range(10)})
    site = wired(site, propose_feeds(site))
    assert {circuit for each in site.nodes.values() for circuit in each.feeds.values()} == {"L1", "L2"}
    assert min(safe_shares(site).watts.values()) == 220


def test_a_node_keeps_off_the_circuits_of_a_rack_that_stands_apart():
    circuits = {name: Circuit(watts=7360) for name in ("a1", "a2", "a3", "b1", "b2")}
    nodes = {f"a{number}": node(group="a", A="a1", B="a2") for number in range(3)}
    nodes |= {"b": node(group="b", A="b1", B="b2"), "new": node(group="a")}
    site = Site(circuits=circuits, groups={"a": Group(), "b": Group()}, nodes=nodes)
    assert propose_feeds(site) == {"new": {"A": "a3", "B": "a2"}}


def test_a_site_with_no_circuit_or_no_blank_feed_gets_no_proposal():
    assert propose_feeds(Site(nodes={"n": node()})) == {}
    assert propose_feeds(Site(circuits=PHASES, nodes={"n": node(A="L1", B="L1")})) == {}
