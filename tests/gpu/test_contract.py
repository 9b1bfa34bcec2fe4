"""Each call that qual makes of NVML, CUDA and cuBLAS, against an answer known without them."""

import os
import re

import pytest

np = pytest.importorskip("numpy", reason="needs the `gpu` extra")
pytest.importorskip("nvmath.bindings", reason="needs the `gpu` extra")

from qual.checks import copies, reference  # noqa: E402
from qual.checks.gemm import GemmLoad  # noqa: E402
from qual.hardware.blas import Blas  # noqa: E402
from qual.hardware.cuda import Device, visible_devices  # noqa: E402
from qual.hardware.errors import SetUpError  # noqa: E402

MIB = 1 << 20


def upload(device, array, buffer):
    device.copy_from_host(array, buffer)
    device.wait()


def test_nvml_describes_each_card(nvml):
    gpus = nvml.gpus()
    assert len(gpus) == nvml.count()
    assert [gpu.bus_id for gpu in gpus] == sorted(gpu.bus_id for gpu in gpus)
    for gpu in gpus:
        assert re.fullmatch(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.\d", gpu.bus_id)
        assert gpu.pci_id.startswith("10de:")
        lowest, highest = gpu.limit_range_watts()
        assert lowest <= gpu.power_limit_watts() <= highest
        assert 0 < gpu.temperature_celsius() < 110
        assert gpu.link()[1] <= gpu.max_link()[1]


def test_cuda_and_nvml_agree_on_uuids(nvml):
    assert visible_devices()
    assert set(visible_devices()) <= {gpu.uuid for gpu in nvml.gpus()}


def test_an_unknown_uuid_is_refused(gpus):
    with pytest.raises(SetUpError, match="does not show this card"):
        Device("GPU-00000000-0000-0000-0000-000000000000")


def test_running_out_of_memory_is_not_a_fault_of_the_card(device):
    with pytest.raises(SetUpError, match="OUT_OF_MEMORY"), device.buffer(1 << 40):
        pass


def test_a_non_square_gemm_matches_numpy(device):
    m, n, k = 96, 160, 224
    generator = np.random.default_rng(1)
    a, b = (generator.uniform(-1, 1, shape).astype(np.float16) for shape in ((m, k), (k, n)))
    blas = Blas(device)
    with device.buffer(a.nbytes) as on_a, device.buffer(b.nbytes) as on_b, device.buffer(2 * m * n) as on_c:
        upload(device, a, on_a)
        upload(device, b, on_b)
        blas.multiply(on_a, on_b, on_c, m=m, n=n, k=k)
        found = device.wait_and_read(on_c).view(np.float16).reshape(m, n)
    blas.close()
    np.testing.assert_allclose(found, a.astype(np.float64) @ b.astype(np.float64), rtol=2**-10, atol=1e-3)


def test_operands_are_what_the_host_expects_and_cannot_overflow(device):
    with device.buffer(MIB + 8) as buffer:  # not a whole number of blocks
        device.launch("fill_operand", buffer.words, buffer, buffer.words, reference.SEED_B)
        found = device.wait_and_read(buffer).view(np.float16)
    np.testing.assert_array_equal(found, reference.operand_values(reference.SEED_B, np.arange(len(found))))
    assert 1 / 16 <= np.abs(found).min() < np.abs(found).max() < 1


def test_the_pattern_check_counts_exactly_the_damaged_words(device):
    words = reference.random_words(7, np.arange(300_001, dtype=np.uint64))
    words[[0, 12_345, -1]] ^= np.uint64(1 << 63)
    with device.buffer(words.nbytes) as buffer, device.buffer(16) as counters:
        upload(device, words, buffer)
        device.clear(counters)
        device.launch("check_pattern", buffer.words, buffer, buffer.words, 7, 0, counters)
        assert device.wait_and_read(counters).tolist() == [3, len(words)]


def compare(device, first, products, times=1):
    """Values that differ, values that are not finite, products compared."""
    with (
        device.buffer(first.nbytes) as on_first,
        device.buffer(products.nbytes) as on_products,
        device.buffer(24) as counters,
    ):
        upload(device, first, on_first)
        upload(device, products, on_products)
        device.clear(counters)
        for _ in range(times):
            device.launch("compare_products", on_first.words, on_first, on_products, on_first.words, counters)
        return device.wait_and_read(counters).tolist()


def test_the_comparison_sees_one_bit_in_any_product(device):
    first = np.linspace(-65504, 65504, 8192).astype(np.float16)
    products = np.tile(first, (4, 1))
    assert compare(device, first, products) == [0, 0, 4]
    products.view(np.uint16)[[0, 1, 2, 3], [0, 4001, 4002, -1]] ^= 1
    products.view(np.uint16)[3, -1] ^= 3  # stay finite: this one is the largest FP16 value
    assert compare(device, first, products) == [4, 0, 4]


def test_the_comparison_sees_a_nan_that_never_changes(device):
    first = np.ones(8192, dtype=np.float16)
    first[[5, 6, 4095]] = np.nan, np.inf, -np.inf
    assert compare(device, first, np.tile(first, (4, 1))) == [0, 12, 4]


def test_a_product_that_was_not_written_again_does_not_pass_twice(device):
    first = np.ones(8192, dtype=np.float16)
    different, _, compared = compare(device, first, np.tile(first, (4, 1)), times=2)
    assert different > 0
    assert compared == 8


def test_the_load_repeats_bit_for_bit(device):
    gemm = GemmLoad(device, int(os.environ.get("QUAL_GEMM_SIZE", 8192)))
    reports = []
    first, load = gemm.make_reference(), gemm.run(seconds=0.2, report=reports.append)
    assert {each.counts_add_up for each in reports} == {True}
    gemm.close()
    assert (first.values_checked, first.values_wrong) == (256 * 256, 0)
    assert (load.values_different, load.values_not_finite) == (0, 0)
    assert load.products_compared >= 16
    assert load.tflops > 0


def test_copies_arrive_whole(device):
    for copy in (copies.copy_on_card(device, 4 * MIB), *copies.copy_with_host(device, 4 * MIB)):
        assert copy.words_wrong == 0
        assert copy.words_checked >= 4 * MIB // 8
        assert copy.gb_per_second > 0


def test_a_copy_between_cards_arrives_whole(gpus, device):
    if len(gpus) < 2:
        pytest.skip("needs two GPUs")
    other = Device(gpus[1].uuid)
    copy = copies.copy_between_cards(device, other, 4 * MIB)
    other.close()
    assert (copy.words_wrong, copy.words_checked) == (0, MIB)
