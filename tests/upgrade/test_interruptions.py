"""A node's steps in the playbook's order, killed before each of their effects."""

import itertools
import os
from dataclasses import asdict

import pytest

from rackwright.drain.files import DrainFiles, Record
from rackwright.packages.errors import PackageError
from rackwright.upgrade.change import Request
from tests.upgrade.fake_node import NEW, NEW_KERNEL, OLD, PIN, FakeNode, Killed

REQUEST = Request(
    "the goal", NEW, ["nvidia-dkms-open"], "6.8.", install=[f"linux-image-{NEW_KERNEL}"], files={PIN: NEW}
)
UPGRADED = (
    {
        "linux-image-6.8.0-90-generic": ("6.8.0-90.90", "ii "),
        f"linux-image-{NEW_KERNEL}": ("1", "ii "),
        "nvidia-dkms-open": (f"{NEW}-1", "hi "),
        "nvidia-modprobe": (f"{NEW}-1", "hi "),
    },
    {"nvidia-modprobe"},
    {PIN: NEW},
    *(NEW_KERNEL, NEW_KERNEL, NEW),
)
FAULTS = ("package fails", "slower", "does not build", "does not load", "models do not start")


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


def move(node, must_qualify):
    node.effect()
    node.serves = False
    applied = node.ask("apply")
    if applied["reboot"]:
        node.effect()
        assert node.modules.get(node.next_kernel) == applied["journal"]["driver"], "it booted with no module"
        node.power_cycle()
    node.ask("confirm")
    if must_qualify:
        node.effect()
        node.report = f"measured with {node.loaded}"


def come_back(node):
    node.effect()
    node.serves = (node.fault, node.loaded) != ("models do not start", NEW)
    node.ask("finish", seconds=1)


def play(node):
    journal = node.ask("survey")["journal"]
    if not journal:
        node.is_online = True
        node.ask("prepare", request=asdict(REQUEST))
    node.is_online = False
    try:
        if journal and journal["goes_back"]:
            raise PackageError("an earlier run's")
        node.ask("begin", goal=REQUEST.goal)
        move(node, must_qualify=True)
        assert node.ask("reports")["baseline"] == f"measured with {OLD}"
        if node.fault == "slower":
            raise PackageError("slower")
        come_back(node)
    except PackageError as error:
        move(node, node.ask("turn_back", failure=str(error))["journal"]["was_tested"])
        come_back(node)


@pytest.mark.parametrize("power_cut", [False, True], ids=["killed", "power cut"])
@pytest.mark.parametrize(
    "fault", [None, *FAULTS[:2], *(pytest.param(each, marks=pytest.mark.exhaustive) for each in FAULTS[2:])]
)
def test_a_run_that_is_killed_anywhere_converges(tmp_path, fault, power_cut):
    for kill_at in itertools.count(1):
        (root := tmp_path / str(kill_at)).mkdir()
        node = FakeNode(root, fault)
        wanted, node.kill_at = node.state() if fault else UPGRADED, kill_at
        try:
            play(node)
        except Killed:
            if power_cut:
                node.power_cycle()
            play(node)
        assert node.state() == wanted, kill_at
        assert node.modules[node.next_kernel] == node.loaded
        assert (node.serves, node.records.journal(), node.report) == (
            True,
            None,
            f"measured with {node.loaded}",
        )
        if node.effects < kill_at:
            break
    assert kill_at > 20


@pytest.mark.parametrize(("fault", "boots"), [(None, 1), *zip(FAULTS, (0, 2, 0, 2, 2), strict=True)])
def test_it_reboots_only_when_it_must(tmp_path, fault, boots):
    node = FakeNode(tmp_path, fault)
    wanted = node.state() if fault else UPGRADED
    play(node)
    assert (node.boots, node.state()) == (boots, wanted)


def test_a_rollback_that_fails_stays_out_of_service_and_is_taken_up_again(tmp_path):
    node = FakeNode(tmp_path, "nothing builds")
    before = node.state()
    with pytest.raises(PackageError, match=f"no module of driver {OLD}"):
        play(node)
    assert (node.serves, node.boots, node.records.journal().phase) == (False, 0, "rolling back")
    node.fault = None
    play(node)
    assert (node.state(), node.serves) == (before, True)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda node: next(node.records.folder.glob("packages/*590*")).write_text("rot"), "or damaged"),
        (lambda node: node.installed.pop("nvidia-modprobe"), "changed since this run made its plan"),
        (lambda node: (node.records.folder / "change.json").write_text('{"format": 1}'), "is damaged"),
        (lambda node: (node.records.folder / "journal.json").write_text('{"format": 2}'), "later Rackwright"),
    ],
)
def test_nothing_begins_without_a_way_back(tmp_path, spoil, complaint):
    node = FakeNode(tmp_path)
    node.ask("prepare", request=asdict(REQUEST))
    spoil(node)
    with pytest.raises(PackageError, match=complaint):
        node.ask("begin", goal=REQUEST.goal)
    assert not (node.records.folder / "baseline.json").exists()


def test_a_rollback_knows_what_ran_before_the_first_drain_although_that_was_undone(tmp_path):
    node, drain, ran = FakeNode(tmp_path), DrainFiles(tmp_path), Record(True, ["trainer.service"])
    node.ask("prepare", request=asdict(REQUEST))
    node.ask("begin", goal=REQUEST.goal)
    drain.save(ran)
    node.ask("apply")
    drain.forget()
    node.ask("turn_back", failure="a replica is down")
    assert drain.record() == ran
