"""Limits, other people's work, and runs that cannot finish."""

import getpass
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from qual import plan
from qual.errors import InputError
from qual.measurements import GpuMeasurements
from qual.run.state import State
from qual.worker import Worker, wait_for_answers
from tests.qual.simulated import CHECKOUT, Node, card, hide_modules, messages, outcomes

pytestmark = pytest.mark.slow

# With a client that stays, the driver keeps a limit that qual leaves behind.
HOLD_NVML = "from qual.hardware.nvml import Nvml; gpus = Nvml().__enter__().gpus()"
USE_GPU_0 = f"{HOLD_NVML}; from qual.hardware.cuda import Device; Device(gpus[0].uuid)"


@contextmanager
def bystander(node, code):
    command = [sys.executable, "-c", f"{code}; print(flush=True); input()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=CHECKOUT, env=node.environment, **pipes) as process:
        assert process.stdout.readline() == b"\n"
        yield process
        assert process.poll() is None
        process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def children_of(pid):
    def parent(stat):
        try:
            return int(stat.read_text().rpartition(")")[2].split()[1])
        except OSError:
            return None

    return [stat for stat in Path("/proc").glob("[0-9]*/stat") if parent(stat) == pid]


def has_ended(stat):
    try:
        return stat.read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def test_a_limit_is_set_for_the_run_and_a_card_that_ignores_it_is_not_loaded(tmp_path):
    node = Node(tmp_path, [card(500), card(480, ignores_limit=True)])
    with bystander(node, HOLD_NVML):
        report = node.qualify("--power-limit", 300)
        assert [gpu.limit_watts for gpu in node.truth()] == [500, 480]

    assert outcomes(report) == [("pass",), ("fail", "limit")]
    assert [gpu.highest_gemm_limit_watts for gpu in node.truth()] == [300, None]


def test_a_profile_raises_no_limit_and_a_missing_card_fails_the_node(tmp_path):
    node = Node(tmp_path, [card(300)])
    report = node.qualify("--profile", "rtx4090x4", "--level", "quick")

    assert node.truth()[0].highest_gemm_limit_watts == 300
    assert (report["verdict"], outcomes(report)) == ("fail", [("pass",)])
    assert [finding["check"] for finding in report["findings"]] == ["gpu_count"]


def test_observe_sets_nothing_and_without_stress_ng_the_report_names_the_other_load(tmp_path):
    node = Node(tmp_path, [card(500)])
    report = node.qualify("--observe", "--profile", "rtx4090x4", PATH=str(tmp_path))

    assert node.truth()[0].highest_gemm_limit_watts == 500
    assert outcomes(report) == [("warn", "limit")]
    assert report["measurements"]["cpu_load"]["exit_code"] == 0
    assert any("stress-ng is not installed" in note for note in report["notes"])


@pytest.mark.exhaustive
def test_a_burn_at_the_safe_share_says_so(tmp_path):
    node = Node(tmp_path, [card(329)] * 4)
    report = node.qualify("--observe", "--profile", "rtx4090x4", "--expect-limits", "329,329,329,329")

    assert report["verdict"] == "pass"
    assert "safe share of 329 W" in report["notes"][0]


def test_no_card_is_loaded_unless_the_agents_limits_read_back(tmp_path):
    node = Node(tmp_path, [card(329), card(450)])
    report = node.qualify("--observe", "--expect-limits", "329,329")

    assert outcomes(report) == [("incomplete", "minimum_work"), ("fail", "limit")]
    assert [gpu.gemm_calls for gpu in node.truth()] == [0, 0]


def test_a_limit_that_the_card_cannot_take_gives_its_range(tmp_path):
    report = Node(tmp_path, [card()]).qualify("--power-limit", 20)

    assert outcomes(report) == [("incomplete", "limit")]
    assert "150 to 600 W" in messages(report, 0)


def test_someone_elses_process_is_named_and_left_alone_unless_allowed(tmp_path):
    node = Node(tmp_path, [card()])
    with bystander(node, USE_GPU_0) as process:
        report = node.qualify("--power-limit", 300)
        assert (node.truth()[0].gemm_calls, node.truth()[0].limit_watts) == (0, 450)
        assert outcomes(node.qualify("--allow-busy")) == [("warn", "busy")]

    assert outcomes(report) == [("incomplete", "busy")]
    assert f"(pid {process.pid}, owner {getpass.getuser()})" in messages(report, 0)
    assert "--allow-busy" in report["findings"][0]["action"]


def test_a_process_that_arrives_during_the_run_makes_it_incomplete(tmp_path):
    node = Node(tmp_path, [card()])
    run = node.start("--observe")
    wait_until(lambda: node.truth()[0].gemm_calls)
    run.send_signal(signal.SIGSTOP)
    with bystander(node, USE_GPU_0):
        run.send_signal(signal.SIGCONT)
        assert outcomes(node.finish(run)) == [("incomplete", "busy")]


@pytest.mark.parametrize(
    "number", [pytest.param(signal.SIGTERM, marks=pytest.mark.exhaustive), signal.SIGINT]
)
def test_a_signal_restores_the_limit_and_leaves_a_report(tmp_path, number):
    node = Node(tmp_path, [card(500)])
    with bystander(node, HOLD_NVML):
        before = signal.signal(number, signal.SIG_DFL)  # a test run in the background inherits it ignored
        run = node.start("--power-limit", 300, "--burn-seconds", 600)
        signal.signal(number, before)
        wait_until(lambda: node.truth()[0].gemm_calls)
        run.send_signal(number)
        report = node.finish(run)
        assert node.truth()[0].limit_watts == 500

    assert report["verdict"] == "incomplete"
    assert f"stopped by {number.name}" in messages(report, None)


def test_after_a_power_cut_the_next_run_says_where_it_was_and_the_report_is_kept(tmp_path):
    node = Node(tmp_path, [card()])
    with node.start("--observe", "--step-seconds", 600) as run:
        assert any("load steps" in line for line in run.stderr)
        children = children_of(run.pid)
        run.kill()
    assert children
    wait_until(lambda: all(has_ended(child) for child in children))
    assert node.stored_report()["verdict"] == "incomplete"
    assert "died, during the load steps" in messages(node.stored_report(), None)

    node, first_folder = Node(tmp_path, [card()]), node.out  # it boots again
    node.out = tmp_path / "elsewhere"
    report = node.qualify("--observe")
    assert [(f["check"], f["verdict"]) for f in report["findings"]] == [("earlier_run", "warn")]
    assert "died during the load steps, and the node has restarted since" in messages(report, None)
    assert "power supplies" in report["findings"][0]["action"]

    with State(Path(node.environment["QUAL_STATE_DIR"])) as state:
        assert state.interruption(node.out) is None
        assert state.interruption(first_folder).step == "steps"  # as another user would see it


@contextmanager
def in_mid_sweep(node):
    with node.start("--level", "quick", "--power-limit", 150, "--sweep-seconds", 600) as run:
        assert any("power sweep" in line for line in run.stderr)
        assert node.truth()[0].limit_watts == 150
        yield run
        run.kill()


def test_after_a_kill_the_guard_puts_the_limit_back(tmp_path):
    node = Node(tmp_path, [card(500)])
    with bystander(node, HOLD_NVML):
        with in_mid_sweep(node) as run:
            children = children_of(run.pid)
            spared = [child for child in children if b"qual" not in (child.parent / "cmdline").read_bytes()]
        wait_until(lambda: all(has_ended(child) for child in children))
        assert node.truth()[0].limit_watts == 500
    assert len(spared) == 1  # by `pkill -f qual`
    assert not list(Path(node.environment["QUAL_STATE_DIR"]).glob("*/limits.json"))


@pytest.mark.exhaustive
def test_if_the_guard_is_killed_too_the_next_run_puts_the_limit_back(tmp_path):
    node = Node(tmp_path, [card(500)])
    with bystander(node, HOLD_NVML):
        with in_mid_sweep(node) as run:
            run.send_signal(signal.SIGSTOP)
            for child in children_of(run.pid):
                os.kill(int(child.parent.name), signal.SIGKILL)
        observed = node.qualify("--level", "quick", "--observe")
        assert node.truth()[0].limit_watts == 150
        report = node.qualify("--level", "quick")
        assert node.truth()[0].limit_watts == 500

    assert "died during the power sweep, and the node stayed up" in messages(observed, None)
    assert "left it at 150 W, and it had 500 W" in messages(observed, 0)
    assert (report["verdict"], report["gpus"][0]["limit_watts"]) == ("pass", 500)
    assert len(list(node.out.glob("history/*/report.html"))) == 2


def test_a_limit_set_by_someone_else_since_is_not_undone(tmp_path):
    node = Node(tmp_path, [card(500)])
    uuid = node.truth()[0].uuid
    changes = f"Changes(None, {{{uuid!r}: 500}}, {{{uuid!r}: [150, 250]}})"
    with bystander(
        node, f"{HOLD_NVML}; gpus[0].set_power_limit(300); from qual.guard import *; undo({changes})"
    ):
        assert node.truth()[0].limit_watts == 300


def test_where_an_agent_is_installed_but_silent_no_limit_is_set(tmp_path):
    node = Node(tmp_path, [card(500)])
    Path(node.environment["QUAL_AGENT_SOCKET"]).parent.mkdir()
    report = node.qualify()

    assert [(f["check"], f["verdict"]) for f in report["findings"]] == [("sweep", "warn")]
    assert "power agent" in messages(report, None)
    assert report["measurements"]["gpus"][0]["sweep"] == []
    assert report["gpus"][0]["limit_cost"] is None


def test_only_one_run_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr("qual.run.state._LOCK_PATIENCE_SECONDS", 0)
    with State(tmp_path), pytest.raises(InputError, match="another `qual run`"):
        State(tmp_path).__enter__()
    with State(tmp_path) as state:
        assert state.lock_descriptors


def test_in_the_load_steps_the_cards_fall_idle_and_rise_together(tmp_path):
    node = Node(tmp_path, [card(), card()])
    workers = [Worker(node.environment) for _ in node.truth()]
    for request in (lambda gpu: ("take_card", gpu.uuid), lambda _: ("start", 64)):
        for worker, gpu in zip(workers, node.truth(), strict=True):
            worker.ask(*request(gpu))
        wait_for_answers(workers, 120, lambda: None)
    origin = time.monotonic() + 1
    for worker in workers:
        worker.ask("load", "steps", 3, False, origin)
    wait_for_answers(workers, 120, lambda: None)

    starts = [origin + start for start, _ in plan.bursts(3)]
    for worker, gpu in zip(workers, node.truth(), strict=True):
        worker.kill()
        rises = [at for at in gpu.rose_at if at > origin - 0.5]
        assert worker.answer.bursts == len(starts) == 6
        assert rises[0] >= origin
        assert any(
            0 <= at - starts[-1] < 0.5 for at in rises
        )  # after the longest pause; a busy host blurs the rest


@pytest.mark.exhaustive
def test_a_soak_lasts_as_asked(tmp_path):
    node = Node(tmp_path, [card(), card()])
    report = node.qualify("--observe", "--level", "soak", "--duration", "6s")

    assert report["verdict"] == "pass"
    loads = report["measurements"]["gpus"][0]["loads"]
    assert sum(loads[step]["seconds"] for step in ("burn", "cpu_burn", "steps")) >= 5.99
    assert not any("Shortened" in note for note in report["notes"])
    assert loads["steps"]["bursts"] == 2


def test_a_worker_that_is_killed_is_no_pass(tmp_path):
    node = Node(tmp_path, [card()])
    run = node.start("--observe", "--burn-seconds", 600)
    wait_until(lambda: node.truth()[0].gemm_calls)
    (worker,) = children_of(run.pid)
    os.kill(int(worker.parent.name), signal.SIGKILL)

    report = node.finish(run)
    assert report["verdict"] == "incomplete"
    assert "ended with code -9" in messages(report, 0)


def test_a_worker_that_only_sends_samples_still_meets_its_deadline(tmp_path):
    node, gpu = Node(tmp_path, [card()]), GpuMeasurements()
    worker = Worker(node.environment, gpu)
    for request in (("take_card", node.truth()[0].uuid), ("start", 256)):
        worker.ask(*request)
        wait_for_answers([worker], 120, lambda: None)

    worker.ask("load", "burn", 20, False)
    while not gpu.samples:
        assert worker.pending
        worker.receive()
    wait_for_answers([worker], 0.5, lambda: None)
    assert worker.answer.kind == "hang"


def test_without_a_driver_the_report_gives_the_cure(tmp_path):
    report = Node(tmp_path, [card()]).qualify(RACKWRIGHT_SIMULATOR_STATE=str(tmp_path / "none"))

    assert (report["verdict"], report["gpus"]) == ("incomplete", [])
    assert "Install the driver" in report["findings"][0]["action"]


def test_without_the_gpu_extra_the_report_gives_the_cure(tmp_path):
    report = Node(tmp_path, [card()]).qualify(**hide_modules(tmp_path, "numpy", "nvmath"))

    assert outcomes(report) == [("incomplete", "start")]
    assert "pip install '.[gpu]'" in report["findings"][0]["action"]
    assert "pip install 'rackwright[gpu] @ git+URL'" in report["findings"][0]["action"]
