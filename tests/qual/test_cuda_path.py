"""The CUDA path, as far as it can be tried without a card."""

import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from qual.checks import reference
from qual.hardware import compiler, cuda
from qual.hardware.errors import SetUpError
from tests.qual.simulated import CHECKOUT, Node, card, hide_modules


@pytest.mark.slow
def test_the_kernels_compile_for_every_architecture():
    architectures = [number for number in compiler.supported_architectures() if 75 <= number <= 120]
    assert {75, 80, 86, 89, 90, 100, 120} <= set(architectures)
    for architecture in architectures:
        cubin = compiler.compile_kernels(architecture)
        assert cubin.startswith(b"\x7fELF")
        for entry in (b"fill_operand", b"fill_pattern", b"check_pattern", b"compare_products"):
            assert b".text." + entry in cubin


def test_a_card_too_old_for_nvrtc_gets_a_reason():
    with pytest.raises(SetUpError, match="sm_70"):
        compiler.compile_kernels(70)


def test_a_driver_too_old_gets_the_cure(monkeypatch):
    monkeypatch.setattr(
        cuda.driver, "cuDriverGetVersion", lambda: (cuda.driver.CUresult.CUDA_SUCCESS, 12_040)
    )
    with pytest.raises(SetUpError, match=r"CUDA 12\.4.*driver 580 or later"):
        cuda.visible_devices()


def test_the_reference_accepts_fp32_accumulation_and_refuses_fp16():
    depth = np.arange(8192)
    a = reference.operand_values(reference.SEED_A, np.arange(16)[:, None] * 8192 + depth)
    b = reference.operand_values(reference.SEED_B, depth[:, None] * 8192 + np.arange(16))

    def accumulate(dtype):
        total = np.zeros((16, 16), dtype)
        for start in range(0, 8192, 16):
            total = (total + a[:, start : start + 16] @ b[start : start + 16]).astype(dtype)
        return total.astype(np.float16)

    assert reference.count_wrong(accumulate(np.float32), a @ b, 8192) == 0
    assert reference.count_wrong(accumulate(np.float16), a @ b, 8192) > 16


def run_contract_suite(folder, environment):
    """From a copy of the checkout, with only what a GPU machine needs. Returns the results' totals."""
    checkout = folder / "checkout"
    for part in ("qual", "tests/gpu"):
        shutil.copytree(CHECKOUT / part, checkout / part, ignore=shutil.ignore_patterns("__pycache__"))
    for part in ("pyproject.toml", "tests/conftest.py"):
        if (CHECKOUT / part).exists():
            shutil.copy(CHECKOUT / part, checkout / part)
    hidden = hide_modules(folder, "ansible", "testinfra", "hypothesis", "rackwright")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "tests/gpu", f"--junitxml={folder / 'results.xml'}"],
        cwd=checkout,
        env={**environment, **hidden, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    suite = ElementTree.parse(folder / "results.xml").find("testsuite")
    return int(suite.get("tests")), int(suite.get("skipped"))


@pytest.mark.slow
def test_the_contract_suite_passes_on_the_simulator(tmp_path):
    tests, skipped = run_contract_suite(
        tmp_path, Node(tmp_path, [card(), card()], cuda_order=[1, 0]).environment
    )
    assert tests >= 14
    assert skipped == 0


@pytest.mark.slow
def test_the_contract_suite_skips_without_a_driver(tmp_path):
    environment = Node(tmp_path, [card()]).environment | {"RACKWRIGHT_SIMULATOR_STATE": os.devnull}
    tests, skipped = run_contract_suite(tmp_path, environment)
    assert tests == skipped >= 14
