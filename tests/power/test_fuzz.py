"""Whatever the parsers are given, they give a result that holds together, or refuse it in a sentence."""

import json
import math
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from qual.errors import InputError, UnavailableError
from rackwright.power.agent.link import read_order
from rackwright.power.controller import metrics, views
from rackwright.power.controller.agents import Agents
from rackwright.power.messages import MAX_CARD_WATTS
from rackwright.power.meters import nut
from rackwright.power.meters.readings import Metered, Readings
from rackwright.power.meters.ups import UpsState, follow
from rackwright.power.watts import MAX_BUDGET_WATTS, parse_watts
from rackwright.power.what_if.answer import answer
from rackwright.power.what_if.inputs import parse_moment, read_demand
from rackwright.site.devices import Meter, Ups
from rackwright.site.model import Circuit
from tests.fuzzing import fuzz
from tests.power.rack import Rack
from tests.site.sites import headrooms, one_circuit_site

SITE = one_circuit_site("a", "b", watts=3300)
NUMBERS = st.one_of(st.integers(-1, 8), st.integers(0, 1200), st.integers(), st.floats(0, 1200), st.floats())
VALUES = NUMBERS | st.none() | st.booleans() | st.text(max_size=5) | st.lists(NUMBERS, max_size=5)


def spliced(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=9).map("".join)


def places_in(tree):
    keys = tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ()
    for key in keys:
        yield tree, key
        yield from places_in(tree[key])


def damaged(message, data):
    """As JSON, with a few values replaced or left out."""
    tree = json.loads(message.model_dump_json())
    for _ in range(data.draw(st.integers(1, 3))):
        places = list(places_in(tree))
        parent, key = places[data.draw(st.integers(0, len(places) - 1))]
        if data.draw(st.integers(0, 4)):
            parent[key] = data.draw(VALUES)
        else:
            del parent[key]
    return json.dumps(tree).encode()


def lending_rack():
    rack = Rack(SITE)
    rack.want("a", 450)
    rack.run(6)
    return rack


@fuzz(100)
@given(spliced("0", "15", "000", "999999", ".", ",", " ", "\xa0", "kW", "w", "-", "e9", "\u212a"))
def test_watts(text):
    with suppress(InputError):
        watts = parse_watts(text)
        assert 0 < watts <= MAX_BUDGET_WATTS
        assert parse_watts(f"{watts:.6f} W") == watts


@fuzz(100)
@given(
    st.dictionaries(st.sampled_from("aabbc"), VALUES | st.lists(NUMBERS, min_size=4, max_size=4)).map(
        json.dumps
    )
    | spliced('{"a": ', '"b": ', "450", "[", "]", "}", ", ", "\n", "!!int ", "0x", "9" * 2500, "[" * 2000)
)
def test_a_demand_file(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "demand.json").write_text(text)
    try:
        demand = read_demand(path, SITE)
    except InputError as error:
        lines = str(error).split("\n")
        assert all(line.startswith(str(path)) and line.isprintable() for line in lines)
        return
    assert all(len(each) == 4 and 0 <= min(each) <= max(each) <= MAX_CARD_WATTS for each in demand.values())
    nodes = answer(SITE, demand, {}, parse_moment(None), None)["nodes"]
    limits = {name: node["limits_watts"] for name, node in nodes.items()}
    assert min(left for left, _ in headrooms(SITE, limits).values()) > -0.001


@fuzz(100)
@given(
    st.sampled_from(['VAR ups input.current "%s"\n', "ERR %s\n", "%s"]),
    spliced("1", "30", ".", "-", "e9", "OL", "OB", "LB", "FSD", " ", '"', "\\", "{", "DATA-STALE"),
)
def test_a_line_from_nut(frame, text):
    meter, readings = Meter(name="ups", host="nut.invalid", variable="input.current"), Readings()
    with suppress(nut.NotNutError):
        value = nut.parse_answer((frame % text).encode(), meter.name, meter.variable)
        readings.take(meter, {meter.variable: value}, 0)
        reading = readings.metered(Circuit(volts=230, amps=32), meter, 0)
        if isinstance(reading, Metered):
            assert math.isclose(reading.watts, float(value) * 230)
        else:
            assert reading.problem.isprintable()
    state = follow(UpsState(), text, Ups(name="ups", host="nut.invalid"), 0)
    assert (state.source in ("battery", "low_battery")) <= ("OB" in text.upper())


@fuzz(40)
@given(st.data())
def test_a_report_raises_no_limit_beyond_what_fits(data):
    rack = lending_rack()
    name = data.draw(st.sampled_from("ab"))
    with suppress(InputError):
        Agents(rack.controller, lambda: None).take(name, damaged(rack.nodes[name].round(), data))
    for each, order in rack.controller.step().items():
        rack.nodes[each].round(order)
    json.dumps(views.status(rack.controller, {}), allow_nan=False)
    assert metrics.render(rack.controller, {})
    rack.run(2)
    limits = {name: node.limits for name, node in rack.nodes.items()}
    assert min(left for left, _ in headrooms(SITE, limits).values()) > -0.001


@fuzz(40)
@given(st.data())
def test_an_order_leaves_every_card_in_hand(data):
    rack = lending_rack()
    node = rack.nodes["a"]
    grant = node.keeper.terms.grant
    grant = grant.model_copy(update={"receipt": grant.receipt.model_copy(update={"serial": 10**6})})
    with suppress(UnavailableError):
        order = read_order(damaged(rack.controller.order("a", grant), data), "control.invalid")
        assert [card.obeys for card in node.round(order).cards] == [True] * 4
