"""Who may be retired, what the inventory remembers of it, and what becomes of the reports."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from pathlib import Path
from shutil import copytree

import pytest

from qual.errors import InputError, RackwrightError
from qual.reports.folders import read_stored_fleet
from rackwright.retirement.reports import archive_reports
from rackwright.retirement.rules import (
    Hosts,
    Sighting,
    await_silence,
    course_for,
    obstacle_to_power_off,
    retiring,
    sign_of_life,
)
from rackwright.site.inventory import read_inventory
from rackwright.site.retired import add_retired, read_retired, remove_retired
from rackwright.site.summary import draw, summarize
from rackwright.site.variables import site_from_variables
from tests.qual import fleets

CHECKOUT = Path(__file__).parents[2]
DAY = date(2026, 1, 2)
NAMES = [f"node{number:02}.example.invalid" for number in range(1, 11)]
HOSTS = Hosts(["a.invalid", "b", "c", "ctl"], in_run=["a.invalid", "b", "ctl"], listed_as_retired=["old"])


@pytest.fixture
def inventory(tmp_path):
    return copytree(CHECKOUT / "inventory/example", tmp_path / "inventory")


def site_of(source, **options):
    read = read_inventory([str(source)])
    return site_from_variables(read.groups, read.hostvars, **options)


@pytest.mark.parametrize("given", ["b,a.invalid", " b, a.invalid,b,", ["b", "a.invalid"], ["b,a.invalid"]])
def test_nodes_are_named_as_text_or_as_a_list(given):
    assert retiring(given, "b", HOSTS, "ctl") == {"nodes": ["b", "a.invalid"], "confirmed_off": ["b"]}


@pytest.mark.parametrize(
    ("nodes", "off", "says"),
    [
        *((nothing, [], "names no node") for nothing in ([], "", None, ",")),
        *((many, [], "no pattern or group") for many in ("all", "gpu_nodes", "*")),
        ("b,a", [], "Did you mean a.invalid"),
        (True, [], "Give nodes' names"),
        ("c", [], "--limit leaves c out"),
        ("old", [], "put the line back"),
        ("b,ctl", [], "ctl is the control host"),
        ("b", "a.invalid", "is not in retire_nodes"),
        ("b", "true", "is not in retire_nodes"),
    ],
)
def test_one_wrong_name_refuses_the_run(nodes, off, says):
    with pytest.raises(InputError, match=says):
        retiring(nodes, off, HOSTS, "ctl")


@pytest.mark.parametrize(
    ("seen", "is_confirmed_off", "is_released", "outcome"),
    [
        (Sighting(answers=True), False, False, "on"),
        (Sighting(answers=True), False, True, "on"),
        (Sighting(answers=False), True, False, "off"),
        (Sighting(answers=False), False, True, "off"),
        (Sighting(answers=False), False, False, "a does not answer, and may still draw power"),
        (Sighting(answers=True), True, False, "a is not off: it answers"),
        (Sighting(answers=False, is_reporting=True), True, False, "a is not off: its agent reports"),
        (Sighting(answers=False, sign_of_life="it refuses"), True, True, "a is not off: it refuses"),
        (Sighting(answers=True, runs_ansible=True), False, False, "Ansible runs on a"),
    ],
)
def test_only_a_node_with_no_sign_of_life_passes_for_off(seen, is_confirmed_off, is_released, outcome):
    try:
        assert course_for("a", seen, is_confirmed_off=is_confirmed_off, is_released=is_released) == outcome
    except InputError as error:
        found = str(error)
        assert found.startswith(outcome)


@pytest.mark.parametrize(
    ("message", "is_on"),
    [
        ("pat@a.invalid: Permission denied (publickey).", True),
        ("Host key verification failed.", True),
        ("ssh: connect to host a.invalid port 22: Connection refused", True),
        ("ssh: connect to host a.invalid port 22: No route to host", False),
        ("ssh: connect to host a.invalid port 22: Connection timed out", False),
    ],
)
def test_a_host_that_turns_us_away_is_on(message, is_on):
    assert bool(sign_of_life({"unreachable": True, "msg": message})) == is_on


def silent_at_seconds(is_alive_at):
    pauses = []
    await_silence(
        "a",
        30,
        lambda: "it refuses" if is_alive_at(sum(pauses)) else None,
        lambda: sum(pauses),
        pauses.append,
    )
    return sum(pauses)


def test_a_slow_shutdown_is_waited_for_and_a_reboot_is_none():
    assert silent_at_seconds(lambda now: now < 100 and now != 10) == 130
    with pytest.raises(RackwrightError, match="has not powered off in 600 s: it refuses"):
        silent_at_seconds(lambda now: not 10 < now < 30)


@pytest.mark.parametrize("source", [".", "hosts.yml"])
def test_a_retired_node_is_no_part_of_the_site_until_it_returns(inventory, source):
    before = site_of(inventory / source)
    assert [add_retired(inventory, NAMES[0], DAY) for _ in range(2)] == [True, False]
    site = site_of(inventory / source)
    assert (list(site.nodes), summarize(site)["retired"]) == (NAMES[1:], NAMES[:1])
    assert min(summarize(site)["nodes"][NAMES[1]]["safe_limits_watts"]) > 329
    assert site_of(inventory / source, returning=NAMES[:1]) == before
    assert [remove_retired(inventory, NAMES[:1]) for _ in range(2)] == [True, False]
    assert site_of(inventory / source) == before


def test_all_nodes_can_be_retired_side_by_side(inventory):
    with ThreadPoolExecutor(len(NAMES)) as pool:
        assert all(pool.map(lambda name: add_retired(inventory, name, DAY), NAMES))
    site = site_of(inventory)
    assert (site.nodes, site.retired) == ({}, tuple(NAMES))
    assert "Retired, and so left out" in draw(site)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_list_survives_an_editor(tmp_path, encoding):
    (tmp_path / "retired.txt").write_bytes("a # sold to Zoë\r\n\r\n \tb\xa0".encode(encoding))
    add_retired(tmp_path, "c", DAY)
    assert read_retired(tmp_path) == {"a", "b", "c"}
    assert "sold to Zoë" in (tmp_path / "retired.txt").read_text()


def test_a_list_that_cannot_be_read_brings_no_node_back(tmp_path):
    (tmp_path / "retired.txt").write_text("a\n<<<<<<< HEAD\n")
    with pytest.raises(InputError, match=r"retired\.txt:2: '<<<<<<< HEAD' is not a node's name"):
        read_retired(tmp_path)
    (tmp_path / "retired.txt").unlink()
    (tmp_path / "retired.txt").mkdir()
    with pytest.raises(InputError, match="cannot read it"):
        read_retired(tmp_path)


def test_reports_are_kept_and_leave_the_fleet(tmp_path):
    for name in "ab":
        fleets.store(tmp_path, fleets.run(name))
    report = (tmp_path / "a/report.json").read_text()
    assert [archive_reports(tmp_path, "a", datetime(2026, 1, 2)) for _ in range(2)] == [True, False]
    assert (tmp_path / "retired/a/2026-01-02T000000Z/report.json").read_text() == report
    stored = read_stored_fleet(tmp_path)
    assert ({run.node for run in stored.runs}, stored.unreadable) == ({"b"}, {})
    archive_reports(tmp_path, "b", datetime(2026, 1, 2))
    assert not (tmp_path / "index.html").exists()


@pytest.mark.slow
def test_the_playbook_retires_nothing_by_default(inventory):
    result = subprocess.run(
        [Path(sys.executable).with_name("ansible-playbook"), "-i", inventory, "playbooks/retire.yml"],
        cwd=CHECKOUT,
        env=os.environ | {"ANSIBLE_SSH_EXECUTABLE": "/bin/false"},
        input="",
        capture_output=True,
        text=True,
    )
    assert (result.returncode, "retire_nodes names no node" in result.stdout) == (2, True), result.stdout
    assert not (inventory / "retired.txt").exists()


@pytest.mark.parametrize(
    ("drained", "containers", "may_disturb", "check_mode", "obstacle"),
    [
        (True, [], False, False, ""),
        (False, [], True, False, "In use."),
        (
            True,
            ["wiki"],
            False,
            False,
            "These containers would end with it: wiki. Stop them, or add -e site_disturb=b.",
        ),
        (True, ["wiki"], True, False, ""),
        (True, ["trainer"], False, True, ""),
    ],
)
def test_nobodys_work_ends_with_the_node_unasked(drained, containers, may_disturb, check_mode, obstacle):
    drain = {"drained": drained, "detail": "In use."}
    state = {"foreign_containers": containers, "gpus_in_use": check_mode}
    assert (
        obstacle_to_power_off("b", drain, state, may_disturb=may_disturb, check_mode=check_mode) == obstacle
    )
