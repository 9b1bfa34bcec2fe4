import re
import shutil
from pathlib import Path

from rackwright.health import host, metrics, watch
from rackwright.lab.simulator import identity
from rackwright.power.agent.calls import Calls
from tests.health.watched import BUS_IDS, share_without
from tests.power.fakes import Hang

REPOSITORY = Path(__file__).parents[2]


def install(folder, name, script):
    (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / "bin" / name).chmod(0o755)


def test_counters_start_at_zero_and_what_cannot_be_read_has_no_sample(node):
    assert node.metric("gpu_pcie_errors_total") == [0] * 12
    assert node.metric("gpu_xid_total", code=79, severity="fatal") == [0] * 4
    assert node.metric("gpu_pcie_replays_total") == node.metric("gpu_limit_repairs_total") == [0] * 4
    for name in ("gpu_ecc_errors_total", "gpu_utilization_ratio", "gpu_last_xid_timestamp_seconds"):
        assert node.metric(name) == []


def test_counts_go_on_over_a_restart_and_a_reboot(node):
    def counts():
        node.look()
        errors = node.metric("gpu_pcie_errors_total", gpu=1, severity="correctable")
        return *errors, *node.metric("gpu_xid_total", gpu=1, code=31, severity="application")

    node.set_aer(BUS_IDS[1], "correctable", 3), node.set_aer(identity.port_id(1), "correctable", 4)
    node.xid(1, 31)
    assert counts() == (7, 1)
    dated = node.metric("gpu_last_xid_timestamp_seconds")
    node.stop()
    assert (counts(), node.metric("gpu_last_xid_timestamp_seconds")) == ((7, 1), dated)
    node.stop()
    node.set_aer(BUS_IDS[1], "correctable", 5), node.xid(1, 31)
    assert counts() == (9, 2)
    node.boot()
    node.set_aer(BUS_IDS[1], "correctable", 10), node.xid(1, 31)
    assert counts() == (19, 3)


def test_a_rare_xid_shows_as_an_increase_once(node):
    node.xid(0, 69), node.look()
    assert [node.metric("gpu_xid_total", code=69) for _ in range(2)] == [[0], [1]]
    node.stop(), node.look()
    assert node.metric("gpu_xid_total", code=69) == [1]


def test_a_missing_card_keeps_its_labels_and_its_replacement_starts_afresh(node):
    card = node.node.cards[1]
    card.replays = 5
    node.look(), node.pull(1), node.stop(), node.look()
    assert node.metric("gpu_present", gpu=1, bus_id=BUS_IDS[1], uuid=card.uuid) == [0]
    assert node.metric("gpu_present", gpu=2, bus_id=BUS_IDS[2]) == [1]
    assert node.metric("gpu_pcie_replays_total", gpu=1) == [5]
    node.boot()
    card.serial = "second"
    node.node.cards.append(card)
    node.look()
    assert node.metric("gpu_pcie_replays_total", gpu=1, uuid=card.uuid) == [0]


def test_a_disabled_card_that_was_never_seen_has_its_number_and_harms_nothing(node):
    node.store.save_binding([]), node.pull(2), node.node.keep(share_without(2, version=2))
    node.xid(2, 79)
    assert (node.look(), node.look(60)) == (None, None)
    assert node.metric("gpu_disabled", gpu=2, bus_id="") == node.metric("gpu_present", gpu=3) == [1]
    node.pull(3), node.look()
    assert node.look().gpu == 3


def test_readings_drift_and_the_expected_link(node):
    card = node.node.cards[3]
    card.reasons, card.utilization, card.limit_watts = 0x24, 97, 450
    node.look()
    expected = {
        "utilization_ratio": [0.97],
        "throttled": [1, 0, 0],
        "pcie_link_width": [8],
        "pcie_link_expected_width": [16],
        "slowdown_temperature_celsius": [90],
        "limit_repairs_total": [1],
    }
    assert {name: node.metric(f"gpu_{name}", gpu=3) for name in expected} == expected


def test_with_no_log_and_no_aer_nothing_reads_as_zero(node):
    node.stop()
    (node.store.folder / "health.json").unlink(), (node.root / "dev/kmsg").unlink()
    (node.root / "proc/cmdline").write_text("pci=noaer\n")
    node.look()
    assert node.metric("node_kernel_log_readable") == [0]
    assert node.metric("gpu_xid_total") == node.metric("gpu_pcie_errors_total") == []


def test_a_flood_is_read_in_parts_and_hides_no_xid(node, monkeypatch):
    monkeypatch.setattr("rackwright.health.kernel_log._PAUSE_SECONDS", 0)
    node.log(*["nvme nvme0: " + "x" * 200] * 2000)
    node.xid(0, 79)
    assert node.look() is None
    assert node.look().gpu == 0


def test_a_card_that_hangs_costs_one_thread_and_only_its_own_readings(node, monkeypatch):
    monkeypatch.setattr(watch, "CARD_PATIENCE_SECONDS", 0.3)
    hang, node.calls = Hang(node.node.cards[0], "pcie_replays"), Calls()
    node.stop()
    for _ in range(3):
        node.look()
    hang.release()
    assert (len(hang.threads), node.metric("gpu_temperature_celsius")) == (1, [60] * 3)


def test_disks_and_driver(node, tmp_path, monkeypatch):
    shutil.copy(REPOSITORY / "rackwright/lab/stand_ins/smartctl", tmp_path / "bin")
    (tmp_path / "bin/smartctl").chmod(0o755)
    install(tmp_path, "modinfo", "echo 595.10")
    (node.root / "proc/driver/nvidia").mkdir(parents=True, exist_ok=True)
    (node.root / "proc/driver/nvidia/version").write_text("NVRM version: x86_64  590.48.01  Release Build\n")
    node.host.look(0)
    assert node.metric("driver_info", loaded="590.48.01", on_disk="595.10", expected="590") == [1]
    assert node.metric("disk_healthy", disk="nvme0n1") == [1]
    assert len(node.metric("disk_wear_ratio", disk="nvme0n1")) == 1

    install(tmp_path, "smartctl", """echo '{"smart_status": {"passed": false}}'; exit 8""")
    node.host.look(host.DISKS_SECONDS)
    assert node.metric("disk_healthy", disk="nvme0n1") == [0]

    install(tmp_path, "smartctl", "exec sleep 60")
    monkeypatch.setattr(host, "PATIENCE_SECONDS", 0.1)
    node.host.look(2 * host.DISKS_SECONDS)
    assert node.metric("disk_healthy") == []


def test_the_manual_lists_every_metric():
    documented = set(
        re.findall(
            r"`((?:gpu|node|disk|driver|replica)_\w+)`", (REPOSITORY / "docs/reference/errors.md").read_text()
        )
    )
    assert set(metrics.HELP) <= documented
