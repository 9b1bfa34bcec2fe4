import hashlib

import pytest

from qual.baseline import judge_in_fleet
from qual.errors import InputError, RackwrightError
from qual.verdicts import judge
from rackwright.provision.identify import identify
from rackwright.provision.qualification import (
    plan_qualification,
    power_wait_seconds,
    server_seconds,
    soak_seconds,
)
from rackwright.provision.reports import collect, verdict_text
from tests.provision.nodes import gpu, node
from tests.qual import records

CARDS = [gpu("0000:01:00.0", "GPU-a"), gpu("0000:02:00.0", "GPU-b")]
IDENTITY = {"hardware": "f00d", "report_sha256": "abc"}
PROFILE = {"gpu": "rtx4090", "gpu_count": 2, "memory": {"gib": 512}}


def plan(driver="590.48.01", gpus=CARDS, identity=IDENTITY, profile=PROFILE, requested=False, **stored):
    """Of a node that passed with the defaults."""
    subject = plan_qualification(node(driver="590.48.01", gpus=CARDS), IDENTITY, PROFILE, False).subject
    passed = {"format": 1, "subject": subject, "verdict": "warn", "report_sha256": "abc"}
    state = node(driver=driver, gpus=gpus, **{"qualified_as": passed} | stored)
    return plan_qualification(state, identity, profile, requested)


@pytest.mark.parametrize(
    "now",
    [
        {},
        {"identity": {}},  # check mode, before the release is shipped
        {"profile": PROFILE | {"new": None, "list": [], "memory": {"gib": 512, "new": None}}},
        {"profile": PROFILE | {"driver": "595"}},  # the inventory's driver takes its place
    ],
)
def test_a_pass_holds(now):
    assert (plan(**now).reason, plan(**now).verdict, plan(**now).again) == ("", "warn", False)


@pytest.mark.parametrize(
    ("now", "reason"),
    [
        ({"driver": "595.84"}, "its driver changed from 590.48.01 to 595.84"),
        ({"gpus": CARDS[:1]}, "the GPU at 0000:02:00.0 is gone"),
        ({"gpus": [*CARDS, gpu("0000:03:00.0", "GPU-c")]}, "the GPU at 0000:03:00.0 is new"),
        (
            {"gpus": [gpu("0000:01:00.0", "GPU-b"), gpu("0000:02:00.0", "GPU-a")]},
            "the GPU at 0000:01:00.0 is another card, and the GPU at 0000:02:00.0 is another card",
        ),
        ({"identity": IDENTITY | {"hardware": "beef"}}, "its CPU, memory, disks or network cards changed"),
        ({"profile": PROFILE | {"memory": {"gib": 256}}}, "its profile changed in memory"),
        (
            {"identity": IDENTITY | {"report_sha256": None}},
            "the report that it passed with is no longer on it",
        ),
        ({"requested": True}, "qualify_again is set"),
        ({"qualified_as": {"format": 1, "gpus": []}}, "its pass is from another version of Rackwright"),
    ],
)
def test_a_node_is_qualified_again_and_says_why(now, reason):
    assert (plan(**now).reason, plan(**now).verdict, plan(**now).again) == (reason, None, True)


def test_a_node_without_a_pass_is_qualified():
    assert (plan(qualified_as=None).reason, plan(qualified_as=None).again) == ("it has no pass", False)


def test_a_node_tells_its_hardware_and_which_report_it_has(tmp_path):
    report = tmp_path / "report.json"
    before = identify(tmp_path, report)
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/meminfo").write_text("MemTotal:       528000000 kB\n")
    report.write_bytes(b"{}")
    after = identify(tmp_path, report)
    assert before["hardware"] != after["hardware"]
    assert (before["report_sha256"], after["report_sha256"]) == (None, hashlib.sha256(b"{}").hexdigest())


@pytest.mark.parametrize("hours", [0, -1, "8h", None, True, "nan", 169])
def test_a_soak_of_no_usable_length_is_refused(hours):
    with pytest.raises(InputError, match="qualify_soak_hours"):
        soak_seconds(hours)


def test_the_server_outlives_the_longest_run_of_every_batch():
    runs = [(soak_seconds("0.5"), {}), (0, {"QUAL_BURN_SECONDS": "7200", "QUAL_IO_SECONDS": "x"}), (0, {})]
    assert server_seconds(runs, forks=20) == 7200 + 3600
    assert server_seconds(runs, forks=2) == 2 * (7200 + 3600)


def test_a_report_is_stored_once_and_an_earlier_one_never_passes_for_this_runs(tmp_path):
    content = judge(records.node()).model_dump_json().encode()
    with pytest.raises(RackwrightError, match="an earlier run's"):
        collect(content, tmp_path, "node01", hashlib.sha256(content).hexdigest())
    assert list(tmp_path.iterdir()) == []
    assert collect(content, tmp_path, "node01", "other")[0]
    judge_in_fleet(tmp_path, "node01")
    assert not collect(content, tmp_path, "node01", None)[0]


def test_a_verdict_names_its_card_once():
    text = verdict_text(judge(records.node(records.gpu(), records.gpu(tflops=50), records.gpu())))
    assert text.startswith("GPU 1")
    assert text.count("GPU 1") == 1


def test_a_node_waits_only_for_turns_that_this_run_can_put_before_its_own():
    assert power_wait_seconds("auto", 0, "soak", 8 * 3600, {}) == 60
    assert power_wait_seconds("auto", 1, "soak", 8 * 3600, {}) == 60 + 8 * 3600 + 300
    assert power_wait_seconds("auto", 9, "standard", 0, {}) == 60 + 2 * (135 + 300)
    assert power_wait_seconds("0", 9, "standard", 0, {}) == 0


@pytest.mark.parametrize("setting", [-1, "5m", None, True, "nan", 1e12])
def test_a_wait_of_no_usable_length_is_refused(setting):
    with pytest.raises(InputError, match="qualify_power_wait_seconds"):
        power_wait_seconds(setting, 0, "standard", 0, {})


def test_a_fatal_event_voids_the_pass():
    event = {"id": "e1", "reason": "GPU 1 (0000:02:00.0) logged Xid 62"}
    now = plan(fatal_event=event)
    assert (now.reason, now.verdict, now.fatal_event_id) == (event["reason"], None, "e1")


@pytest.mark.parametrize(
    ("gpus", "disabled", "reason"),
    [
        (CARDS, [1], ""),
        (CARDS[:1], [1], ""),
        (CARDS[1:], [1], "the GPU at 0000:01:00.0 is gone"),
        ([CARDS[0], gpu("0000:02:00.0", "GPU-new")], [1], "the GPU at 0000:02:00.0 is another card"),
        (CARDS, [], "node_disabled_gpus changed from [1] to []"),
    ],
)
def test_a_pass_with_a_disabled_card(gpus, disabled, reason):
    def state(gpus, **fields):
        return node(driver="590.48.01", gpus=gpus, bound_bus_ids=[each.bus_id for each in CARDS], **fields)

    subject = plan_qualification(state(CARDS), IDENTITY, PROFILE, False, [1]).subject
    passed = {"subject": subject, "verdict": "warn", "report_sha256": "abc"}
    now = plan_qualification(state(gpus, qualified_as=passed), IDENTITY, PROFILE, False, disabled)
    assert now.reason == reason
