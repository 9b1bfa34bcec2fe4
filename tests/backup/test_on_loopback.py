"""A restore from an old backup beside the old controller, with real processes on the simulated driver."""

import json
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from plugins.modules.backup_survey import controller_of
from qual.errors import RackwrightError
from rackwright.backup.content import Places, Request, Survey
from rackwright.backup.recovery import obstacles
from rackwright.backup.restoring import restore
from rackwright.backup.snapshot import take
from rackwright.power.controller import authority
from tests.power.rig import ControllerProgram, Rig, eventually
from tests.site.sites import one_circuit_site

pytestmark = pytest.mark.slow


@pytest.fixture
def hosts():
    # Not tmp_path: a socket's path must be short.
    with tempfile.TemporaryDirectory() as folder, closing(Rig(Path(folder))) as rig:
        new = ControllerProgram(Path(folder, "new"))
        shutil.rmtree(new.config)
        with closing(new.reservation):
            try:
                yield rig, new
            finally:
                new.kill()


def places(controller):
    return Places(controller.config, controller.state, controller.folder / "keys", controller.folder / "kept")


def survey(agent, old):
    ca = agent.credentials.ca.read_text()
    return Survey(
        trusted_ca=ca,
        node_certificate=agent.credentials.certificate.read_text(),
        revocation_list=(old.config / "revoked.crl").read_text(),
        share=(agent.state / "share.json").read_text(),
        **controller_of((agent.config / "agent.json").read_text(), ca),
    )


def move(agent, controller):
    settings = json.loads((agent.config / "agent.json").read_text())
    settings["controller"]["port"] = controller.port
    (agent.config / "agent.json").write_text(json.dumps(settings))


def clearance(controller, name, wait_seconds=0):
    return controller.ask("/clearance", node=name, wait_seconds=wait_seconds)


def test_the_fleet_moves_to_a_restored_controller_and_no_limit_rises(hosts):
    rig, new = hosts
    old, site = rig.controller, one_circuit_site("a", "b", watts=3900)
    old.serve()
    old.load(one_circuit_site("a", watts=3900))
    a, leaver = rig.agent("a"), old.certify_operator(rig.folder / "pat")
    a.run()
    assert clearance(old, "a", 60)["limits_watts"] == [450] * 4
    old.ask("/enroll", node="a", verdict="pass")
    content = take(places(old))

    old.load(site)
    b = rig.agent("b")
    b.run()
    eventually(lambda: a.limits() == b.limits() == {398})
    old("revoke", "--operator", "pat")

    def in_the_way():
        surveys = {"a": survey(a, old), "b": survey(b, old)}
        return list(
            obstacles(content, ("new", Survey()), surveys, replace_ca=False, old_controller_is_off=False)
        )

    assert f"still answers the nodes at 127.0.0.1:{old.port}" in in_the_way()[0]
    old.kill()
    assert in_the_way() == []
    surveys = {"a": survey(a, old), "b": survey(b, old)}
    restore(Request(content=content, site=site, surveys=surveys), places(new), new.kill)
    authority.initialize(new.config, -1)
    new.serve()
    move(a, new)
    old.serve()  # someone has mended the old machine, and b still looks there

    def holds_until(condition):
        def step():
            assert a.limits() == b.limits() == {398}
            return condition()

        eventually(step)

    holds_until(lambda: clearance(new, "a")["problem"] is None and clearance(old, "b")["problem"] is None)
    assert clearance(new, "a")["waiting_for"] == ["b"]
    move(b, new)
    old.kill()
    holds_until(lambda: all(clearance(new, name)["cleared"] for name in "ab"))
    assert new.ask("/v1/status")["groups"]["rack1"]["members"] == ["a"]
    with pytest.raises(RackwrightError, match="revoked"):
        new.ask("/v1/status", leaver)
