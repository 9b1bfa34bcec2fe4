"""The controller's part in a retirement."""

from contextlib import closing

import pytest

from qual.errors import InputError, RackwrightError
from rackwright.power.controller import commands, views
from rackwright.power.controller.certified import Certified
from rackwright.power.controller.retired import Retired
from rackwright.power.tls import Credentials, Identity
from tests.power.rack import Rack
from tests.site.sites import headrooms, one_circuit_site

WITHOUT_D = one_circuit_site(*"abc").model_copy(update={"retired": ("d",)})


@pytest.mark.parametrize("has_departed", [False, True])
def test_watts_are_given_away_only_once_the_node_is_off(has_departed):
    site = one_circuit_site(*"abcd")
    rack = Rack(site)
    for name in "abc":
        rack.want(name, 600)
    commands.set_maintenance(rack.controller, "d", "fan")
    if has_departed:
        rack.load(WITHOUT_D)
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
    assert not commands.load_site(rack.controller, WITHOUT_D)


def test_a_node_that_never_held_a_share_keeps_its_watts_through_an_interrupted_retirement():
    rack = Rack(one_circuit_site(*"abc"))
    commands.load_site(rack.controller, one_circuit_site(*"abcd"))
    rack.load(WITHOUT_D)
    rack.run(3)
    assert (rack.limits("abc"), views.status(rack.controller, {})["nodes"]["d"]["state"]) == (
        {398},
        "departed",
    )
    commands.release(rack.controller, "d")
    rack.load(WITHOUT_D.model_copy(update={"control": "ctl"}))
    rack.run(3)
    assert rack.limits("abc") == {450}


@pytest.mark.parametrize("lower_watts", [[450, 300], [300] * 4])
def test_a_node_that_would_boot_above_its_new_share_is_not_reinstated(tmp_path, lower_watts):
    retired = Retired(tmp_path)
    for name in ("dead", "erased", "cleaned"):
        retired.add(name, [450, 400])
    retired.note_cleaned("cleaned")
    with pytest.raises(RackwrightError, match="reinstate_erased=dead"):
        retired.remove("dead", lower_watts)
    assert retired.remove("dead", [450, 400])
    assert retired.remove("erased", None)
    assert retired.remove("cleaned", lower_watts)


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
    assert not controller.load(site.model_copy(update={"nodes": {}, "retired": ("a",)}))["changed"]
    with closing(controller.connect()) as connection:
        assert b"rackwright_circuit_limit_watts" in connection.ask("GET", "/metrics")

    refusal = controller.attempt("load-site", stdin=site.model_dump_json())
    assert (refusal.returncode, "reinstate_nodes=a" in refusal.stderr) == (2, True)
    for each in (rig.folder / "a").iterdir():
        each.unlink()
    with pytest.raises(InputError, match="a: retired"):
        certify()

    assert "retired dead" in controller.attempt("reinstate", "a", "--share-watts", 300).stderr
    assert controller("reinstate", "a", "--share-watts", 450) == {"changed": True}
    certify()
    assert controller("load-site", stdin=site.model_dump_json())["changed"]
    assert len(Certified(controller.config).revoked_keys()) == 1
