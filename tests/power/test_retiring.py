"""The controller's part in a retirement."""

from contextlib import closing

import pytest

from rackwright.errors import InputError, RackwrightError
from rackwright.power.controller import commands, views
from rackwright.power.controller.certified import Certified
from rackwright.power.tls import Credentials, Identity
from tests.power.rack import Rack
from tests.site.sites import headrooms, one_circuit_site


@pytest.mark.parametrize("has_departed", [False, True])
def test_watts_are_given_away_only_once_the_node_is_off(has_departed):
    site = one_circuit_site(*"abcd")
    rack = Rack(site)
    for name in "abc":
        rack.want(name, 600)
    commands.set_maintenance(rack.controller, "d", "fan")
    if has_departed:
        rack.load(one_circuit_site(*"abc"))
    rack.run(3)
    with pytest.raises(RackwrightError, match="still reporting"):
        commands.release(rack.controller, "d")
    rack.run(60, only="abc")
    left = headrooms(site, {name: node.limits for name, node in rack.nodes.items()})
    assert (rack.limits("abc"), min(watts for watts, _ in left.values()) >= 0) == ({398}, True)

    del rack.nodes["d"]
    assert [commands.release(rack.controller, "d") for _ in range(2)] == [True, False]
    rack.run(3)
    assert rack.limits("abc") == {450}
    assert list(views.status(rack.controller, {})["nodes"]) == ["a", "b", "c"]
    assert not commands.load_site(rack.controller, one_circuit_site(*"abc"))


@pytest.mark.slow
def test_the_last_node_is_retired_stays_so_and_is_reinstated(rig):
    controller, site = rig.controller, one_circuit_site("a").model_copy(update={"control": "ctl"})

    def certify():
        controller.certify(Credentials.in_folder(rig.folder / "a", "node"), Identity("node", "a"))

    controller.load(site)
    certify()
    assert controller("retire", "a") == {"changed": True}
    assert len(Certified(controller.config).revoked_keys()) == 1
    assert list(controller.ask("/v1/status")["nodes"]) == ["a"], "it may still be on"
    assert controller("retire", "a", "--powered-off") == {"changed": True}
    assert controller.ask("/v1/status")["nodes"] == {}
    assert not controller.load(site.model_copy(update={"nodes": {}}))["changed"]
    with closing(controller.connect()) as connection:
        assert b"rackwright_circuit_limit_watts" in connection.ask("GET", "/metrics")

    refusal = controller.attempt("load-site", stdin=site.model_dump_json())
    assert (refusal.returncode, "reinstate_nodes=a" in refusal.stderr) == (2, True)
    for each in (rig.folder / "a").iterdir():
        each.unlink()
    with pytest.raises(InputError, match="a: retired"):
        certify()

    assert controller("reinstate", "a") == {"changed": True}
    certify()
    assert controller("load-site", stdin=site.model_dump_json())["changed"]
    assert len(Certified(controller.config).revoked_keys()) == 1
