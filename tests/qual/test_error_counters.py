"""Reading AER counters from a sysfs of our own, and a card's counters from NVML's bindings."""

from pathlib import Path

import pynvml
import pytest

from qual.checks.counters import read_card
from qual.hardware.aer import parse_count, read_link
from qual.hardware.nvml import Gpu, NvmlError
from qual.measurements.health import AerCount, CardCounters, EccErrors, SparedMemory
from tests.qual.kernel_lines import CARD, PORT

CAPTURE = Path(__file__).parents[3] / "shared/data/captures/sysfs-aer_dev_correctable.txt"


def plug(root, *path):
    folder = root.joinpath("sys/devices/pci0000:40", *path)
    folder.mkdir(parents=True)
    (root / "sys/bus/pci/devices").mkdir(parents=True)
    (root / "sys/bus/pci/devices" / path[-1]).symlink_to(folder)
    return folder


def test_the_card_and_the_port_right_above_it_are_read(tmp_path):
    card = plug(tmp_path, "0000:30:01.0", "0000:31:00.0", PORT, CARD)
    (card / "aer_dev_correctable").write_text(
        "Receiver Error 2\nBadTLP 0\ndev_cor_errs_bit[3] 1\nTOTAL_ERR_COR 2\n"
    )
    (card / "aer_dev_fatal").write_text("DLP 0\nSD")
    (card.parent / "aer_dev_nonfatal").write_text("CmpltTO 1\nTOTAL_ERR_NONFATAL 1\n")
    assert [(each.bus_id, each.counts, each.silenced_by) for each in read_link(tmp_path, CARD)] == [
        (
            CARD,
            {"correctable": AerCount(total=2, by_error={"Receiver Error": 2, "dev_cor_errs_bit[3]": 1})},
            None,
        ),
        (PORT, {"nonfatal": AerCount(total=1, by_error={"CmpltTO": 1})}, None),
    ]


def test_no_sysfs_or_no_port_gives_no_counts(tmp_path):
    assert [(each.bus_id, each.counts) for each in read_link(tmp_path, CARD)] == [(CARD, {})]
    plug(tmp_path, CARD)
    assert [(each.bus_id, each.counts) for each in read_link(tmp_path, CARD)] == [(CARD, {})]


@pytest.mark.parametrize(
    ("command_line", "services", "cause"),
    [
        ("ro pci=realloc,noaer quiet", [], "pci=noaer"),
        ("ro pci=realloc", ["pcie001", "pcie010"], "firmware"),
        ("ro pci=realloc", ["pcie001", "pcie002"], None),
    ],
)
def test_counters_that_stand_still_say_why(tmp_path, command_line, services, cause):
    port = plug(tmp_path, PORT, CARD).parent
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/cmdline").write_text(command_line)
    for service in services:
        (port / f"{PORT}:{service}").mkdir()
    silenced_by = read_link(tmp_path, CARD)[0].silenced_by
    assert cause in silenced_by if cause else silenced_by is None


@pytest.mark.skipif(not CAPTURE.exists(), reason="../shared/data is not beside the checkout")
def test_capture():
    assert parse_count(CAPTURE.read_text()) == AerCount(total=0)


@pytest.fixture
def gpu(monkeypatch):
    """A card whose driver has none of the functions, until a test gives it one."""

    def missing(_name):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)

    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer", missing)
    card = Gpu.__new__(Gpu)
    card._handle, card.bus_id = None, CARD
    return card


def test_each_counter_is_probed_alone(gpu, monkeypatch):
    assert read_card(gpu) == CardCounters()
    monkeypatch.setattr(pynvml, "nvmlDeviceGetEccMode", lambda _: [1, 0])
    monkeypatch.setattr(pynvml, "nvmlDeviceGetTotalEccErrors", lambda _, kind, span: 10 * span + kind)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetRemappedRows", lambda _: (3, 2, 1, 0))
    monkeypatch.setattr(pynvml, "nvmlDeviceGetRetiredPages", lambda _, cause: [0x1000] * (4 + cause))
    assert read_card(gpu) == CardCounters(
        ecc_enabled=True,
        ecc_volatile=EccErrors(corrected=0, uncorrected=1),
        ecc_lifetime=EccErrors(corrected=10, uncorrected=11),
        remapped_rows=SparedMemory(correctable=3, uncorrectable=2, pending=True),
        retired_pages=SparedMemory(correctable=4, uncorrectable=5),
    )


def test_a_lost_card_raises(gpu, monkeypatch):
    def lost(_handle):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_GPU_IS_LOST)

    monkeypatch.setattr(pynvml, "nvmlDeviceGetRemappedRows", lost)
    with pytest.raises(NvmlError):
        read_card(gpu)
