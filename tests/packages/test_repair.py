"""Each state is reached as on a real machine: dpkg is killed in the middle, or told to stop there."""

import shutil

import pytest

from rackwright.packages.change import UPGRADE_JOURNAL, Report
from rackwright.packages.errors import LeftAloneError, PackageError
from tests.packages.debian import kills_dpkg_once

OURS, NEWER = "590.48.01-0ubuntu1", "595.84-0ubuntu1"
DRIVER = "libnvidia-compute"


@pytest.fixture
def held_driver(debian):
    debian.dpkg("--install", debian.offer(DRIVER, OURS))
    debian.offer(DRIVER, NEWER)
    debian.hold(DRIVER)


@pytest.mark.parametrize(("script", "left_as"), [("preinst", "iHR 1"), ("postinst", "iF 1")])
def test_a_killed_install_is_finished_in_its_own_version(debian, ask, script, left_as):
    debian.dpkg("--install", debian.offer("theirs", **{script: kills_dpkg_once("theirs")}))
    debian.offer("theirs", "2")
    assert ask(dry_run=True).repaired == ["theirs"]
    assert debian.state() == {"theirs": left_as}
    assert ask().repaired == ["theirs"]
    assert debian.state() == {"theirs": "ii 1"}
    assert ask() == Report()


def test_a_killed_install_of_several_is_finished_with_what_they_need(debian, ask):
    debian.offer("library")
    debian.offer("helper")
    debian.dpkg("--unpack", debian.offer("first", fields="Depends: library"))
    debian.dpkg(
        "--install", debian.offer("second", fields="Depends: helper", preinst=kills_dpkg_once("second"))
    )
    ask()
    assert debian.state() == dict.fromkeys(["first", "second", "helper", "library"], "ii 1")


def test_an_unpacked_package_gets_what_it_needs(debian, ask):
    debian.offer("library")
    debian.dpkg("--unpack", debian.offer("theirs", fields="Depends: library"))
    ask()
    assert debian.state() == {"theirs": "ii 1", "library": "ii 1"}


def test_pending_triggers_run_also_for_a_held_package(debian, ask):
    postinst = '[ "$1" != triggered ] || : >"$DPKG_ROOT/triggered"'
    debian.dpkg("--install", debian.offer("index", triggers="interest pages", postinst=postinst))
    debian.hold("index")
    debian.dpkg("--no-triggers", "--install", debian.offer("page", triggers="activate pages"))
    assert debian.state() == {"index": "ht 1", "page": "iW 1"}
    ask()
    assert debian.state() == {"index": "hi 1", "page": "ii 1"}
    assert (debian.root / "triggered").exists()


def test_a_killed_removal_is_finished_unless_it_is_of_the_driver_in_service(debian, ask):
    for name, version in (("theirs", "1"), (DRIVER, OURS)):
        debian.dpkg("--install", debian.offer(name, version, prerm=kills_dpkg_once(name)))
        debian.dpkg("--remove", name)
    assert debian.state() == {"theirs": "rF 1", DRIVER: f"rF {OURS}"}
    ask(driver_in_service="590.48.01")
    assert debian.state() == {DRIVER: f"ii {OURS}"}


def test_an_interrupted_dpkg_with_whole_packages_is_repaired_even_when_busy(debian, ask):
    (debian.root / "var/lib/dpkg/updates/0000").touch()
    assert ask(work_on_gpus="It is busy.").repaired == ["dpkg's journal"]
    assert ask() == Report()


@pytest.mark.parametrize("script", ["preinst", "postinst"])
def test_a_held_driver_keeps_its_version_and_its_hold(debian, ask, script):
    debian.dpkg("--install", debian.offer(DRIVER, OURS, **{script: kills_dpkg_once(DRIVER)}))
    debian.offer(DRIVER, NEWER)
    debian.hold(DRIVER)
    ask()
    assert debian.state() == {DRIVER: f"hi {OURS}"}


@pytest.mark.parametrize(
    "needs", [f"Depends: {DRIVER} (>= 595)", "Depends: nvidia-open", "Depends: rival", "Depends: nowhere"]
)
def test_nothing_is_removed_and_no_driver_brought_for_someones_package(debian, ask, held_driver, needs):
    debian.offer("nvidia-open", NEWER)
    debian.offer("rival", fields=f"Conflicts: {DRIVER}")
    debian.dpkg("--unpack", debian.offer("theirs", fields=needs))
    before = debian.state()
    with pytest.raises(PackageError, match=r"install of theirs is half finished.*apt would.*dpkg --remove"):
        ask()
    assert debian.state() == before


def test_a_killed_install_that_replaces_the_driver_is_not_finished(debian, ask):
    debian.dpkg("--install", debian.offer(DRIVER, OURS))
    fields = f"Conflicts: {DRIVER}\nReplaces: {DRIVER}"
    debian.dpkg("--install", debian.offer("rival", fields=fields, preinst=kills_dpkg_once("rival")))
    before = debian.state()
    with pytest.raises(PackageError, match=f"dpkg would remove {DRIVER}"):
        ask()
    assert debian.state() == before


def test_someones_half_done_change_of_driver_is_not_finished(debian, ask, held_driver):
    debian.dpkg("--unpack", debian.offer("nvidia-dkms-open", NEWER))
    with pytest.raises(PackageError, match=r"would replace driver 590\.48\.01"):
        ask()
    assert debian.state()["nvidia-dkms-open"] == f"iU {NEWER}"


def test_a_withdrawn_version_comes_from_the_cache_or_gives_way_to_its_successor(debian, ask):
    for name in ("cached", "fixed"):
        file = debian.offer(name, preinst=kills_dpkg_once(name))
        debian.dpkg("--install", file)
        debian.withdraw(file)
        debian.offer(name, "2")
    shutil.copy(debian.root / "repository/cached_1_all.deb", debian.root / "var/cache/apt/archives")
    ask()
    assert debian.state() == {"cached": "ii 1", "fixed": "ii 2"}


def test_a_withdrawn_driver_never_gives_way(debian, ask):
    debian.dpkg("--install", file := debian.offer(DRIVER, OURS, preinst=kills_dpkg_once(DRIVER)))
    debian.withdraw(file)
    debian.offer(DRIVER, NEWER)
    with pytest.raises(PackageError, match="no repository offers it"):
        ask()
    assert debian.state() == {DRIVER: f"iHR {OURS}"}


def test_a_script_that_keeps_failing_is_quoted_and_can_be_rolled_back(debian, ask):
    debian.offer("theirs", "1")
    debian.dpkg("--install", debian.offer("theirs", "2", postinst="echo no licence; exit 1"))
    with pytest.raises(PackageError, match=r"install of theirs cannot be finished: no licence"):
        ask()
    ask(install=["theirs=1"], repair=False)
    assert debian.state() == {"theirs": "ii 1"}


@pytest.mark.parametrize(
    ("name", "work", "waits"),
    [
        ("theirs", "work_on_gpus", True),
        ("docker.io", "work_in_containers", True),
        ("theirs", "work_in_containers", False),
    ],
)
def test_a_repair_waits_for_work_that_it_could_disturb(debian, ask, name, work, waits):
    debian.dpkg("--unpack", debian.offer(name))
    if waits:
        with pytest.raises(LeftAloneError, match="busy with train"):
            ask(**{work: "It is busy with train."})
    else:
        ask(**{work: "It is busy with train."})
    assert debian.state() == {name: "iU 1" if waits else "ii 1"}


def test_in_the_middle_of_an_upgrade_only_the_upgrade_changes_packages(debian, ask):
    debian.dpkg("--unpack", debian.offer(DRIVER, NEWER))
    (debian.root / UPGRADE_JOURNAL).parent.mkdir(parents=True)
    (debian.root / UPGRADE_JOURNAL).touch()
    for request in ({}, {"hold": [DRIVER], "repair": False}):
        with pytest.raises(LeftAloneError, match=r"upgrade\.yml"):
            ask(**request)
    assert debian.state() == {DRIVER: f"iU {NEWER}"}
    ask(for_upgrade=True, driver_in_service="590.48.01")
    assert debian.state() == {DRIVER: f"ii {NEWER}"}
