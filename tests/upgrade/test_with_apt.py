"""Both ways of a change, with the real apt and dpkg in a folder."""

import shutil
import tempfile
from pathlib import Path

import pytest

from rackwright.packages.apt import Apt
from rackwright.packages.errors import PackageError
from rackwright.upgrade.change import Boot, Request
from rackwright.upgrade.journal import Records
from rackwright.upgrade.machine import Machine
from rackwright.upgrade.offers import Offers
from rackwright.upgrade.steps import Steps
from tests.packages.debian import Debian, kills_dpkg_once

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("apt-get"), reason="needs apt")]

PIN = "/etc/apt/preferences.d/driver.pref"
OLD, NEW = "1:580.95-0ubuntu1", "590.48.01-1"


class PackagesOnly(Machine):
    """Nothing here reaches this machine's boot loader or units."""

    def boot(self):
        return Boot("1", "6.8.0", "6.8.0", "580.95")

    def module_of(self, kernel):
        return next(each.driver for each in self.packages().values() if each.driver)

    update_initramfs = update_grub = build_module = sync = refresh_containers = lambda *_: None


class Node:
    def __init__(self, debian):
        self.debian, self.apt = debian, Apt(0)
        assert self.apt.root == debian.root
        self.machine = PackagesOnly(self.apt, debian.root)
        self.steps = Steps(Records(debian.root), self.machine)
        self.old = [
            debian.offer("libnvidia-compute-580", OLD),
            debian.offer("nvidia-modprobe", OLD),
            debian.offer("libplain", "1"),
            debian.offer(
                "nvidia-driver-580", OLD, "Depends: libnvidia-compute-580, nvidia-modprobe, libplain"
            ),
        ]
        debian.dpkg("--install", *self.old)
        debian.hold("libnvidia-compute-580", "nvidia-modprobe", "nvidia-driver-580")
        self.machine.mark("auto", ["libnvidia-compute-580", "libplain"])

    def offer_new(self, **scripts):
        self.debian.offer("libplain", "2")
        self.debian.offer("libadded", "1")
        for version in (NEW, "595.84-1"):
            self.debian.offer("nvidia-modprobe", version)
            self.debian.offer("libnvidia-compute", version, "Conflicts: libnvidia-compute-580", **scripts)
            needs = f"Depends: libnvidia-compute (= {version}), libplain (>= 2), libadded"
            self.debian.offer("nvidia-open", version, needs)

    def prepare(self, driver="590.48.01"):
        pin = f"Package: *nvidia*\nPin: version {driver}-*\nPin-Priority: 1001\n"
        request = Request("goal", driver, ["nvidia-open"], files={PIN: pin})
        offers = Offers(self.apt, Path(tempfile.mkdtemp(dir=self.debian.root)), request.files)
        self.steps.prepare(self.steps.plan(request, offers), offers)
        self.steps.begin("goal")
        shutil.rmtree(self.debian.root / "repository")

    def state(self):
        return self.debian.state(), self.machine.automatic(), self.machine.read_file(PIN)


@pytest.fixture
def node(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)  # no dpkg-repack, whatever this machine has
    return Node(Debian(tmp_path, monkeypatch))


def test_names_and_dependencies_change_and_change_back_with_no_repository(node):
    node.offer_new()
    node.debian.withdraw(node.old[0])
    shutil.move(node.old[0], node.apt.archives)
    before = node.state()
    node.prepare()
    assert node.state() == before
    assert node.steps.apply()
    held = dict.fromkeys(("libnvidia-compute", "nvidia-modprobe", "nvidia-open"), f"hi {NEW}")
    assert node.state()[:2] == (
        held | {"libplain": "ii 2", "libadded": "ii 1"},
        {"libnvidia-compute", "libplain", "libadded"},
    )
    node.steps.turn_back("slower")
    assert not node.steps.apply()
    assert node.state() == before


@pytest.mark.parametrize("script", [{"postinst": "exit 1"}, {"preinst": kills_dpkg_once("unpack")}])
def test_a_half_finished_install_is_undone(node, script):
    node.offer_new(**script)
    before = node.state()
    node.prepare()
    with pytest.raises(PackageError, match="The install failed"):
        node.steps.apply()
    assert not node.machine.dpkg_is_sound()
    node.steps.apply()
    assert node.state() == before
    assert node.machine.dpkg_is_sound()


def test_someone_elses_broken_package_does_not_fail_a_rollback(node):
    node.offer_new()
    before = node.debian.state()
    node.prepare()
    node.steps.apply()
    (node.debian.root / "repository").mkdir()
    node.debian.dpkg("--install", node.debian.offer("theirs", postinst="exit 1"))
    node.steps.turn_back("slower")
    node.steps.apply()
    assert node.debian.state() == before | {"theirs": "iF 1"}


def test_what_stands_in_the_way_is_named_and_nothing_changes(node):
    node.offer_new()
    with pytest.raises(PackageError, match=r"apt offers 595.84-1, not 590.44.01"):
        node.prepare("590.44.01")
    node.debian.withdraw(node.old[2])
    with pytest.raises(PackageError, match="no way back: no repository has libplain=1 any more"):
        node.prepare()
    node.debian.dpkg("--install", node.debian.offer("monitor", "1", "Depends: libnvidia-compute-580"))
    before = node.state()
    with pytest.raises(PackageError, match="would also remove monitor"):
        node.prepare()
    assert node.state() == before
