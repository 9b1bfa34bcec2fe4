"""When a node is accepted, and what its report says. The figures are made up."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from qual.errors import RackwrightError
from qual.measurements.host import Board, Dimm, Disk, Host, Port
from qual.profile import builtin_profiles
from qual.settings import Level, RunSettings
from qual.verdicts import judge
from rackwright.provision.state import Gpu, NodeState, Package
from rackwright.shipping.acceptance import accept, set_aside, write_acceptance
from rackwright.shipping.records import Inspection, Nic, Survey, Trace
from rackwright.shipping.verification import Order, boot_faults, why_soak
from tests.qual.records import gpu, node

DRIVER = "590.48.01"
NOW = datetime(2026, 5, 2, tzinfo=UTC)
ORDER = Order(builtin_profiles()["rtx4090x4"], DRIVER, 28_800, 329, "circuit L1")
HOST = Host(
    boot_id="second",
    board=Board(name="<b>board</b>", serial="BOARD-1"),
    dimms=[Dimm(size_mib=65536, serial="DIMM-1")],
    disks=[Disk(name="sda", kind="sata", size_bytes=512 * 10**9, serial="DISK-1")],
    ports=[Port(name="eno1", up=True)],
)
SURVEY = Survey(
    host=HOST,
    gpu_serials={"GPU-0": "CARD-0", "GPU-1": None, "GPU-2": None, "GPU-3": None},
    nics=[Nic(name="eno1", mac="02:00:00:00:00:01", serial=None)],
    system="Ubuntu",
    boot_unit_state="active",
    report_sha256=None,
)
CLEAN = Inspection(found=[], left=[], files_searched=900, login="admin", host_keys=[])


def soak(*gpus):
    """Judged as a plain run, since the made-up measurements are not eight hours' worth."""
    cards = gpus or [gpu() for _ in range(4)]
    for card in cards:
        card.name = "NVIDIA GeForce RTX 4090 (simulated)"
    report = judge(node(*cards))
    report.measurements.host = HOST
    report.measurements.settings = RunSettings(
        level=Level.soak, duration_seconds=28_800, profile=ORDER.profile, power_limit_watts=329
    )
    return report


def rebooted(limit_watts=450, held=True, cards=4, driver=DRIVER):
    card = {"name": "", "limit_watts": limit_watts, "persistent": True, "driver_version": driver}
    return NodeState(
        **dict.fromkeys(("platform", "architecture", "python", "running_kernel", "next_kernel"), "x"),
        packages={"libnvidia-compute": Package(version=f"{DRIVER}-1", held=held)},
        loaded_driver=driver,
        running_kernel_driver=driver,
        gpus=[Gpu(bus_id=str(number), uuid=f"GPU-{number}", **card) for number in range(cards)],
    )


def survey(**changes):
    return SURVEY.model_copy(update=changes)


def test_the_report_has_serial_numbers_and_says_where_there_are_none(tmp_path):
    write_acceptance(accept(soak(), rebooted(), SURVEY, CLEAN, ORDER, NOW), tmp_path)
    stored, page = (
        json.loads((tmp_path / "acceptance.json").read_text()),
        (tmp_path / "acceptance.html").read_text(),
    )
    assert [part["serial"] for part in stored["parts"] if part["serial"]] == [
        "BOARD-1",
        "CARD-0",
        "DIMM-1",
        "DISK-1",
    ]
    assert all(bool(part["serial"]) != bool(part["no_serial_because"]) for part in stored["parts"])
    assert (stored["format"], stored["soak"]["limit_watts"], stored["boot_limit_watts"]) == (1, 329, 450)
    for text in (
        "GeForce cards tell none",
        "GPU-3",
        "02:00:00:00:00:01",
        "(simulated)",
        "8 h at 329 W",
        "&lt;b&gt;",
    ):
        assert text in page
    assert "not soaked at 450 W" in page
    assert "circuit L1" in page


def test_parts_that_cannot_be_listed_are_not_passed_over():
    report = soak()
    report.measurements.host = Host()
    parts = accept(report, rebooted(), survey(host=Host(), nics=[]), CLEAN, ORDER, NOW).parts
    assert [part.kind for part in parts if "listed" in (part.no_serial_because or "")] == [
        "memory",
        "disk",
        "nic",
    ]


def unfinished():
    report = soak()
    report.measurements.unfinished_step = "burn"
    return report


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"soak": soak(gpu(), gpu(), gpu(), gpu(tflops=100))}, "did not pass"),
        ({"soak": unfinished()}, "did not pass"),
        ({"survey": survey(gpu_serials={"GPU-0": None})}, "its GPUs"),
        ({"survey": survey(host=HOST.model_copy(update={"dimms": []}))}, "other parts"),
        ({"survey": survey(host=HOST.model_copy(update={"board": Board(serial="2")}))}, "other parts"),
        ({"order": replace(ORDER, profile=ORDER.profile.model_copy(update={"driver": "595.84"}))}, "driver"),
        ({"order": replace(ORDER, soak_seconds=30_000)}, "shorter"),
        ({"order": replace(ORDER, soak_watts=450)}, "lower limit"),
        ({"now": NOW + timedelta(days=7)}, "days old"),
    ],
)
def test_a_soak_speaks_only_for_the_machine_that_passed_it(change, says):
    given = {"soak": soak(), "survey": SURVEY, "order": ORDER, "now": NOW}
    assert why_soak(**given) is None
    with pytest.raises(RackwrightError, match=says):
        accept(node=rebooted(), inspection=CLEAN, **given | change)


@pytest.mark.parametrize("seconds", [7, 8, 100, 3601, 28_800])
def test_a_soak_is_as_long_as_was_asked_though_qual_rounds_its_parts(seconds):
    report = soak()
    stored_seconds = RunSettings(level=Level.soak, duration_seconds=seconds).effort.load_seconds
    report.measurements.settings = report.measurements.settings.model_copy(
        update={"duration_seconds": stored_seconds}
    )
    assert why_soak(report, SURVEY, replace(ORDER, soak_seconds=seconds), NOW) is None


def test_something_of_the_sites_means_no_acceptance():
    inspection = CLEAN.model_copy(update={"found": [Trace(place="/root/key", what="a private key")]})
    with pytest.raises(RackwrightError, match=r"/root/key \(a private key\).*ship_keep"):
        accept(soak(), rebooted(), SURVEY, inspection, ORDER, NOW)


@pytest.mark.parametrize(
    ("state", "seen", "boot_before", "says"),
    [
        (rebooted(), SURVEY, "second", "has rebooted"),
        (rebooted(), survey(boot_unit_state="inactive"), "first", "is inactive"),
        (rebooted(limit_watts=480), SURVEY, "first", "does not hold 450 W"),
        (rebooted(limit_watts=None), SURVEY, "first", "does not hold 450 W"),
        (rebooted(cards=3), SURVEY, "first", "3 of 4"),
        (rebooted(held=False), SURVEY, "first", "not held"),
        (rebooted(driver="595.84"), SURVEY, "first", "should run driver"),
    ],
)
def test_the_reboot_must_show_the_limit_and_the_held_driver(state, seen, boot_before, says):
    assert list(boot_faults(rebooted(), SURVEY, ORDER, "first")) == []
    (fault,) = boot_faults(state, seen, ORDER, boot_before)
    assert says in fault


def test_an_earlier_acceptance_is_set_aside_and_kept(tmp_path):
    assert not set_aside(tmp_path / "new", NOW)
    write_acceptance(accept(soak(), rebooted(), SURVEY, CLEAN, ORDER, NOW), tmp_path)
    assert set_aside(tmp_path, NOW)
    assert (len(list(tmp_path.glob("acceptance.*"))), len(list(tmp_path.glob("earlier/*/*")))) == (0, 2)
