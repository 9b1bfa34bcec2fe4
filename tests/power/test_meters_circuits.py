from random import Random

import pytest
from pydantic import ValidationError

from rackwright.power.meters.excess import Excess
from rackwright.power.meters.model import Load, modelled_draw
from rackwright.power.meters.nut import Missing
from rackwright.power.meters.readings import Readings, questions
from rackwright.site.devices import Meter
from rackwright.site.model import Circuit, Group
from tests.power.metered_rack import STALE, MeteredRack
from tests.power.miswired import PHASES, three_phase_site

DEVICE = {"name": "pdu", "host": "pdu.invalid"}
QUICK = {"persist_seconds": 6, "calm_seconds": 15, "lag_seconds": 2}
IDLE_PHASE_WATTS = (200 + 4 * 20) / 0.92


def with_circuit(site, name, **fields):
    circuit = site.circuits[name].model_copy(update=fields)
    return site.model_copy(update={"circuits": site.circuits | {name: circuit}})


@pytest.fixture
def rack():
    """Something that nobody declared draws 4,000 W on L1."""
    rack = MeteredRack(three_phase_site(3, **QUICK))
    rack.foreign_watts["L1"] = 4000
    rack.run(12)
    assert rack.controls.tightened_watts == {"L1": 4050}
    return rack


@pytest.mark.parametrize(
    ("fields", "cure"),
    [
        ({"variable": "ups.load"}, "ends in .realpower"),
        ({"variable": "input.current.nominal"}, "ends in .realpower"),
        ({"variable": "input.current\nFSD pdu.current"}, "ends in .realpower"),
        ({"name": "pdu@pdu.invalid"}, "without @host"),
        ({"host": "pdu.invalid:3493"}, "A port goes in `port`"),
        ({"host": "pdu..invalid"}, "name or address"),
        ({"voltage_variable": "input.voltage"}, "not in amps"),
        ({"power_factor": 0.9}, "in watts already"),
    ],
)
def test_a_meter_that_cannot_work_is_refused_with_the_cure(fields, cure):
    with pytest.raises(ValidationError, match=cure):
        Meter(**DEVICE | {"variable": "input.realpower"} | fields)


@pytest.mark.parametrize(
    ("fields", "text", "expected"),
    [
        ({"variable": "x.realpower"}, "01200.5", 1200.5),
        ({"variable": "x.realpower"}, "0", 0),
        ({"variable": "x.power", "power_factor": 0.9}, "1000", 900),
        ({"variable": "x.current"}, "10.0", 2300),
        ({"variable": "x.current", "voltage_variable": "a.voltage"}, "10", 2400),
        ({"variable": "x.current", "voltage_variable": "b.voltage"}, "10", "no mains voltage"),
        ({"variable": "x.current", "voltage_variable": "c.voltage"}, "10", "stale"),
        ({"variable": "x.current"}, "65535", "far more than"),
        *[({"variable": "x.power"}, text, "no reading") for text in ("nan", "inf", "-1", "", "1,2", "1e9")],
    ],
)
def test_a_value_becomes_watts_or_a_problem(fields, text, expected):
    meter, readings = Meter(**DEVICE | fields), Readings()
    circuit = Circuit(volts=230, amps=32)
    readings.take(meter, {meter.variable: text, "a.voltage": "240", "b.voltage": "0", "c.voltage": STALE}, 0)
    reading = readings.metered(circuit, meter, 1)
    assert expected in reading.problem if isinstance(expected, str) else reading.watts == expected
    assert isinstance(readings.metered(circuit, meter, 10), Missing)


def test_circuits_on_one_device_share_a_connection():
    assert list(questions(three_phase_site(1)).values()) == [{f"input.{each}.realpower" for each in PHASES}]


def test_the_model_counts_what_is_not_read_at_its_limit():
    rack = MeteredRack(with_circuit(three_phase_site(3), "L3", other_load_watts=300))
    rack.run()
    draw = modelled_draw(rack.controller)
    assert draw.circuits["mains"].model_watts == pytest.approx(3 * IDLE_PHASE_WATTS + 300)
    assert draw.groups["rack1"].model_watts == pytest.approx(3 * IDLE_PHASE_WATTS)
    rack.cut_off = {"node0"}
    rack.run(6)
    draw = modelled_draw(rack.controller)
    assert draw.nodes["node0"].model_watts == pytest.approx((200 + 4 * 450) / 0.92)
    assert [draw.circuits[each].is_complete for each in PHASES] == [False, False, True]


def tightenings(seed, foreign_watts, true_lag_seconds=5):
    """Each change in half an hour of load that jumps every 15 s, under the default settings."""
    random, excess = Random(seed), Excess(Meter(**DEVICE, variable="x.realpower"), 5888)
    models_watts, changes = [2000] * true_lag_seconds, [0]
    for now in range(1800):
        models_watts.append(random.uniform(1500, 4500) if random.random() < 1 / 15 else models_watts[-1])
        measured_watts = 1.02 * models_watts[-1 - true_lag_seconds] + foreign_watts(now) + random.gauss(0, 40)
        excess.take(measured_watts, Load(models_watts[-1], models_watts[-1], 1000), now)
        if (watts := excess.wanted_watts(changes[-1], 0)) != changes[-1]:
            changes.append(watts)
    return changes[1:]


@pytest.mark.parametrize("seed", range(3))
def test_jumping_load_and_a_lagging_meter_neither_tighten_nor_flap(seed):
    assert tightenings(seed, lambda _: 0) == []
    assert tightenings(seed, lambda now: 2000 * (now % 300 < 20)) == []
    steady = tightenings(seed, lambda _: 1000)
    assert 1 <= len(steady) <= 2
    assert 1000 <= steady[-1] <= 1200
    cycling = tightenings(seed, lambda now: 1000 * (now % 240 < 120))
    assert 1 <= len(cycling) <= 2
    ended = tightenings(seed, lambda now: 1000 * (now < 600))
    assert len(ended) <= 4
    assert ended[-1] == 0


def test_unexplained_load_lowers_the_circuits_cards_until_it_has_been_calm(rack):
    assert rack.nodes["node0"].limits == [372, 372, 450, 450]
    assert "Circuit L1 has drawn about 4050 W more" in rack.warnings
    assert rack.watch.status()["circuits"]["L1"] == {
        "measured_watts": pytest.approx(IDLE_PHASE_WATTS + 4000, abs=0.1),
        "model_watts": pytest.approx(IDLE_PHASE_WATTS, abs=0.1),
        "problem": None,
    }
    rack.want("node0", 450)
    rack.run(25)
    rack.foreign_watts.clear()
    rack.run(15)
    assert rack.controls.tightened_watts == {"L1": 4050}
    rack.run(10)
    assert (rack.controls.tightened_watts, rack.warnings, rack.limits(["node0"])) == ({}, "", {450})
    assert (len(rack.said("policy", "Circuit L1")), len(rack.said("alert"))) == (2, 1)


@pytest.mark.parametrize(("shown", "warning"), [(STALE, "stale"), ("nan", "no reading"), ("0", "shows less")])
def test_a_meter_that_fails_keeps_the_tightening(rack, shown, warning):
    rack.want("node0", 450)
    rack.shown["L1"] = shown
    rack.run(35)
    assert rack.controls.tightened_watts == {"L1": 4050}
    assert warning in rack.warnings
    assert rack.watch.status()["circuits"]["L1"]["measured_watts"] == (0 if shown == "0" else None)


def test_a_silent_node_neither_causes_nor_ends_a_tightening(rack):
    rack.want("node0", 450)
    rack.cut_off = {"node0"}
    rack.run(35)
    assert rack.controls.tightened_watts == {"L1": 4050}


def test_a_restart_picks_the_tightening_up_and_needs_a_whole_calm_time(rack):
    rack.foreign_watts.clear()
    rack.start_controller()
    rack.run(14)
    assert "4050 W more" in rack.warnings
    rack.run(12)
    assert rack.controls.tightened_watts == {}


def test_the_tightening_goes_with_the_meter(rack):
    rack.load(with_circuit(rack.fleet.layout.site, "L1", meter=None))
    rack.run()
    assert rack.controls.tightened_watts == {}


def test_a_load_that_is_declared_afterwards_ends_the_tightening(rack):
    rack.load(with_circuit(rack.fleet.layout.site, "L1", other_load_watts=4000))
    rack.foreign_watts.clear()
    rack.run(2)
    assert rack.controls.tightened_watts == {}


def test_a_load_that_two_meters_see_counts_once():
    mains = Meter(**DEVICE, variable="input.realpower", **QUICK)
    rack = MeteredRack(with_circuit(three_phase_site(3, **QUICK), "mains", meter=mains))
    rack.foreign_watts["L1"] = 9000
    rack.run(12)
    assert rack.controls.tightened_watts == {"L1": 5888, "mains": 3150}
    assert "even with every card at its floor" in rack.warnings


def test_a_circuit_of_an_observed_group_only_gets_a_record():
    rack = MeteredRack(three_phase_site(3, group=Group(mode="observe"), **QUICK))
    rack.foreign_watts["L1"] = 4000
    rack.run(15)
    assert (rack.controls.tightened_watts, rack.limits(rack.nodes)) == ({}, {450})
    assert rack.said("would", "Circuit") == ["Circuit L1 would be tightened by 4050 W."]
