"""Racks whose cables, loads and meters are not what the inventory says, for `verify-wiring`. Simulated."""

from collections import deque
from dataclasses import dataclass
from random import Random

from rackwright.power.controller.fleet import Layout
from rackwright.power.meters.model import draw_at_the_wall
from rackwright.power.meters.readings import Readings
from rackwright.power.meters.trial import Trial
from rackwright.site.devices import Meter
from rackwright.site.model import Circuit, Group, Node, Site
from tests.site.sites import REFERENCE

PHASES = ("L1", "L2", "L3")
IDLE_WATTS, FLOOR_WATTS, SHARE_WATTS = 20, 150, 329


def three_phase_site(node_count, *, quantity="realpower", group=None, unmetered=(), **meter):
    def metered(name):
        if name in unmetered:
            return None
        return Meter(name="pdu", host="pdu.invalid", variable=f"input.{name}.{quantity}", **meter)

    phases = {name: Circuit(parent="mains", volts=230, amps=32, meter=metered(name)) for name in PHASES}
    nodes = {
        f"node{number}": Node(
            profile_name="rtx4090x4",
            profile=REFERENCE,
            feeds={"A": PHASES[number % 3], "B": PHASES[(number + 1) % 3]},
            group="rack1",
        )
        for number in range(node_count)
    }
    return Site(
        circuits={"mains": Circuit(watts=22080), **phases}, groups={"rack1": group or Group()}, nodes=nodes
    )


def wall_watts(site, cables, draws_watts):
    """The true load of each circuit, worked out apart from the product's model."""
    loads_watts = dict.fromkeys(site.circuits, 0.0)
    for name, node in site.nodes.items():
        for label, supply in node.profile.supplies.items():
            watts = sum(draws_watts[name][gpu] for gpu in supply.gpus) + node.profile.host_watts * supply.host
            circuit = cables.get((name, label), node.feeds[label])
            while circuit:
                loads_watts[circuit] += watts / node.profile.supply_efficiency
                circuit = site.circuits[circuit].parent
    return loads_watts


@dataclass(frozen=True)
class Conditions:
    change_seconds: float | None = None  # between changes of each other node's load. None: they are idle
    resolution_amps: float = 0.1
    lag_seconds: int = 5  # the true one; the inventory says 5
    coupling: float = 0  # how far the node's other supply follows the steps
    miswired_share: float = 0.15  # of the other supplies


def outcome(seed, conditions):
    """Of one supply among ten nodes, miswired for odd seeds: right, wrong or undecided, and its seconds."""
    random, site = Random(seed), three_phase_site(10, quantity="current")
    name, label = supply = random.choice(list(site.nodes)), random.choice("AB")
    feeds = {(node, each): feed for node in site.nodes for each, feed in site.nodes[node].feeds.items()}
    cables = {
        each: random.choice([phase for phase in PHASES if phase != feed])
        for each, feed in feeds.items()
        if (seed % 2 if each == supply else random.random() < conditions.miswired_share)
    }
    if seed % 4 == 1:  # its two cables are swapped
        cables |= {(name, "A"): feeds[name, "B"], (name, "B"): feeds[name, "A"]}
    finding, seconds = _run(random, site, supply, cables, conditions)
    if finding.verdict == "undecided":
        return "undecided", seconds
    truth = cables.get(supply, feeds[supply])
    verdict = "confirmed" if truth == feeds[name, label] else "miswired"
    return "right" if (finding.verdict, finding.found_circuit) == (verdict, truth) else "wrong", seconds


def _run(random, site, supply, cables, conditions):
    layout, trial, readings = Layout(site), Trial(site, supply, 0), Readings()
    gains = {phase: random.uniform(0.95, 1.08) for phase in PHASES}  # meter, efficiency and power factor
    own_low_watts = FLOOR_WATTS if conditions.coupling else random.choice([IDLE_WATTS, FLOOR_WATTS])
    levels = deque(["low"] * (4 if own_low_watts == IDLE_WATTS else 1))  # a load takes time to start
    others_watts = dict.fromkeys(site.nodes, IDLE_WATTS)
    # The driver polls at some period, and what it gets is already old. Together they make the lag.
    period = random.randint(1, conditions.lag_seconds)
    history, shown = deque(maxlen=conditions.lag_seconds - period + 1), {}
    for now in range(1, 10_000):
        levels.append(trial.probe.level)
        is_high = levels.popleft() == "high" == trial.probe.level
        for name in site.nodes:
            if conditions.change_seconds and (now == 1 or random.random() < 1 / conditions.change_seconds):
                others_watts[name] = random.choice([IDLE_WATTS, SHARE_WATTS, random.uniform(100, 450)])
        draws_watts = {name: [watts] * 4 for name, watts in others_watts.items()}
        own_watts = SHARE_WATTS if is_high else own_low_watts
        sibling_watts = SHARE_WATTS - conditions.coupling * (SHARE_WATTS - own_watts)
        draws_watts[supply[0]] = [own_watts if gpu in trial.probe.gpus else sibling_watts for gpu in range(4)]
        history.append(wall_watts(site, cables, draws_watts))
        if not shown or now % period == 0:
            for phase in PHASES:
                amps = (history[0][phase] * gains[phase] + random.gauss(0, 25)) / 230
                rounded = round(amps / conditions.resolution_amps) * conditions.resolution_amps
                shown[f"input.{phase}.current"] = f"{max(rounded, 0):.2f}"
        readings.take(site.circuits["L1"].meter, shown, now)
        reported_watts = {
            name: {gpu: watts * random.gauss(1, 0.03) for gpu, watts in enumerate(each)}
            for name, each in draws_watts.items()
        }
        draw = draw_at_the_wall(layout, reported_watts, lambda _: [SHARE_WATTS] * 4)
        if finding := trial.take(readings.of_circuits(site, now), draw, now):
            return finding, now
    raise AssertionError("the trial never ended")


SCENES = {
    "other nodes idle": Conditions(),
    "each node's load changes every 2 min": Conditions(change_seconds=120),
    "each node's load changes every 20 s": Conditions(change_seconds=20),
    "meters show whole amps": Conditions(change_seconds=120, resolution_amps=1),
    "the node's other supply follows by half": Conditions(change_seconds=120, coupling=0.5),
    "the node's other supply follows fully": Conditions(change_seconds=120, coupling=1),
    "meters lag 15 s, declared as 5 s": Conditions(change_seconds=120, lag_seconds=15),
    "meters lag 30 s, declared as 5 s": Conditions(change_seconds=120, lag_seconds=30),
}
