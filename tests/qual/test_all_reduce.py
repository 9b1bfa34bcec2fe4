"""The NCCL all-reduce: its verdict, its errors, its settings, and its sums on the simulated driver."""

import json
import subprocess
import sys

import pytest

from qual.checks.all_reduce import bus_gb_per_second
from qual.hardware import nccl
from qual.hardware.errors import CudaError, SetUpError
from qual.measurements import FAULT_CURE, Problem
from qual.measurements.all_reduce import AllReduce, AllReduceMessages, AllReduceResult
from qual.verdicts import all_reduce
from tests.qual import records
from tests.qual.simulated import CHECKOUT, Node, card


def result(ranks=4, wrong=0, checked=None):
    messages = AllReduceMessages(
        size_bytes=16384,
        count=2,
        words_checked=4096 * ranks if checked is None else checked,
        words_wrong_by_rank=[0] * (ranks - 1) + [wrong],
    )
    return AllReduceResult(nccl_version="2.28.9", messages=[messages], bus_gb_per_second=4.2)


def node(cards=4, asked=True, **test):
    seen = records.node(*(records.gpu() for _ in range(cards)))
    seen.settings = seen.settings.model_copy(update={"nccl": asked})
    seen.all_reduce = AllReduce(**{"gpus": list(range(cards)), **test}) if test else None
    return seen


def problem(kind):
    return Problem(kind=kind, step="all_reduce", cause="the cause", cure=FAULT_CURE)


def test_right_sums_pass_and_the_report_says_how():
    seen = node(result=result(), variables={"NCCL_P2P_DISABLE": "1"})
    assert list(all_reduce.judge(seen)) == []
    notes = " ".join(all_reduce.notes(seen))
    assert all(part in notes for part in ("2.28.9", "16 KiB", "4.2 GB/s", "NCCL_P2P_DISABLE=1"))


@pytest.mark.parametrize(
    ("test", "verdict", "evidence"),
    [
        ({"problem": problem("hang")}, "fail", "over GPUs 0, 1, 2, 3 hung: the cause"),
        ({"problem": problem("error")}, "fail", "failed: the cause"),
        ({"problem": problem("lost")}, "fail", "failed: the cause"),
        ({"problem": problem("unavailable")}, "incomplete", "the cause"),
        ({"problem": problem("crash")}, "incomplete", "the cause"),
        ({"result": result(wrong=1)}, "fail", "1 of 16,384 words in messages of 16 KiB"),
        ({"result": result(checked=4096)}, "incomplete", "not verified"),
        ({"result": result().model_copy(update={"messages": []})}, "incomplete", "not verified"),
        ({"result": None}, "incomplete", "not verified"),
        ({}, "incomplete", "needs two cards"),
    ],
)
def test_trouble_counts_against_the_node_and_no_card(test, verdict, evidence):
    seen = node(**test)
    (found,) = all_reduce.judge(seen)
    assert (found.verdict, found.gpu) == (verdict, None)
    assert evidence in found.message
    assert list(all_reduce.notes(seen)) == []


def test_the_cure_of_a_hang_is_one_that_has_not_been_tried():
    (first,) = all_reduce.judge(node(problem=problem("hang")))
    assert all(part in first.action for part in ("NCCL_P2P_DISABLE=1", "IOMMU", "ACS"))
    assert FAULT_CURE not in first.action
    (second,) = all_reduce.judge(node(problem=problem("hang"), variables={"NCCL_P2P_DISABLE": "1"}))
    assert "NCCL_P2P_DISABLE=1" in second.message
    assert "NCCL_P2P_DISABLE" not in second.action


@pytest.mark.parametrize("test", [{}, {"result": None}])
def test_an_unfinished_run_needs_no_finding(test):
    seen = node(**test)
    seen.unfinished_step = "all_reduce"
    assert list(all_reduce.judge(seen)) == []


@pytest.mark.parametrize(
    ("seen", "said"),
    [
        (node(asked=False), "add --nccl"),
        (node(cards=1), "needs two cards"),
        (node(gpus=[0, 1, 3], result=result(ranks=3)), "GPU 2: the NCCL all-reduce"),
    ],
)
def test_what_was_left_out_is_said(seen, said):
    assert list(all_reduce.judge(seen)) == []
    assert said in " ".join(all_reduce.not_judged(seen))


def test_a_single_card_is_not_told_to_try_nccl():
    assert list(all_reduce.not_judged(node(cards=1, asked=False))) == []


@pytest.mark.parametrize(
    ("status", "warning", "cure"),
    [
        (2, "Error while creating shared memory segment /dev/shm/nccl-Ab12 (size 9637888)", "--shm-size"),
        (2, "Could not find real path of /sys/class/pci_bus/0000:01/../../0000:01:00.0", "needs /sys"),
        (2, "nvmlDeviceGetHandleByIndex(2) failed: Unknown Error", "opens every card"),
        (1, "Cuda failure 2 'out of memory'", "Free the cards' memory"),
        (1, "Cuda failure 'CUDA driver version is insufficient for CUDA runtime version'", "built for"),
        (5, "", "NCCL_ variables"),
        (1, "Cuda failure 'an illegal memory access was encountered'", None),
        (3, "", None),
    ],
)
def test_errors_of_set_up_are_told_from_faults(status, warning, cure):
    error = nccl.failure("ncclGroupEnd", status, "an error (run with NCCL_DEBUG=INFO for details)", warning)
    assert type(error) is (SetUpError if cure else CudaError)
    assert warning in str(error)
    assert not cure or cure in error.cure


@pytest.mark.parametrize(
    ("library", "reason"), [("libabsent.so.2", "No such file"), ("libm.so.6", "too old")]
)
def test_a_missing_or_old_library_gets_the_cure(monkeypatch, library, reason):
    monkeypatch.setattr(nccl, "_LIBRARY", library)
    with pytest.raises(SetUpError, match=rf"{reason}.*pip install '\.\[nccl\]'"):
        nccl.Nccl()


def test_only_settings_that_change_the_path_are_recorded(tmp_path):
    (tmp_path / "user").write_bytes(b"#NCCL_NET=IB\r\nNCCL_ALGO=Ring\r\nNCCL_ALGO=Tree\r\nNCCL_PROTO=LL\r\n")
    (tmp_path / "system").write_bytes(b"NCCL_ALGO=NVLS\nNCCL_SHM_DISABLE=1\n\xff\nNCCL_NET = IB\n")
    environment = {
        "NCCL_CONF_FILE": str(tmp_path / "user"),
        "NCCL_PROTO": "\x1bSimple",
        "NCCL_PLUGIN_TOKEN": "a secret",
    }
    assert nccl.path_variables(environment, tmp_path / "system") == {
        "NCCL_ALGO": "Ring",
        "NCCL_PROTO": "?Simple",
        "NCCL_SHM_DISABLE": "1",
    }
    assert nccl.path_variables({"NCCL_CONF_FILE": str(tmp_path)}, tmp_path / "absent") == {}


def test_bus_bandwidth_counts_what_each_card_sends():
    assert [bus_gb_per_second(10**9, ranks, 0.5) for ranks in (2, 4, 8)] == [2, 3, 3.5]
    assert bus_gb_per_second(10**9, 2, 0) is None


_TRY_TWO_GROUPS = """
import json
from qual.checks.all_reduce import all_reduce
from qual.hardware.cuda import Device
from qual.hardware.nvml import Nvml

with Nvml() as nvml:
    devices = [Device(gpu.uuid) for gpu in nvml.gpus()]
results = [all_reduce(devices[:3], 2 << 20), all_reduce(devices[2:], 2 << 20)]
print(json.dumps([result.model_dump() for result in results]))
"""


@pytest.mark.slow
def test_a_card_that_damages_what_it_sends_spoils_only_the_sums_that_it_is_in(tmp_path):
    cards = [card(), card(), card(), card(corrupt_peer=True)]
    environment = Node(tmp_path, cards, cuda_order=[3, 1, 0, 2]).environment
    command = [sys.executable, "-c", _TRY_TWO_GROUPS]
    output = subprocess.check_output(command, cwd=CHECKOUT, env=environment, timeout=240)
    without_it, with_it = map(AllReduceResult.model_validate, json.loads(output))

    assert [each.size_bytes for each in without_it.messages] == [16 << 10, 1 << 20, 2 << 20]
    assert list(all_reduce.judge(node(cards=3, result=without_it))) == []
    assert 0 < without_it.bus_gb_per_second < 32  # a Gen4 x16 link
    assert all(sum(each.words_wrong_by_rank) >= each.count for each in with_it.messages)
    assert [found.verdict for found in all_reduce.judge(node(cards=2, result=with_it))] == ["fail"]
