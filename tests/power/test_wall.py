from random import Random

import pytest

from qual.errors import InputError
from rackwright.power.controller import commands
from rackwright.power.messages import Emergency
from rackwright.site.constraints import site_constraints
from rackwright.site.model import Site
from rackwright.site.wall import wall_watts
from tests.power.rack import Rack
from tests.site.sites import REFERENCE, one_circuit_site, random_node


@pytest.mark.parametrize("seed", range(10))
def test_a_node_draws_at_the_wall_what_its_constraint_counts(seed):
    node = random_node(Random(seed)).model_copy(update={"budget_watts": 5000, "feeds": {}, "group": None})
    (whole,) = (each for each in site_constraints(Site(nodes={"a": node})) if each.kind == "node")
    counted_watts = whole.load_watts(dict.fromkeys(whole.weights, 300))
    assert wall_watts(node.profile, 300 * node.profile.gpu_count) == pytest.approx(counted_watts)


def test_an_emergency_counts_a_host_on_each_supply_that_may_feed_it():
    supplies = {label: each.model_copy(update={"host": True}) for label, each in REFERENCE.supplies.items()}
    site = one_circuit_site("a", "b")
    node = site.nodes["a"].model_copy(update={"profile": REFERENCE.model_copy(update={"supplies": supplies})})
    rack = Rack(site.model_copy(update={"nodes": {"a": node, "b": node}}))

    # The floors take 2,174 W, and would take 1,740 W with each host counted once.
    with pytest.raises(InputError, match="a budget of 2174 W"):
        commands.set_budget(rack.controller, "rack1", 2000)
    commands.set_emergency(rack.controller, "rack1", Emergency(budget_watts=2000, cause="operator"))
    rack.run(3)
    assert (rack.fleet.layout.shed.stopped, rack.controller.pending()) == ({"b"}, [])
